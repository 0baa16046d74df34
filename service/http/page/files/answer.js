// The answer, and the contributions that add up to it.

import { Keyed, byId, length, make } from "./dom.js";
import { counted, number, outcome, percent, sum } from "./format.js";

const MOST_CLASSES = 5;
const MOST_COLUMNS = 10;

const barRow = () => make("div.bar", make("span.name"), make("span.track", make("i")), make("span.amount"));
const classRows = new Keyed(byId("probabilities"), barRow);
const columnRows = new Keyed(byId("contributions"), barRow);

/** Takes off the items past `most`, unless one line for them would save nothing. */
const beyond = (items, most) => (items.length > most + 1 ? items.splice(most) : []);

export function showAnswer(model, prediction) {
  byId("answer-title").textContent = model.target ?? "Answer";
  byId("warnings").replaceChildren(...(prediction.warnings ?? []).map(({ message }) => make("li", message)));
  const classes = model.classes.map((label, key) => ({ key, label, share: prediction.probabilities[key] }));
  const chosen = classes.find(({ label }) => label === prediction.label);
  byId("verdict").replaceChildren(
    make("b", chosen ? String(chosen.label) : number(prediction.value)),
    chosen ? ` ${percent(chosen.share, 1)}` : "",
  );

  if (classes.length > MOST_CLASSES) classes.sort((a, b) => b.share - a.share);
  const rest = beyond(classes, MOST_CLASSES);
  if (rest.length) classes.push({ key: -1, label: `${rest.length} others`, share: sum(rest.map((c) => c.share)) });
  classRows.show(classes, (row, { key, label, share }) => {
    const [name, track, amount] = row.children;
    row.classList.toggle("chosen", key === chosen.key);
    row.classList.toggle("rest", key < 0);
    name.textContent = name.title = String(label);
    track.firstChild.style.width = length(share);
    amount.textContent = percent(share, 1);
  });
  byId("answer-note").textContent = answerNote(model);
}

function answerNote({ classes, positive, threshold, scores }) {
  if (classes.length === 2) return `The label is “${positive}” from ${number(100 * threshold)}%.`;
  const error = scores?.metrics.mae;
  return error === undefined ? "" : `On held-out rows it was off by ${number(error)} on average.`;
}

export function showContributions(model, prediction, cells, showAll) {
  const { base, values } = prediction.contributions;
  const columns = model.columns
    .map(({ name }, key) => ({ key, name, cell: cells[key].trim() || "missing", value: values[name] }))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const rest = showAll ? [] : beyond(columns, MOST_COLUMNS);
  if (rest.length) {
    columns.push({ key: -1, name: counted(rest.length, "other column"), value: sum(rest.map((c) => c.value)) });
  }

  const reach = Math.max(...columns.map(({ value }) => Math.abs(value))) || 1;
  const text = model.classes.length ? (size) => (100 * size).toFixed(1) : sharedDecimals(reach);
  columnRows.show(columns, (row, { key, name, cell, value }) => {
    const [label, track, amount] = row.children;
    const width = Math.abs(value) / reach / 2;
    row.classList.toggle("up", value > 0);
    row.classList.toggle("rest", key < 0);
    label.replaceChildren(make("span", name), make("small", cell ?? ""));
    label.title = cell ? `${name}: ${cell}` : name;
    Object.assign(track.firstChild.style, { left: length(value > 0 ? 0.5 : 0.5 - width), width: length(width) });
    const size = text(Math.abs(value));
    amount.textContent = /[1-9]/.test(size) ? `${value > 0 ? "+" : "−"}${size}` : size;
  });

  byId("why-note").textContent = model.classes.length
    ? `Points that each value adds to the chance of “${prediction.explained}”.`
    : "What each value adds to the prediction.";
  byId("base").textContent = outcome(model, base, 1);
  byId("sum").textContent = outcome(model, explainedOutcome(model, prediction), 1);
  Object.assign(byId("all-columns"), {
    hidden: model.columns.length <= MOST_COLUMNS + 1,
    textContent: showAll ? "Show fewer" : `Show all ${model.columns.length} columns`,
  });
}

/** The explained class's probability, or the value. */
export const explainedOutcome = (model, prediction) =>
  prediction.value ?? prediction.probabilities[model.classes.indexOf(prediction.explained)];

/** Writes numbers up to `reach` with the same decimals, so that they can be added by eye. */
function sharedDecimals(reach) {
  const decimals = Math.max(2 - Math.floor(Math.log10(reach)), 0);
  if (decimals > 6 || reach >= 1e12) return number;
  return new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }).format;
}
