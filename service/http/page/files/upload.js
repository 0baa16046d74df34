// A dropped file: its rows with their answers, as a list to choose from.

import { predict, readRows } from "./api.js";
import { byId, setOptions } from "./dom.js";
import { counted, number, percent, whole } from "./format.js";

/** The file's first rows, each with its number and, unless it has an error, its prediction. */
export async function scoreFile(model, file) {
  const { rows, total, notes } = await readRows(model, file);
  if (!total) throw new Error("it has no rows");
  const good = rows.filter(({ error }) => !error);
  const predictions = await predict(model, good.map(({ cells }) => cells), { explain: [] });
  good.forEach((row, place) => (row.prediction = predictions[place]));
  return { name: file.name, total, notes, rows: rows.map((row, place) => ({ ...row, place })) };
}

/** Lists the rows, and calls `onChoose(cells)` for the first, and for each that is chosen later. */
export function showFile(model, { name, total, notes, rows }, onChoose) {
  const [list, ranked] = [byId("rows"), byId("ranked")];
  const bad = rows.filter(({ error }) => error);
  byId("upload-note").textContent = [
    `${name}: ${rows.length < total ? `the first ${whole(rows.length)} of ` : ""}${counted(total, "row")}`,
    ...notes,
    ...(bad.length ? [`${whole(bad.length)} cannot be scored (row ${bad[0].place + 1}: ${bad[0].error})`] : []),
  ].join("; ");

  const fill = () => {
    const good = rows.filter(({ error }) => !error);
    const rank = ({ prediction }) => ranking(model, prediction);
    const ordered = ranked.checked ? [...good.sort((a, b) => rank(b) - rank(a)), ...bad] : rows;
    setOptions(list, ordered.map((row) => option(model, row)));
    list.selectedIndex = ordered.findIndex(({ error }) => !error);
    if (list.value) list.onchange();
  };
  list.onchange = () => onChoose(rows[list.value].cells);
  ranked.onchange = fill;
  ranked.checked = false;
  byId("upload").hidden = false;
  fill();
}

/** The value, the positive class's probability, or that of the label. */
function ranking({ classes, positive }, { value, label, probabilities }) {
  return value ?? probabilities[classes.indexOf(positive ?? label)];
}

function option(model, { place, name, actual, error, prediction }) {
  const parts = [name ? `${place + 1}. ${name}` : `Row ${place + 1}`];
  if (error) parts.push(error);
  else if (!model.classes.length) parts.push(number(prediction.value));
  else parts.push(`${percent(ranking(model, prediction))} ${model.positive ?? prediction.label}`);
  if (prediction?.warnings) parts.push("⚠");
  if (actual && !error) parts.push(`was ${actual}`);
  const text = parts.join(" · ");
  return Object.assign(new Option(text, place), { disabled: Boolean(error), title: text });
}
