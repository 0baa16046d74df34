// The form: a field for each of the model's columns. Cells are text, and the server alone reads them.

import { byId, make, setOptions } from "./dom.js";

const FEWEST_TO_FILTER = 25;
const MOST_IN_MENU = 300;
const SLIDER_STEPS = 100;

export class Form {
  #fields;

  constructor(model, onChange) {
    this.#fields = model.columns.map((column, place) => field(column, `cell-${place}`, onChange));
    byId("fields").replaceChildren(...this.#fields.map(({ element }) => element));
    const filter = Object.assign(byId("filter"), { value: "", hidden: model.columns.length < FEWEST_TO_FILTER });
    filter.oninput = () => {
      const wanted = filter.value.trim().toLowerCase();
      for (const { element, column } of this.#fields) element.hidden = !column.name.toLowerCase().includes(wanted);
    };
    this.reset();
  }

  get cells() {
    return this.#fields.map(({ control }) => control.value);
  }

  set cells(cells) {
    this.#fields.forEach(({ set }, place) => set(cells[place]));
  }

  reset() {
    this.cells = this.#fields.map(({ column }) => String(column.typical ?? ""));
  }

  /** Marks the columns of these warnings or errors, and clears the rest. */
  flag(findings, kind) {
    for (const { column, control, remark } of this.#fields) {
      const found = findings.find((finding) => finding.column === column.name);
      remark.textContent = found?.message ?? "";
      remark.className = `remark ${kind}`;
      control.setAttribute("aria-invalid", Boolean(found) && kind === "error");
    }
  }
}

function field(column, id, onChange) {
  const isMenu = column.categories && column.categories.length <= MOST_IN_MENU;
  const { control, extra, set } = isMenu ? menu(column) : column.categories ? longList(column, id) : box(column);
  const remark = make("p.remark", { id: `${id}-remark` });
  control.id = id;
  control.setAttribute("aria-describedby", remark.id);
  const label = column.unit ? `${column.name} (${column.unit})` : column.name;
  const element = make("div.field", make("label", { htmlFor: id }, label), control, extra, remark);
  element.addEventListener("input", onChange);
  return { column, element, control, remark, set };
}

const choices = (column) => column.categories.map((category) => new Option(String(category), String(category)));

function menu(column) {
  const control = make("select");
  const set = (cell) => {
    const options = [...choices(column), new Option("(missing)", "")];
    // A file may hold a category that is rare or new.
    if (!options.some((option) => option.value === cell)) options.push(new Option(cell, cell));
    setOptions(control, options);
    control.value = cell;
  };
  return { control, extra: null, set };
}

function longList(column, id) {
  const { control, set } = box(column);
  const extra = make("datalist", { id: `${id}-choices` });
  for (const choice of choices(column)) extra.append(choice);
  control.setAttribute("list", extra.id);
  return { control, extra, set };
}

function box(column) {
  const control = make("input", { placeholder: "missing", autocomplete: "off", spellcheck: false });
  const extra = column.kind === "number" && column.min < column.max ? slider(column, control) : null;
  if (column.min !== undefined) control.title = `${column.min} to ${column.max} in training`;
  const set = (cell) => {
    control.value = cell;
    control.oninput?.();
  };
  return { control, extra, set };
}

function slider({ name, min, max, typical }, control) {
  const fine = 10 ** Math.floor(Math.log10((max - min) / SLIDER_STEPS));
  const step = [min, max, typical].every(Number.isInteger) ? Math.max(fine, 1) : fine;
  const round = (value) => Number((Math.round(value / step) * step).toPrecision(15));
  const range = make("input", { type: "range", min: round(min), max: round(max), step, ariaLabel: `${name} slider` });
  range.oninput = () => {
    control.value = range.value;
    range.classList.remove("unset");
  };
  control.oninput = () => {
    const value = control.value.trim() ? Number(control.value) : NaN;
    range.classList.toggle("unset", !Number.isFinite(value));
    if (Number.isFinite(value)) range.value = value;
  };
  return range;
}
