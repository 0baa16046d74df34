// Calls to the server. URLs are relative, so that the page also works behind a proxy that adds a prefix.

const KEY = "glasswood-api-key";
const READING = ["separator", "quotes", "encoding", "decimal", "thousands", "date_order", "columns"];
let key = stored(() => sessionStorage.getItem(KEY)) ?? "";

export class Refusal extends Error {
  constructor(message, status = 0, details = []) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

// A browser that blocks storage throws; the key then lasts until the page is left.
function stored(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

export const hasKey = () => key !== "";

export function setKey(text) {
  key = text.trim();
  stored(() => sessionStorage.setItem(KEY, key));
}

/** A label can be a whole number too long for JavaScript. As text it keeps its digits, and still names its class. */
function parse(json) {
  if (!/[:,[]-?\d{16,}[,\]}]/.test(json)) return JSON.parse(json);
  return JSON.parse(json, (_, value, { source = "" } = {}) => (/^-?\d{16,}$/.test(source) ? source : value));
}

async function call(path, query, body, type) {
  const headers = type ? { "Content-Type": type } : {};
  // A header holds bytes, and the server compares the key's UTF-8.
  if (key) headers["X-API-Key"] = String.fromCharCode(...new TextEncoder().encode(key));
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  let response;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", headers, body });
  } catch {
    throw new Refusal("The server cannot be reached, or closed the connection.");
  }
  const content = await response.text().then(parse).catch(() => null);
  if (response.ok && content) return content;
  const message = content?.error ?? `The server answered with status ${response.status}.`;
  throw new Refusal(message, response.status, content?.details);
}

const modelPath = (name) => `models/${encodeURIComponent(name)}`;

export const listModels = async () => (await call("models")).models;

export const describeModel = (name) => call(modelPath(name));

// The calls below name the version, so that a release cannot mix two models on one page.

export async function predict(model, rows, options) {
  const columns = model.columns.map((column) => column.name);
  // As text, 1.234 would be read with the marks of training, where a point may part the thousands.
  const isPointed = (cell, place) => model.columns[place].kind === "number" && /^\s*-?\d+\.\d{3}\s*$/.test(cell);
  rows = rows.map((row) => row.map((cell, place) => (isPointed(cell, place) ? Number(cell) : cell)));
  const body = JSON.stringify({ model: model.name, version: model.version, columns, rows, ...options });
  return (await call("page/predict", null, body, "application/json")).predictions;
}

export async function nodeProfiles(model, layer, nodes) {
  const query = [["version", model.version], ["layer", layer], ...nodes.map((node) => ["node", node])];
  return (await call(`${modelPath(model.name)}/nodes`, query)).nodes;
}

/** The page's own query string can say how the file is written, as in `/?date_order=dmy`. */
export function readRows(model, file) {
  const reading = [...new URLSearchParams(location.search)].filter(([name]) => READING.includes(name));
  const query = [...reading, ["model", model.name], ["version", model.version]];
  return call("page/rows", query, file, "application/octet-stream");
}
