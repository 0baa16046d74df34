// A whole file, read and scored a stretch at a time; and the table that results, also as CSV.

import { predict, readRows } from "./api.js";
import { warningsOf } from "./decision.js";
import { number, percent, withoutRow } from "./format.js";

const CELLS_AT_ONCE = 50_000;
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
const SIGNED_NUMBER = /^[-+]\d*\.?\d+(e[-+]?\d+)?$/i;

/** Yields the file as it stands after each step. A row then has a `prediction` or an `error`. */
export async function* scoreFile(model, file, reading, level) {
  const rows = [];
  const options = { explain: [], on_error: "row", interval: model.intervals ? level : null };
  let stretch;
  do {
    stretch = await readRows(model, file, rows.length, reading);
    if (!stretch.rows.length) throw new Error("it has no rows");
    yield { ...stretch, rows };
    for (const some of requests(stretch)) {
      const good = some.filter(({ error }) => !error);
      const answers = await predict(model, good.map(({ cells }) => cells), options);
      good.forEach((row, place) => {
        const answer = answers[place];
        if (answer.error) return (row.error = withoutRow(answer.error));
        row.prediction = answer;
        row.warning = warningsOf(model, row.cells, answer).map(({ message }) => message).join("; ") || undefined;
      });
      for (const row of some) rows.push(Object.assign(row, { place: rows.length }));
      yield { ...stretch, rows };
    }
  } while (rows.length < stretch.total);
}

/** The rows in groups that the server's limits allow. */
function* requests({ rows, limits }) {
  const mostRows = Math.min(limits.rows, Math.ceil(CELLS_AT_ONCE / rows[0].cells.length));
  let [some, bytes] = [[], 0];
  for (const row of rows) {
    some.push(row);
    bytes += 3 * JSON.stringify(row.cells).length; // at most, in UTF-8
    if (some.length < mostRows && bytes < limits.bytes / 2) continue;
    yield some;
    [some, bytes] = [[], 0];
  }
  if (some.length) yield some;
}

/** What the model says of a row, under the names that `glasswood score` gives. `show` words a value. */
export function outputs(model) {
  const ofPrediction = (name, title, of, show) => ({ name, title, show, of: (row) => row.prediction && of(row.prediction) });
  const bounds = model.intervals ? ["lower", "upper"] : [];
  const chance = (label, place) =>
    ofPrediction(`probability_${label}`, `Chance of “${label}”`, (p) => p.probabilities[place], (p) => percent(p, 1));
  return [
    ofPrediction("prediction", "Prediction", (p) => p.value ?? p.label, model.classes.length ? undefined : number),
    ...model.classes.map(chance),
    ...bounds.map((name) => ofPrediction(name, `${name[0].toUpperCase()}${name.slice(1)} bound`, (p) => p[name], number)),
  ];
}

export function asCsv(model, { others }, rows) {
  const own = [...outputs(model), ...["warning", "error"].map((name) => ({ name, of: (row) => row[name] }))];
  const taken = new Set(["row", ...own.map(({ name }) => name)]);
  const inputs = [...others, ...model.columns.map(({ name }) => name)].map((name) => {
    while (taken.has(name)) name = `input_${name}`;
    taken.add(name);
    return name;
  });
  const line = (cells) => `${cells.map(csvCell).join(",")}\r\n`;
  const lines = rows.map((row) => line([row.place + 1, ...row.others, ...row.cells, ...own.map(({ of }) => of(row))]));
  // The mark tells a spreadsheet that this is UTF-8.
  return new Blob(["\ufeff", line(["row", ...inputs, ...own.map(({ name }) => name)]), ...lines], { type: "text/csv" });
}

/** As in `score`, text that a spreadsheet would run gets an apostrophe first. */
function csvCell(cell) {
  let text = String(cell ?? "");
  if (FORMULA.test(text) && !SIGNED_NUMBER.test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
