// The one scale of the picture: the explained class's probability, or the value.

import { number } from "./format.js";

const MOST_TICKS = 6;
const WORTH_ROOM = 0.02; // a node with less membership does not stretch the scale
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 }).format;

/** Chances span all that is usual for the model, and so stay put while a row is edited. Values span only this
 * row's, since most of a skewed target's range would be empty. */
export function scaleOf(model, { usual, base, answer, layers, prediction }, top, bottom) {
  const held = layers.flatMap(({ spots }) => spots.filter(({ membership }) => membership >= WORTH_ROOM));
  const isChance = model.classes.length > 0;
  const values = [
    ...(isChance ? usual : []),
    ...[base, answer, prediction.lower ?? answer, prediction.upper ?? answer],
    ...layers.map(({ estimate }) => estimate),
    ...held.map(({ value }) => value),
  ];
  let [least, most] = [isChance ? 0 : Math.min(...values), Math.min(Math.max(...values), isChance ? 1 : Infinity)];
  if (most - least <= 1e-6 * Math.abs(most)) most = least + (Math.abs(least) / 10 || 1);
  const rough = (most - least) / MOST_TICKS;
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);
  const [first, last] = [Math.floor(least / step + 1e-9), Math.ceil(most / step - 1e-9)];
  const ticks = Array.from({ length: last - first + 1 }, (_, place) => Number(((first + place) * step).toPrecision(12)));
  const [low, high] = [ticks[0], ticks.at(-1)];
  const label = isChance ? (tick) => `${number(100 * tick)}%` : Math.max(high, -low) >= 1e4 ? compact : number;
  return {
    ticks,
    label,
    decimals: high <= 0.3 ? 1 : 0, // of a percentage
    holds: (value) => low - step / 1e3 <= value && value <= high + step / 1e3,
    y: (value) => bottom + ((top - bottom) * (value - low)) / (high - low),
  };
}
