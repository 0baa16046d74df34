// The answer with its interval, and the reasons for it.

import { totalEffect } from "./decision.js";
import { Keyed, breakable, byId, length, make } from "./dom.js";
import { counted, number, percent, sum } from "./format.js";

const MOST_CLASSES = 5;
const MOST_AGAINST = 4;
const SLIGHT = 0.02; // of the largest contribution

const barRow = () => make("div.bar", make("span.name"), make("span.track", make("i")), make("span.amount"));
const classRows = new Keyed(byId("probabilities"), barRow);
const reasonRows = new Keyed(byId("reasons"), barRow);
const againstRows = new Keyed(byId("objections"), barRow);
const otherRows = new Keyed(byId("other-columns"), barRow);

export function showAnswer(model, { prediction, warnings }) {
  byId("answer-title").textContent = model.target ?? "Answer";
  byId("warnings").replaceChildren(...warnings.map(({ message }) => make("li", message)));
  const classes = model.classes.map((label, key) => ({ key, label, share: prediction.probabilities[key] }));
  const chosen = classes.find(({ label }) => label === prediction.label);
  byId("verdict").replaceChildren(
    make("b", chosen ? String(chosen.label) : number(prediction.value)),
    chosen ? ` ${percent(chosen.share, 1)}` : "",
  );

  if (classes.length > MOST_CLASSES) classes.sort((a, b) => b.share - a.share);
  const rest = classes.length > MOST_CLASSES + 1 ? classes.splice(MOST_CLASSES) : [];
  if (rest.length) classes.push({ key: -1, label: `${rest.length} others`, share: sum(rest.map((c) => c.share)) });
  classRows.show(classes, (row, { key, label, share }) => {
    const [name, track, amount] = row.children;
    row.classList.toggle("chosen", key === chosen.key);
    row.classList.toggle("rest", key < 0);
    name.textContent = String(label);
    track.firstChild.style.width = length(share);
    amount.textContent = percent(share, 1);
  });
  byId("interval").hidden = prediction.lower === undefined;
  for (const bound of byId("interval").hidden ? [] : ["lower", "upper"]) {
    byId(bound).textContent = number(prediction[bound]);
  }
  const error = model.classes.length ? undefined : model.scores?.metrics.mae;
  byId("answer-note").textContent =
    error === undefined ? "" : `On held-out rows it was off by ${number(error)} on average.`;
}

/** The reasons, what pushes the other way, and the rest: together they lead from the baseline to the answer. */
export function showWhy(model, { prediction, columns, reach, signed, base, answer }, showAll) {
  const reasons = prediction.reasons.map(({ column, text }) => ({ ...columns.find((c) => c.name === column), text }));
  const against = columns.filter(({ effect }) => effect < -SLIGHT * reach).slice(0, MOST_AGAINST);
  const rest = columns.filter(({ key }) => ![...reasons, ...against].some((listed) => listed.key === key));
  const folded = { key: -1, name: "", text: counted(rest.length, "more column"), effect: totalEffect(rest) };

  const draw = (row, { key, name, text, effect }) => {
    const [label, track, amount] = row.children;
    row.classList.toggle("up", effect > 0);
    row.classList.toggle("rest", key < 0);
    label.replaceChildren(make("b", ...breakable(name)), text.slice(name.length));
    track.firstChild.style.width = length(key < 0 ? 0 : Math.abs(effect) / (reach || 1));
    amount.textContent = signed(effect);
  };
  reasonRows.show(reasons, draw);
  againstRows.show(against, draw);
  otherRows.show(rest.length > 1 && !showAll ? [folded] : rest, draw);
  const isChance = model.classes.length > 0;
  byId("for-title").textContent = isChance ? `Toward “${prediction.explained}”, in points` : "Raising it";
  byId("against-title").textContent = isChance ? `Away from “${prediction.explained}”, in points` : "Lowering it";
  byId("for").hidden = !reasons.length;
  byId("against").hidden = !against.length;
  byId("sides").append(byId(answer < base ? "for" : "against")); // the side that wins comes first
  Object.assign(byId("all-columns"), {
    hidden: rest.length < 2,
    textContent: showAll ? "Show fewer" : `Show all ${model.columns.length} columns`,
  });
}
