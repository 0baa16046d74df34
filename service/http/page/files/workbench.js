// One model on the page: asks about the form's row whenever it changes, and shows the answer.

import { showAnswer, showWhy } from "./answer.js";
import { pictureOf, predict } from "./api.js";
import { retry } from "./connection.js";
import { Counterfactual } from "./counterfactual.js";
import { decisionOf } from "./decision.js";
import { byId, setOptions } from "./dom.js";
import { FilePanel } from "./file.js";
import { Form } from "./form.js";
import { whole, withoutRow } from "./format.js";
import { Picture } from "./picture.js";
import { recall, remember } from "./storage.js";
import { showStory } from "./story.js";

// One request is out at a time, so answers cannot cross. One that a change has overtaken is dropped, unless
// it came this quickly: it is then a frame of the motion while a slider is dragged.
const FRAME_MS = 250;

export class Workbench {
  #model;
  #form;
  #picture;
  #counterfactual;
  #file;
  #report;
  #changes = 0;
  #asking = false;
  #closed = false;
  #allColumns = false;
  #shown = null;

  /** `report(error)` shows a problem, and `report(null)` clears it. */
  constructor(model, report) {
    this.#model = model;
    this.#report = report;
    this.#form = new Form(model, () => this.#edited());
    this.#picture = new Picture(model);
    this.#counterfactual = new Counterfactual(model, (cells) => this.#fill(cells), () => this.#ask());
    this.#file = new FilePanel(model, report, ({ cells, place }, name) => {
      byId("row-source").textContent = `Row ${whole(place + 1)} of ${name}`;
      this.#counterfactual.forget();
      this.#form.cells = cells;
      this.#ask();
    });

    const usual = model.classes.length === 2 ? [] : [new Option("The predicted class", "")];
    setOptions(byId("class"), [...usual, ...model.classes.map((label, place) => new Option(String(label), place))]);
    byId("class").value = usual.length ? "" : model.classes.indexOf(model.positive);
    byId("class").hidden = !model.classes.length;
    byId("class").onchange = byId("level").onchange = () => this.#ask();
    byId("reset").onclick = () => this.#fill(this.#form.typical);
    byId("all-columns").onclick = () => {
      this.#allColumns = !this.#allColumns;
      showWhy(model, this.#shown, this.#allColumns);
    };
    byId("row-source").textContent = "";
    byId("work").dataset.state = "empty";
    // By name, since a later version may have other columns.
    const kept = new Map(recall(`row:${model.name}`));
    this.#form.cells = this.#form.typical.map((cell, place) => kept.get(model.columns[place].name) ?? cell);
    this.#ask();
  }

  /** Answers that are still on their way will be dropped. */
  close() {
    this.#closed = true;
    this.#file.close();
  }

  resized() {
    this.#picture.resized();
  }

  open(file) {
    this.#file.open(file);
  }

  #fill(cells) {
    this.#form.cells = cells;
    this.#edited();
  }

  #edited() {
    byId("row-source").textContent = "";
    this.#file.deselect(); // the form no longer holds that row
    this.#counterfactual.forget();
    this.#ask();
  }

  async #ask() {
    const { name, columns } = this.#model;
    remember(`row:${name}`, this.#form.cells.map((cell, place) => [columns[place].name, cell]));
    this.#changes += 1;
    byId("work").ariaBusy = "true";
    if (this.#asking) return retry(false);
    this.#asking = true;
    let asked;
    do {
      asked = this.#changes;
      const started = performance.now();
      const { decision, error } = await this.#decide(this.#form.cells).catch((error) => ({ error }));
      if (this.#closed) return;
      const isLatest = asked === this.#changes;
      if (error && isLatest) this.#refuse(error);
      if (decision && (isLatest || performance.now() - started < FRAME_MS)) this.#show(decision);
    } while (asked !== this.#changes);
    this.#asking = false;
    byId("work").ariaBusy = "false";
  }

  async #decide(cells) {
    const model = this.#model;
    const options = { explain: ["layers", "contributions", "steps", "reasons"], top_nodes: 1 };
    if (byId("class").value) options.class = model.classes[byId("class").value];
    if (model.intervals) options.interval = Number(byId("level").value);
    if (model.classes.length) {
      options.explain.push("counterfactual");
      options.frozen = this.#counterfactual.frozen;
    }
    const [prediction] = await predict(model, [cells], options);
    const picture = await pictureOf(model, cells, prediction.explained);
    return { decision: decisionOf(model, cells, prediction, picture) };
  }

  #show(decision) {
    this.#shown = decision;
    this.#report(null);
    byId("work").dataset.state = "answered";
    showAnswer(this.#model, decision);
    showWhy(this.#model, decision, this.#allColumns);
    showStory(this.#model, decision);
    this.#counterfactual.show(decision);
    this.#picture.show(decision);
    this.#form.flag(decision.warnings.filter(({ column }) => column).map(withoutColumn), "warning");
  }

  #refuse(error) {
    const cells = (error.details ?? []).filter(({ column }) => column);
    const findings = cells.map(({ column }, place) =>
      withoutColumn({ column, message: place ? "cannot be read" : error.message }),
    );
    // The last answer stays in view but greyed, so that the page does not jump while a number is typed.
    if (this.#shown) byId("work").dataset.state = "refused";
    byId("warnings").replaceChildren();
    byId("verdict").textContent = cells.length ? `No answer: check ${cells[0].column}` : "No answer";
    this.#form.flag(findings, "error");
    this.#report(cells.length ? null : error);
  }
}

/** Under its field, a message need not name its row and column. */
function withoutColumn({ column, message }) {
  return { column, message: withoutRow(message).replace(/^column (['"]).*?\1: /, "") };
}
