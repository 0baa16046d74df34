// What the training rows at each node were like: fetched once, and turned into colours.

import { nodeProfiles } from "./api.js";
import { sum } from "./format.js";

const NODES_AT_ONCE = 300; // keeps the URL short enough for any proxy
const BELOW = [42, 111, 176];
const LEVEL = [222, 226, 230];
const ABOVE = [217, 106, 22];

const range = (count) => Array.from({ length: count }, (_, place) => place);

export class Profiles {
  #model;
  #known = new Map();
  #spread;

  constructor(model) {
    this.#model = model;
  }

  get(layer, node) {
    return this.#known.get(`${layer}:${node}`);
  }

  /** Makes `get` work for these nodes of each layer, and `scale` work at all. */
  async load(bands) {
    const sizes = this.#model.layers;
    await Promise.all(
      bands.map((band, place) => {
        const whole = place === 0 || sizes[place] <= NODES_AT_ONCE;
        const sample = place === bands.length - 1 && !this.#model.classes.length ? range(NODES_AT_ONCE) : [];
        return this.#fetch(place + 1, whole ? range(sizes[place]) : [...sample, ...band.map(({ node }) => node)]);
      }),
    );
  }

  async #fetch(layer, nodes) {
    const absent = [...new Set(nodes)].filter((node) => !this.get(layer, node));
    while (absent.length) {
      for (const profile of await nodeProfiles(this.#model, layer, absent.splice(0, NODES_AT_ONCE))) {
        this.#known.set(`${layer}:${profile.node}`, profile);
      }
    }
  }

  /** The colours for the class at place `explained`, or for the value: grey at the mean of all rows. */
  scale(explained) {
    const of = (profile) => (profile.value ?? profile.class_mix ?? [profile.mean]).at(explained);
    const overall = this.#average(1, this.#model.layers[0], of);
    const spread = this.#model.classes.length ? null : this.#valueSpread(overall);
    const [low, high] = spread === null ? [0, 1] : [overall - spread, overall + spread];
    const strength = (value) => {
      const reach = value < overall ? overall - low : high - overall;
      return Math.min(Math.abs(value - overall) / (reach || 1), 1) ** 0.7;
    };
    const colour = (value) => {
      const end = value < overall ? BELOW : ABOVE;
      return `rgb(${LEVEL.map((level, place) => Math.round(level + (end[place] - level) * strength(value)))})`;
    };
    return { of, overall, low, high, colour, isDark: (value) => value < overall && strength(value) > 0.75 };
  }

  /** Two standard deviations of the means at the last layer's first nodes. */
  #valueSpread(overall) {
    const { layers } = this.#model;
    const count = Math.min(layers.at(-1), NODES_AT_ONCE);
    this.#spread ??= 2 * Math.sqrt(this.#average(layers.length, count, ({ mean }) => (mean - overall) ** 2));
    return this.#spread;
  }

  #average(layer, count, of) {
    const profiles = range(count).map((node) => this.get(layer, node));
    const total = sum(profiles.map(({ membership }) => membership));
    return sum(profiles.map((profile) => profile.membership * of(profile))) / (total || 1);
  }
}
