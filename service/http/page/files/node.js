// The pinned node, or group of nodes, in words. It stays pinned while the row changes.

import { nodeProfiles, predict } from "./api.js";
import { byId, make } from "./dom.js";
import { counted, outcome, percent } from "./format.js";

const MOST_CLASSES = 3;

export class PinnedNode {
  /** `{layer, key}`, or null. */
  place = null;
  #model;
  #unpin;
  #profiles = new Map();

  constructor(model, unpin) {
    this.#model = model;
    this.#unpin = unpin;
    byId("profile").replaceChildren();
  }

  pin(spot, decision) {
    this.place = spot && { layer: spot.layer, key: spot.key };
    this.show(spot, decision);
  }

  /** `spot` is what now stands at the pinned place. In a large layer, that may be nothing. */
  async show(spot, decision) {
    const panel = byId("profile");
    const turn = (panel.turn = Symbol());
    if (!this.place) return panel.replaceChildren();
    const heading = (title) =>
      make("div.heading", make("h3", title), make("button", { onclick: this.#unpin }, "Unpin"));
    const parts = !spot
      ? [heading(`Layer ${this.place.layer}`), make("p.note", "None of this row goes to the pinned nodes.")]
      : await this.#load(spot).then(
          (profiles) =>
            spot.count > 1
              ? [heading(this.#groupTitle(spot)), ...this.#group(spot, profiles, decision)]
              : [heading(`Layer ${spot.layer}: ${spot.name}`), ...this.#node(spot, profiles[0], decision)],
          (error) => [heading(`Layer ${spot.layer}`), make("p.note", error.message)],
        );
    if (turn === panel.turn) panel.replaceChildren(...parts);
  }

  async #load({ layer, strongest }) {
    const known = ({ node }) => this.#profiles.get(`${layer}:${node}`);
    const absent = strongest.filter((held) => !known(held)).map(({ node }) => node);
    for (const profile of absent.length ? await nodeProfiles(this.#model, layer, absent) : []) {
      this.#profiles.set(`${layer}:${profile.node}`, profile);
    }
    return strongest.map(known);
  }

  #groupTitle({ layer, count, value }) {
    return `Layer ${layer}: ${counted(count, "node")} at about ${outcome(this.#model, value)}`;
  }

  #group(spot, profiles, decision) {
    const items = spot.strongest.map((held, place) =>
      make("li", `${profiles[place].name} `, make("small", `(${percent(held.membership, 1)})`), this.#tests(spot, held, decision)),
    );
    const words = `Together they hold ${percent(spot.membership, 1)} of this row. Those that hold most:`;
    return [make("p", words), make("ul", ...items)];
  }

  #node(spot, profile, decision) {
    const model = this.#model;
    const { explained } = decision.prediction;
    const fact = (value, meaning) => make("p", make("b", value), ` ${meaning}`);
    const ofRows = model.classes.length ? `of those are “${explained}”` : "is their mean";
    const ofNode = model.classes.length ? `is its chance of “${explained}”` : "is its value";
    const marks = profile.columns.map(({ text, shift }) => make(shift > 0 ? "li.more" : "li.less", text));
    const facts = make(
      "div.facts",
      fact(percent(spot.membership, 1), "of this row goes here"),
      fact(percent(profile.share, 1), "of the training rows do"),
      // A node that no training row reached has no mix of its own.
      profile.share || profile.value ? fact(outcome(model, spot.value), profile.value ? ofNode : ofRows) : null,
    );
    return [
      facts,
      marks.length ? make("ul", ...marks) : make("p.note", "No column sets its rows apart."),
      model.classes.length > 2 && profile.share ? make("p.note", classMix(model, profile)) : null,
      this.#tests(spot, spot.strongest[0], decision),
    ].filter(Boolean);
  }

  /** For a tree's node that the row passed: the splits on its way there, fetched when they are asked for. */
  #tests({ layer }, { member, membership }, { cells }) {
    const kinds = this.#model.parts.flatMap(({ kind, members }) => Array(members).fill(kind));
    if (kinds[member] !== "forest" || !membership) return null;
    const list = make("ol");
    const ontoggle = async () => {
      const texts = await predict(this.#model, [cells], { explain: ["path"] }).then(
        ([{ path }]) => path[member].steps.slice(0, layer).map(({ split }) => split.text),
        (error) => [error.message],
      );
      list.replaceChildren(...texts.map((text) => make("li", text)));
    };
    return make("details", { ontoggle }, make("summary", "The tests that led here"), list);
  }
}

function classMix(model, profile) {
  const commonest = profile.class_mix
    .map((share, place) => ({ share, label: model.classes[place] }))
    .filter(({ share }) => share >= 0.005)
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES);
  return `Commonest: ${commonest.map(({ share, label }) => `“${label}” ${percent(share)}`).join(", ")}`;
}
