// Calls to the server. URLs are relative, so that the page also works behind a proxy that adds a prefix.

import { send } from "./connection.js";
import { recall, remember } from "./storage.js";

let key = recall("api-key") ?? "";

export class Refusal extends Error {
  constructor(message, status = 0, details = []) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

export const hasKey = () => key !== "";

export function setKey(text) {
  key = text.trim();
  remember("api-key", key);
}

/** A label can be a whole number too long for JavaScript. As text it keeps its digits, and still names its class. */
function parse(json) {
  try {
    if (!/[:,[]-?\d{16,}[,\]}]/.test(json)) return JSON.parse(json);
    return JSON.parse(json, (_, value, { source = "" } = {}) => (/^-?\d{16,}$/.test(source) ? source : value));
  } catch {
    return null; // a proxy's own page
  }
}

const wording = ({ status, text }) => parse(text)?.error ?? `The server answered with status ${status}.`;

async function call(path, query, body, type) {
  const headers = type ? { "Content-Type": type } : {};
  // A header holds bytes, and the server compares the key's UTF-8.
  if (key) headers["X-API-Key"] = String.fromCharCode(...new TextEncoder().encode(key));
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  const answer = await send(url, { method: body ? "POST" : "GET", headers, body }, wording);
  const content = parse(answer.text);
  if (answer.status === 200 && content) return content;
  throw new Refusal(wording(answer), answer.status, content?.details);
}

const modelPath = (name) => `models/${encodeURIComponent(name)}`;

export const listModels = async () => (await call("models")).models;

export const describeModel = (name) => call(modelPath(name));

// The calls below name the version, so that a release cannot mix two models on one page.

function ask(path, model, rows, options) {
  const columns = model.columns.map((column) => column.name);
  // As text, 1.234 would be read with the marks of training, where a point may part the thousands.
  const isPointed = (cell, place) => model.columns[place].kind === "number" && /^\s*-?\d+\.\d{3}\s*$/.test(cell);
  rows = rows.map((row) => row.map((cell, place) => (isPointed(cell, place) ? Number(cell) : cell)));
  const body = JSON.stringify({ model: model.name, version: model.version, columns, rows, ...options });
  return call(path, null, body, "application/json");
}

export const predict = async (model, rows, options) => (await ask("page/predict", model, rows, options)).predictions;

export const pictureOf = (model, cells, explained) => ask("page/picture", model, [cells], { class: explained });

export async function nodeProfiles(model, layer, nodes) {
  const query = [["version", model.version], ["layer", layer], ...nodes.map((node) => ["node", node])];
  return (await call(`${modelPath(model.name)}/nodes`, query)).nodes;
}

/** Some of a file's rows, from `start` on. `reading` has the reader's options. */
export function readRows(model, file, start, reading) {
  const query = { ...reading, model: model.name, version: model.version };
  return call(`page/rows/${start}`, query, file, "application/octet-stream");
}
