// One model on the page: asks about the form's row whenever it changes, and shows the answer.

import { showAnswer, showContributions } from "./answer.js";
import { predict } from "./api.js";
import { byId, setOptions } from "./dom.js";
import { Flow } from "./flow.js";
import { Form } from "./form.js";
import { Profiles } from "./profiles.js";
import { scoreFile, showFile } from "./upload.js";

// One request is out at a time, so answers cannot cross. One that a change has overtaken is dropped, unless
// it came this quickly: it is then a frame of the motion while a slider is dragged.
const FRAME_MS = 250;

export class Workbench {
  #model;
  #form;
  #flow;
  #report;
  #changes = 0;
  #files = 0;
  #asking = false;
  #closed = false;
  #allColumns = false;
  #shown = null;

  /** `report(error)` shows a problem, and `report(null)` clears it. */
  constructor(model, report) {
    this.#model = model;
    this.#report = report;
    this.#form = new Form(model, () => this.#edited());
    this.#flow = new Flow(model, new Profiles(model));

    const usual = model.classes.length === 2 ? [] : [new Option("The predicted class", "")];
    setOptions(byId("class"), [...usual, ...model.classes.map((label, place) => new Option(String(label), place))]);
    byId("class").value = usual.length ? "" : model.classes.indexOf(model.positive);
    byId("class").hidden = !model.classes.length;
    byId("class").onchange = byId("member").onchange = () => this.#ask();
    byId("reset").onclick = () => {
      this.#form.reset();
      this.#edited();
    };
    byId("all-columns").onclick = () => {
      this.#allColumns = !this.#allColumns;
      showContributions(model, ...this.#shown, this.#allColumns);
    };
    byId("upload").hidden = true;
    byId("work").dataset.state = "empty";
    this.#ask();
  }

  /** Answers that are still on their way will be dropped. */
  close() {
    this.#closed = true;
  }

  resized() {
    this.#flow.draw();
  }

  async open(file) {
    const turn = ++this.#files;
    const isWanted = () => !this.#closed && turn === this.#files;
    try {
      const scored = await scoreFile(this.#model, file);
      if (!isWanted()) return;
      showFile(this.#model, scored, (cells) => {
        this.#form.cells = cells;
        this.#ask();
      });
    } catch (error) {
      if (isWanted()) this.#report(Object.assign(error, { message: `${file.name}: ${error.message}` }));
    }
  }

  #edited() {
    byId("rows").selectedIndex = -1; // the form no longer holds that row of the file
    this.#ask();
  }

  async #ask() {
    this.#changes += 1;
    byId("work").ariaBusy = "true";
    if (this.#asking) return;
    this.#asking = true;
    let asked;
    do {
      asked = this.#changes;
      const started = performance.now();
      const outcome = await this.#answer(this.#form.cells).catch((error) => ({ error }));
      if (this.#closed) return;
      const isLatest = asked === this.#changes;
      if (outcome.error && isLatest) this.#refuse(outcome.error);
      if (outcome.show && (isLatest || performance.now() - started < FRAME_MS)) outcome.show();
    } while (asked !== this.#changes);
    this.#asking = false;
    byId("work").ariaBusy = "false";
  }

  async #answer(cells) {
    const model = this.#model;
    const options = { explain: ["layers", "contributions", "path"], top_nodes: 0 };
    if (byId("class").value) options.class = model.classes[byId("class").value];
    const [prediction] = await predict(model, [cells], options);
    if (this.#closed) return {};
    const drawFlow = await this.#flow.prepare(prediction);
    const show = () => {
      this.#shown = [prediction, cells];
      this.#report(null);
      byId("work").dataset.state = "answered";
      this.#form.flag((prediction.warnings ?? []).map(withoutColumn), "warning");
      showAnswer(model, prediction);
      showContributions(model, prediction, cells, this.#allColumns);
      drawFlow();
    };
    return { show };
  }

  #refuse(error) {
    const cells = (error.details ?? []).filter(({ column }) => column);
    const findings = cells.map(({ column }, place) =>
      withoutColumn({ column, message: place ? "cannot be read" : error.message }),
    );
    this.#form.flag(findings, "error");
    // The last answer stays in view but greyed, so that the page does not jump while a number is typed.
    if (this.#shown) byId("work").dataset.state = "refused";
    byId("verdict").textContent = cells.length ? `No answer: check ${cells[0].column}` : "No answer";
    this.#report(cells.length ? null : error);
  }
}

/** Under its field, a message need not name its row and column. */
function withoutColumn({ column, message }) {
  return { column, message: message.replace(/^(row 0, )?column (['"]).*?\2: /, "") };
}
