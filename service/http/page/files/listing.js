// A scored file as a table: sorted by any column, filtered, and shown a page at a time.

import { byId, make, setOptions } from "./dom.js";
import { whole } from "./format.js";
import { outputs } from "./scoring.js";

const PAGE_ROWS = 100;
const MOST_BEFORE_REMARKS = 4; // more outputs would push the warnings out of view
const FILTERS = [
  ["All rows", () => true],
  ["With a warning or an error", (row) => row.warning || row.error],
  ["With a warning", (row) => row.warning],
  ["With an error", (row) => row.error],
];
const alphabet = new Intl.Collator("en", { numeric: true });

export class Listing {
  /** Those that pass the filter, in order. */
  rows;
  #all;
  #columns;
  #onChoose;
  #sorted = { place: 0, sign: 1 };
  #first = 0;
  #chosen = null;

  constructor(model, { rows, others, target }, onChoose) {
    this.#all = rows;
    this.#onChoose = onChoose;
    const other = (place, title) => (place >= 0 ? [{ title, of: (row) => row.others[place] || undefined }] : []);
    const id = others.findIndex((_, place) => place !== target); // the first that the model does not read often is one
    const own = outputs(model);
    const many = own.length > MOST_BEFORE_REMARKS ? own.splice(1) : [];
    this.#columns = [
      { title: "Row", of: (row) => row.place + 1 },
      ...other(id, others[id]),
      ...own,
      ...other(target ?? -1, "Actual"),
      { title: "Warning or error", of: (row) => row.error ?? row.warning, tag: "td.words" },
      ...many,
    ];
    const heading = ({ title }, place) => make("th", { scope: "col" }, make("button", { onclick: () => this.#sort(place) }, title));
    byId("headings").replaceChildren(...this.#columns.map(heading));
    const counts = FILTERS.map(([, passes]) => whole(rows.filter(passes).length));
    setOptions(byId("only"), FILTERS.map(([title], place) => new Option(`${title} (${counts[place]})`, place)));
    byId("only").onchange = () => this.#arrange();
    byId("previous").onclick = () => this.#turnTo(this.#first - PAGE_ROWS);
    byId("next").onclick = () => this.#turnTo(this.#first + PAGE_ROWS);
    byId("lines").onkeydown = (event) => this.#press(event);
    this.#arrange();
  }

  deselect() {
    this.#chosen = null;
    this.#mark();
  }

  /** An output starts with its highest; a second press turns the order round. */
  #sort(place) {
    const sign = place === this.#sorted.place ? -this.#sorted.sign : this.#columns[place].show ? -1 : 1;
    this.#sorted = { place, sign };
    this.#arrange();
  }

  #arrange() {
    const { place, sign } = this.#sorted;
    const keyed = this.#all.filter(FILTERS[byId("only").value][1]).map((row) => [this.#columns[place].of(row), row]);
    const present = keyed.filter(([key]) => key !== undefined);
    const areNumbers = present.every(([key]) => Number.isFinite(Number(key)));
    present.sort(([a], [b]) => sign * (areNumbers ? a - b : alphabet.compare(a, b)));
    this.rows = present.concat(keyed.filter(([key]) => key === undefined)).map(([, row]) => row);
    [...byId("headings").children].forEach((heading, own) => {
      heading.ariaSort = own === place ? (sign > 0 ? "ascending" : "descending") : null;
    });
    this.#turnTo(0);
    const first = this.rows.find(({ error }) => !error) ?? this.rows[0];
    if (first) this.#choose(first);
  }

  #turnTo(first) {
    if (first && !this.rows[first]) return;
    this.#first = first;
    const some = this.rows.slice(first, first + PAGE_ROWS);
    byId("lines").replaceChildren(...some.map((row) => this.#line(row)));
    byId("rows").scrollTop = 0;
    byId("range").textContent = some.length
      ? `${whole(first + 1)} to ${whole(first + some.length)} of ${whole(this.rows.length)}`
      : "There is no such row.";
    // Not `disabled`, which would drop the keyboard's focus.
    byId("previous").ariaDisabled = !first;
    byId("next").ariaDisabled = first + PAGE_ROWS >= this.rows.length;
    this.#mark();
  }

  #line(row) {
    const cell = ({ of, show = String, tag = "td" }) => make(tag, of(row) === undefined ? "" : show(of(row)));
    const cells = this.#columns.slice(1).map(cell);
    const opener = make("button.link", { ariaLabel: `Open row ${row.place + 1}` }, whole(row.place + 1));
    const line = make("tr", { shown: row, onclick: () => this.#choose(row) }, make("th", { scope: "row" }, opener), ...cells);
    line.classList.toggle("bad", Boolean(row.error));
    return line;
  }

  #choose(row) {
    this.#chosen = row;
    this.#mark();
    this.#onChoose(row);
  }

  /** The chosen row's button, or else the first, is the table's one stop for the Tab key. */
  #mark() {
    const lines = [...byId("lines").children];
    const stop = lines.find(({ shown }) => shown === this.#chosen) ?? lines[0];
    for (const line of lines) {
      line.ariaCurrent = line.shown === this.#chosen ? "true" : null;
      line.querySelector("button").tabIndex = line === stop ? 0 : -1;
    }
  }

  #press(event) {
    const from = this.rows.indexOf(event.target.closest("tr").shown);
    const to = { ArrowUp: from - 1, ArrowDown: from + 1, Home: 0, End: this.rows.length - 1 }[event.key];
    if (!this.rows[to]) return;
    event.preventDefault();
    const first = to - (to % PAGE_ROWS);
    if (first !== this.#first) this.#turnTo(first);
    this.#choose(this.rows[to]);
    byId("lines").children[to - first].querySelector("button").focus();
  }
}
