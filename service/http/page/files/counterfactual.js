// The small change that would flip the label, and the buttons that apply it, undo it, or rule a column out.

import { byId, make } from "./dom.js";
import { cellText, percent } from "./format.js";

export class Counterfactual {
  /** The names of the columns to leave alone. */
  frozen = [];
  #model;
  #fill;
  #ask;

  /** `fill(cells)` puts a row in the form, and `ask()` has the same row answered again. */
  constructor(model, fill, ask) {
    this.#model = model;
    this.#fill = fill;
    this.#ask = ask;
    byId("flip").hidden = !model.classes.length;
    byId("thaw").onclick = () => this.#freeze([]);
    this.forget();
  }

  /** The form has moved on, so there is nothing to undo. */
  forget() {
    byId("undo").hidden = true;
  }

  show({ prediction: { counterfactual }, cells }) {
    const { columns } = this.#model;
    const hadFocus = byId("flip").contains(document.activeElement);
    const changes = new Map(Object.entries(counterfactual?.changes ?? {}));
    const changed = cells.map((cell, place) => String(changes.get(columns[place].name) ?? cell));
    const items = columns.map((column, place) => {
      if (!changes.has(column.name)) return null;
      const [from, to] = [cells, changed].map((row) => cellText(column, row[place]));
      const onclick = () => this.#freeze([...this.frozen, column.name]);
      return make(
        "li",
        make("span", make("b", column.name), ` from ${from} to `, make("b", to)),
        make("button.link", { onclick, ariaLabel: `Keep ${column.name} as it is` }, "Keep"),
      );
    });
    byId("changes").replaceChildren(...items.filter(Boolean));
    byId("flipped").textContent = counterfactual
      ? `That gives “${counterfactual.label}” (${percent(counterfactual.probability, 1)}).`
      : "No small change was found that gives another label.";
    byId("apply").hidden = !counterfactual;
    byId("apply").onclick = () => {
      this.#fill(changed);
      Object.assign(byId("undo"), { hidden: false, onclick: () => this.#fill(cells) }).focus();
    };
    byId("frozen").hidden = !this.frozen.length;
    byId("frozen-names").textContent = `Kept as it is: ${this.frozen.join(", ")}.`;
    // The button that was pressed may be gone.
    if (hadFocus && !document.activeElement.closest("#flip button:not([hidden])")) {
      byId(counterfactual ? "apply" : "thaw").focus();
    }
  }

  #freeze(names) {
    this.frozen = names;
    this.#ask();
  }
}
