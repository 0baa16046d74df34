// The layers in words: what moved the estimate at each, and where most of the row then was.

import { totalEffect } from "./decision.js";
import { byId, make } from "./dom.js";
import { outcome, percent } from "./format.js";

const MOST_STEPS = 3;
const SLIGHT = 0.02; // of the largest contribution

/** A layer's largest steps, without those too slight to mention. First is the largest that goes its way. */
export function tellingSteps({ steps, move }, { reach, signed }) {
  const telling = steps.filter(({ effect }) => Math.abs(effect) > SLIGHT * reach && /[1-9]/.test(signed(effect)));
  const lead = telling.filter(({ effect }) => effect * move > 0).slice(0, 1);
  return [...new Set([...lead, ...telling])].slice(0, MOST_STEPS);
}

export function showStory(model, decision) {
  const { base, answer, layers, signed } = decision;
  const amount = (effect) => make(effect > 0 ? "b.up" : "b.down", signed(effect));
  const entry = (title, value, ...words) =>
    make("li", make("span.stage", title), make("b.estimate", outcome(model, value, 1)), make("div", ...words));

  const entries = layers.map((layer) => {
    const steps = tellingSteps(layer, decision);
    const parts = steps.map(({ text, effect }) => make("span.step", `${text} `, amount(effect)));
    const rest = layer.move - totalEffect(steps);
    if (/[1-9]/.test(signed(rest))) {
      parts.push(make("span.step.rest", steps.length ? "the rest " : "slight effects ", amount(rest)));
    }
    const moved = make("p", ...(parts.length ? parts : [make("span.step.rest", "nothing moves it")]));
    const { name, strongest } = layer.spots.reduce((a, b) => (b.membership > a.membership ? b : a));
    const held = strongest[0].membership;
    const where = layer.is_grouped && held < 0.5 ? null : make("small", `${percent(held)} of the row goes to `, make("q", name));
    const isCut = layer.number === layers.length && !model.layers_end_at_answer;
    return entry(`Layer ${layer.number}${isCut ? " and answer" : ""}`, isCut ? answer : layer.estimate, moved, where);
  });
  const meaning = "Where every row starts: the mean answer for random mixes of the training values.";
  byId("story").replaceChildren(entry("Baseline", base, make("small", meaning)), ...entries);
}
