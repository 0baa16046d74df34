// The form: a field for each of the model's columns. Cells are text, and the server alone reads them.

import { breakable, byId, make, setOptions } from "./dom.js";
import { slider } from "./slider.js";

const FEWEST_TO_FILTER = 25;
const MOST_IN_MENU = 300;
const HINTS = { date: "missing, or yyyy-mm-dd", time: "missing, or hh:mm" };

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
  }

  get typical() {
    return this.#fields.map(({ column }) => String(column.typical ?? ""));
  }

  get cells() {
    return this.#fields.map(({ box }) => box.value);
  }

  set cells(cells) {
    this.#fields.forEach(({ box, follow }, place) => {
      box.value = cells[place];
      follow?.();
    });
  }

  /** Marks the columns of these warnings or errors, and clears the rest. An error is brought into view. */
  flag(findings, kind) {
    const wrong = [];
    for (const { column, element, box, remark } of this.#fields) {
      const found = findings.find((finding) => finding.column === column.name);
      const isWrong = Boolean(found) && kind === "error";
      remark.textContent = found?.message ?? "";
      remark.className = `remark ${kind}`;
      box.ariaInvalid = isWrong;
      if (isWrong) wrong.push(Object.assign(element, { hidden: false }));
    }
    const edited = document.activeElement.closest(".field");
    // Not away from another field that is being typed in.
    (edited ? wrong.find((element) => element === edited) : wrong[0])?.scrollIntoView({ block: "nearest" });
  }
}

function field(column, id, onChange) {
  const box = make(column.kind === "text" ? "textarea" : "input", {
    id,
    placeholder: HINTS[column.kind] ?? "missing",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
  });
  if (column.min !== undefined) box.title = `${column.min} to ${column.max} in training`;
  const choose = column.categories?.length > MOST_IN_MENU ? suggestions : menu;
  const { element: extra = null, follow } = (column.categories ? choose : slider)(column, box) ?? {};
  box.oninput = follow;
  const remark = make("p.remark", { id: `${id}-remark` });
  box.setAttribute("aria-describedby", remark.id);
  const label = make("label", { htmlFor: id }, ...breakable(column.name), column.unit ? ` (${column.unit})` : null);
  const element = make(`div.field.${column.kind}`, label, make("div.control", box, extra), remark);
  element.addEventListener("input", onChange);
  return { column, element, box, remark, follow };
}

const choices = (column) => column.categories.map((category) => new Option(String(category), String(category)));

/** The known categories, behind an arrow at the end of a box that takes any other too. */
function menu(column, box) {
  const select = make("select", { ariaLabel: `${column.name} choices` });
  setOptions(select, [...choices(column), new Option("(missing)", "")]);
  select.oninput = () => (box.value = select.value);
  return { element: make("span.menu", select), follow: () => (select.value = box.value) };
}

function suggestions(column, box) {
  const element = make("datalist", { id: `${box.id}-choices` });
  for (const choice of choices(column)) element.append(choice);
  box.setAttribute("list", element.id);
  return { element };
}
