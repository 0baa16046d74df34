// A slider for a number or a date, which writes into the field's box and follows it.

import { make } from "./dom.js";

const STEPS = 100;
const DAY_MS = 86_400_000;
const DRAG_PIXELS = 8;

const NUMBERS = { read: (text) => (String(text).trim() ? Number(text) : NaN), write: String };
const DATES = {
  read: (text) => (/^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text.slice(0, 10)) / DAY_MS : NaN),
  write: (days, before) => new Date(days * DAY_MS).toISOString().slice(0, 10) + (before.match(/[T ]\d\d:.*/) ?? ""),
};

/** `{element, follow}`, or null for a column with no range. Call `follow()` when the box has changed. */
export function slider(column, box) {
  const { read, write } = column.kind === "date" ? DATES : NUMBERS;
  const [min, max, typical] = [column.min, column.max, column.typical].map((end) => read(end ?? ""));
  if (!(min < max)) return null;
  const fine = column.kind === "date" ? 1 : 10 ** Math.floor(Math.log10((max - min) / STEPS));
  const step = [min, max, typical].every(Number.isInteger) ? Math.max(fine, 1) : fine;
  const round = (value) => Number((Math.round(value / step) * step).toPrecision(15));
  const range = make("input", { type: "range", min: round(min), max: round(max), step });
  range.ariaLabel = `${column.name} slider`;
  const follow = () => {
    const value = read(box.value);
    range.classList.toggle("unset", !Number.isFinite(value));
    range.ariaValueText = box.value || "missing";
    if (Number.isFinite(value)) range.value = value;
  };
  range.oninput = () => {
    box.value = write(range.value, box.value);
    follow();
  };
  return { element: scrollable(range), follow };
}

/** A browser's own slider jumps to a finger as it lands. So on a touch screen a cover takes the touches, and
 * passes on only taps and sideways drags. */
function scrollable(range) {
  const cover = make("span.cover");
  let start = null;
  let isDragging = false;
  const slide = ({ clientX }) => {
    const { left, width } = range.getBoundingClientRect();
    range.value = Number(range.min) + ((range.max - range.min) * (clientX - left)) / width;
    range.dispatchEvent(new Event("input", { bubbles: true }));
  };
  cover.onpointerdown = (event) => {
    [start, isDragging] = [event, false];
    cover.setPointerCapture(event.pointerId);
  };
  cover.onpointermove = (event) => {
    if (!start) return;
    const [across, down] = [event.clientX - start.clientX, event.clientY - start.clientY].map(Math.abs);
    isDragging ||= across > Math.max(DRAG_PIXELS, down);
    if (isDragging) slide(event);
  };
  cover.onpointerup = cover.onpointercancel = () => (start = null);
  cover.onclick = slide;
  return make("span.slider", range, cover);
}
