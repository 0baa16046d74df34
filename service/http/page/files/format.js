// Numbers and cells as text.

const LONGEST_CELL = 40;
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

/** Writes effects up to `reach` with a sign and the same decimals, so that they can be added by eye. */
export function effects(model, reach) {
  const decimals = model.classes.length ? 1 : Math.max(2 - Math.floor(Math.log10(reach || 1)), 0);
  const fixed = new Intl.NumberFormat("en", { minimumFractionDigits: Math.min(decimals, 6), maximumFractionDigits: 6 });
  return (effect) => {
    const size = Math.abs(effect) * (model.classes.length ? 100 : 1);
    const text = decimals > 6 || reach >= 1e12 ? number(size) : fixed.format(size.toFixed(decimals));
    return /[1-9]/.test(text) ? `${effect > 0 ? "+" : "−"}${text}` : text;
  };
}

/** A cell within a sentence. */
export function cellText({ kind }, cell) {
  const letters = [...cell.trim().replace(/\s+/g, " ")];
  if (!letters.length) return "missing";
  const text = letters.length > LONGEST_CELL ? `${letters.slice(0, LONGEST_CELL - 1).join("")}…` : letters.join("");
  return kind === "text" ? `“${text}”` : text;
}

/** The server's messages name a row by its place in one request, which means nothing here. */
export const withoutRow = (message) => message.replace(/^row \d+[,:] /, "");
