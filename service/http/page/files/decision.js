// One row's answer and explanations, in the form that the page's parts show.

import { cellText, effects, sum } from "./format.js";

const EMPTY = "Every field is empty, so this answer says nothing about the row.";

/** The server's warnings, and the page's own. */
export function warningsOf(model, cells, prediction) {
  const markers = ["", ...model.missing].map((text) => text.toLowerCase());
  const isEmpty = cells.every((cell) => markers.includes(cell.trim().toLowerCase()));
  return [...(isEmpty ? [{ message: EMPTY }] : []), ...(prediction.warnings ?? [])];
}

export function decisionOf(model, cells, prediction, picture) {
  const { base, values } = prediction.contributions;
  const answer = prediction.value ?? prediction.probabilities[model.classes.indexOf(prediction.explained)];
  const ranked = (byName) =>
    model.columns
      .map((column, key) => ({
        key,
        name: column.name,
        text: `${column.name} is ${cellText(column, cells[key])}`,
        effect: byName[column.name],
      }))
      .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const line = [base, ...prediction.layers.map(({ estimate }) => estimate)];
  const layers = picture.layers.map((stage, place) => ({
    ...stage,
    number: place + 1,
    estimate: line[place + 1],
    // The last layer's steps lead to the answer, even where its estimate is another number.
    move: (place === picture.layers.length - 1 ? answer : line[place + 1]) - line[place],
    steps: ranked(prediction.steps[place]),
  }));
  const columns = ranked(values);
  const reach = Math.abs(columns[0].effect);
  return {
    cells,
    prediction,
    base,
    answer,
    layers,
    columns,
    reach,
    usual: [picture.low, picture.high],
    signed: effects(model, reach),
    warnings: warningsOf(model, cells, prediction),
  };
}

export const totalEffect = (columns) => sum(columns.map(({ effect }) => effect));
