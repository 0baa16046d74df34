// Numbers as text.

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? whole(value) : digits.format(value + 0);
}

/** Never 0% for some, nor 100% for not quite all. */
export function percent(share, decimals = 0) {
  const least = 10 ** -decimals;
  if (share > 0 && 100 * share < least / 2) return `<${least}%`;
  if (share < 1 - 1e-7 && 100 * share >= 100 - least / 2) return `>${100 - least}%`;
  return `${(100 * share).toFixed(decimals)}%`;
}

/** The explained class's probability, or the value. */
export const outcome = (model, value, decimals = 0) =>
  model.classes.length ? percent(value, decimals) : number(value);

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sum = (numbers) => numbers.reduce((total, value) => total + value, 0);
