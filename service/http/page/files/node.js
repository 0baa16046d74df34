// The profile of one node, in words.

import { byId, make } from "./dom.js";
import { number, outcome, percent } from "./format.js";

const MOST_CLASSES = 3;

export function showNode(model, node, profile, { prediction, scale }) {
  const isAlone = prediction.path.length === 1;
  const member = `${node.isTree ? "tree" : "network"} ${node.member + 1}`;
  const fact = (value, meaning) => make("p", make("b", value), make("small", meaning));
  const ofRows = model.classes.length ? `of them are “${prediction.explained}”` : "is their mean";
  const ofNode = model.classes.length ? `is its value for “${prediction.explained}”` : "is its value";
  const suggestion = profile.value ? ofNode : ofRows;
  const overall = outcome(model, scale.overall);
  const marks = profile.columns.map(({ text, shift }) => make(shift > 0 ? "li.more" : "li.less", text));
  const parts = [
    make("h3", `Layer ${node.layer}, node ${node.node}`, make("small", isAlone ? "" : ` in ${member}`)),
    make("p", make("b", profile.name)),
    make(
      "div.facts",
      fact(percent(node.membership, 1), "of this row’s membership"),
      fact(percent(profile.share, 1), "of the training rows come here"),
      // A node that no training row reached has no mix of its own.
      profile.share || profile.value ? fact(outcome(model, scale.of(profile)), `${suggestion}; ${overall} overall`) : null,
    ),
  ];
  if (node.lastSplit) {
    const { text, margin } = node.lastSplit;
    parts.push(make("p.split", "Reached by ", make("b", text), `, with a margin of ${number(margin)}.`));
  }
  if (model.classes.length > 2 && profile.share) parts.push(make("p.note", classMix(model, profile)));
  parts.push(marks.length ? make("ul", ...marks) : make("p.note", "No column sets its rows apart."));
  byId("profile").replaceChildren(...parts);
}

function classMix(model, profile) {
  const commonest = profile.class_mix
    .map((share, place) => ({ share, label: model.classes[place] }))
    .filter(({ share }) => share >= 0.005)
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES);
  return `Commonest: ${commonest.map(({ share, label }) => `“${label}” ${percent(share)}`).join(", ")}`;
}
