// The panel of an opened file: its progress, its controls and its download.

import { byId, make } from "./dom.js";
import { counted, whole } from "./format.js";
import { Listing } from "./listing.js";
import { asCsv, scoreFile } from "./scoring.js";

const READING = ["separator", "quotes", "encoding", "decimal", "thousands", "date_order", "columns"];

export class FilePanel {
  #model;
  #report;
  #onChoose;
  #file = null;
  #listing = null;
  #turns = 0;
  // The page's own query string can say how files are written, as in `/?separator=|`.
  #reading = Object.fromEntries([...new URLSearchParams(location.search)].filter(([name]) => READING.includes(name)));

  /** Calls `onChoose(row, fileName)` for the first row, and for each that is chosen later. */
  constructor(model, report, onChoose) {
    this.#model = model;
    this.#report = report;
    this.#onChoose = onChoose;
    Object.assign(byId("date-order"), {
      hidden: !model.columns.some(({ kind }) => kind === "date"),
      value: this.#reading.date_order ?? "",
      onchange: () => this.open(this.#file),
    });
    byId("close-file").onclick = () => {
      this.close();
      byId("open").focus();
    };
  }

  /** Scoring that is under way stops. */
  close() {
    this.#turns += 1;
    this.#file = this.#listing = null;
    byId("upload").hidden = true;
  }

  deselect() {
    this.#listing?.deselect();
  }

  async open(file) {
    const turn = ++this.#turns;
    [this.#file, this.#listing] = [file, null];
    byId("upload-title").textContent = file.name;
    this.#setState("working", "Reading…");
    byId("progress").removeAttribute("value");
    byId("upload").scrollIntoView({ block: "nearest" });
    const reading = { ...this.#reading, date_order: byId("date-order").value };
    if (!reading.date_order) delete reading.date_order;
    try {
      let scored;
      for await (scored of scoreFile(this.#model, await steady(file), reading, Number(byId("level").value))) {
        if (turn !== this.#turns) return;
        this.#setState("working", `Scored ${whole(scored.rows.length)} of ${counted(scored.total, "row")}…`);
        Object.assign(byId("progress"), { max: scored.total, value: scored.rows.length });
      }
      this.#list(file.name, scored);
    } catch (error) {
      if (turn !== this.#turns || error.name === "AbortError") return;
      if (error.status === 401) return this.#report(error);
      const advice = "choose “day first” or “month first” above";
      const message = error.message.replace(/give the query parameter date_order=dmy or mdy/, advice);
      this.#setState("failed", "", `${file.name}: ${message}`);
    }
  }

  #list(name, scored) {
    this.#setState("done", [`Scored ${counted(scored.total, "row")}`, ...scored.notes].join("; "));
    const listing = (this.#listing = new Listing(this.#model, scored, (row) => this.#onChoose(row, name)));
    byId("download").onclick = () => {
      const href = URL.createObjectURL(asCsv(this.#model, scored, listing.rows));
      make("a", { href, download: `${name.replace(/\.[^.]*$/, "")}-scored.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
  }

  #setState(state, note, problem = "") {
    byId("upload").hidden = false;
    byId("upload-note").textContent = note;
    Object.assign(byId("upload-problem"), { textContent: problem, hidden: !problem });
    byId("progress").hidden = state !== "working";
    for (const id of ["listing", "only", "download"]) byId(id).hidden = state !== "done";
  }
}

/** A copy, since a file that is saved again or moved can no longer be sent, which would look like an outage. */
async function steady(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error("it has changed or cannot be read; open it again");
  });
  return new Blob([bytes]);
}
