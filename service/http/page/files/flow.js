// The row's membership flowing down the layers.

import { explainedOutcome } from "./answer.js";
import { Keyed, byId, length, make, makeSvg, setOptions } from "./dom.js";
import { counted, outcome, percent, whole } from "./format.js";
import { layOut, members } from "./layout.js";
import { showNode } from "./node.js";

const PIXELS_PER_DIGIT = 7.5;
const PIXELS_FOR_A_SPLIT = 200;
const MOST_DIVIDED_LANES = 64;
const RAMP_STOPS = 40;

export class Flow {
  #model;
  #profiles;
  #rows;
  #top = endRow("All rows");
  #bottom = endRow("Answer");
  #drawn = null;
  #chosen = null; // the node whose profile is on show
  #pointed = null; // the last that the person chose

  constructor(model, profiles) {
    this.#model = model;
    this.#profiles = profiles;
    this.#rows = model.layers.map((_, place) => this.#layerRow(place + 1));
    byId("flow").replaceChildren(this.#top, ...this.#rows.map(({ element }) => element), this.#bottom);
    byId("flow").style.setProperty("--layers", model.layers.length);
    byId("flow").onkeydown = (event) => this.#move(event);
    byId("member").replaceChildren();
  }

  #layerRow(layer) {
    const ribbons = makeSvg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true });
    const [band, dividers, estimate] = [make("div.band"), make("div.dividers"), make("span.estimate")];
    const button = () => {
      const element = make("button.node", { tabIndex: -1 });
      // On a move, not on entry: nodes also glide under a pointer that is at rest.
      element.onpointermove = element.onfocus = element.onclick = () => {
        this.#pointed = element.shown;
        if (element.shown !== this.#chosen) this.#choose(element.shown);
      };
      return element;
    };
    return {
      element: make("div.layer", ribbons, make("span.name", `Layer ${layer}`), band, estimate, dividers),
      band,
      estimate,
      nodes: new Keyed(band, button),
      ribbons: new Keyed(ribbons, () => makeSvg("path")),
      dividers: new Keyed(dividers, () => make("i")),
    };
  }

  /** Fetches the profiles that it needs, and returns the function that draws. */
  async prepare(prediction) {
    const { value } = byId("member");
    const layout = layOut(this.#model, prediction, value ? Number(value) : null);
    await this.#profiles.load(layout.bands);
    return () => {
      const scale = this.#profiles.scale(this.#model.classes.indexOf(prediction.explained));
      this.#drawn = { prediction, scale, ...layout };
      this.draw();
    };
  }

  draw() {
    if (!this.#drawn) return;
    const { prediction, scale, bands, ribbons, lanes } = this.#drawn;
    const hadFocus = byId("flow").contains(document.activeElement);
    const pixels = this.#rows[0].band.clientWidth;
    const isCrowded = lanes.length > MOST_DIVIDED_LANES;
    const divided = lanes
      .map((lane, key) => ({ ...lane, key }))
      .filter(({ key, part }) => key > 0 && !(isCrowded && part === lanes[key - 1].part));
    this.#rows.forEach((row, place) => {
      row.nodes.show(bands[place], (button, node) => this.#drawNode(button, node, pixels));
      // Among so many trees, a stem would be too thin to see.
      const visible = ribbons[place].filter(({ node }) => !(isCrowded && node.isTree));
      row.ribbons.show(visible, (path, ribbon) => {
        path.setAttribute("d", ribbonPath(ribbon));
        path.setAttribute("fill", scale.colour(this.#suggested(ribbon.node)));
      });
      row.dividers.show(divided, (line, { left }) => (line.style.left = length(left)));
      row.estimate.textContent = outcome(this.#model, prediction.layers[place].estimate);
      row.band.classList.toggle("crowded", isCrowded);
    });
    this.#drawEnd(this.#top, scale.overall);
    this.#drawEnd(this.#bottom, explainedOutcome(this.#model, prediction));
    this.#drawLegend();
    const button = this.#choose(this.#successor());
    if (hadFocus) button.focus({ preventScroll: true });
  }

  #suggested({ layer, node }) {
    return this.#drawn.scale.of(this.#profiles.get(layer, node));
  }

  #drawNode(button, node, pixels) {
    const { scale } = this.#drawn;
    const [suggested, room] = [this.#suggested(node), node.width * pixels];
    // Trees' lanes are alike, and look best all numbered or all not.
    const digits = String(node.isTree ? Math.max(...this.#model.layers) : node.node).length;
    const id = room >= digits * PIXELS_PER_DIGIT + 3 ? String(node.node) : "";
    const split = node.carried && node.isTree ? "stays at its leaf" : node.step?.split?.text;
    button.shown = node;
    button.textContent = split && room >= PIXELS_FOR_A_SPLIT ? split : id;
    button.ariaLabel = `Layer ${node.layer}, node ${node.node}: membership ${percent(node.membership, 1)}`;
    button.classList.toggle("dark", scale.isDark(suggested));
    button.classList.toggle("carried", node.carried);
    button.classList.toggle("worded", room >= PIXELS_FOR_A_SPLIT);
    button.classList.toggle("thin", room < 3);
    Object.assign(button.style, {
      left: length(node.left),
      width: length(node.width),
      backgroundColor: scale.colour(suggested),
    });
  }

  #drawEnd(row, value) {
    row.children[1].style.backgroundColor = this.#drawn.scale.colour(value);
    row.children[2].textContent = outcome(this.#model, value);
  }

  #drawLegend() {
    const { prediction, scale, lanes } = this.#drawn;
    const { explained } = prediction;
    const all = members(this.#model, prediction);
    const menu = byId("member");
    const kinds = all.map(({ isTree }) => (isTree ? "Tree" : "Network"));
    const noun = new Set(kinds).size > 1 ? "member" : kinds[0].toLowerCase();
    if (!menu.length) {
      const each = kinds.map((kind, place) => new Option(`${kind} ${whole(place + 1)}`, place));
      setOptions(menu, [new Option(`All ${counted(all.length, noun)}`, ""), ...each]);
      menu.hidden = all.length < 2;
    }
    const hasNetwork = (menu.value ? [all[menu.value]] : all).some(({ isTree }) => !isTree);
    byId("flow").classList.toggle("trees", !hasNetwork);
    const isClass = this.#model.classes.length > 0;
    byId("flow-note").textContent = [
      lanes.length > 1 ? `Each ${noun} has a lane.` : "",
      hasNetwork
        ? `A node is as wide as the row’s membership in it; a ribbon is its strongest route to “${explained}”.`
        : "The row passes through one node at each depth.",
      this.#model.layers_end_at_answer
        ? "On the right is the answer so far."
        : `On the right is what the training rows at ${menu.value ? `all ${noun}s’` : "those"} nodes suggest, ` +
          "which can differ from the answer.",
    ].join(" ");

    const stops = Array.from({ length: RAMP_STOPS + 1 }, (_, stop) => stop / RAMP_STOPS);
    const colours = stops.map((stop) => scale.colour(scale.low + stop * (scale.high - scale.low)));
    byId("scale-ramp").style.background = `linear-gradient(90deg, ${colours})`;
    byId("scale-title").textContent = `${isClass ? `Share of “${explained}”` : "Mean"} in a node’s training rows`;
    byId("scale-low").textContent = `${isClass ? "" : "≤ "}${outcome(this.#model, scale.low)}`;
    byId("scale-high").textContent = `${isClass ? "" : "≥ "}${outcome(this.#model, scale.high)}`;
  }

  /** After a change: the same node if it still holds some of the row, else the route's in its place. */
  #successor() {
    const { bands } = this.#drawn;
    const band = bands[(this.#pointed?.layer ?? bands.length) - 1];
    const lane = band.filter(({ member }) => member === this.#pointed?.member);
    const same = lane.find(({ node }) => node === this.#pointed.node);
    const near = lane.length ? lane : band;
    const onRoute = near.filter(({ step }) => step);
    return same ?? (onRoute.length ? onRoute : near).reduce((a, b) => (b.membership > a.membership ? b : a));
  }

  /** Shows the node's profile, and returns its button: the flow's one stop for the Tab key. */
  #choose(node) {
    this.#chosen = node;
    for (const button of byId("flow").querySelectorAll(".node[aria-current]")) {
      button.ariaCurrent = null;
      button.tabIndex = -1;
    }
    const button = [...this.#rows[node.layer - 1].band.children].find(({ shown }) => shown === node);
    Object.assign(button, { ariaCurrent: "true", tabIndex: 0 });
    showNode(this.#model, node, this.#profiles.get(node.layer, node.node), this.#drawn);
    return button;
  }

  #move(event) {
    const from = event.target.shown;
    if (!from) return;
    const { bands } = this.#drawn;
    const band = bands[from.layer - 1];
    const middle = from.left + from.width / 2;
    const distance = ({ left, width }) => Math.max(left - middle, middle - left - width);
    const nearest = (other) => other?.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const moves = {
      ArrowLeft: () => band[band.indexOf(from) - 1],
      ArrowRight: () => band[band.indexOf(from) + 1],
      ArrowUp: () => nearest(bands[from.layer - 2]),
      ArrowDown: () => nearest(bands[from.layer]),
      Home: () => band[0],
      End: () => band.at(-1),
    };
    if (!moves[event.key] || event.altKey) return;
    event.preventDefault();
    const to = moves[event.key]();
    if (to) this.#choose(to).focus();
  }
}

const endRow = (name) => make("div.end", make("span.name", name), make("div.band"), make("span.estimate"));

function ribbonPath({ from, to, width }) {
  const [a, b, c, d] = [from, to, to + width, from + width].map((share) => (1000 * share).toFixed(2));
  return `M${a} 0C${a} 50 ${b} 50 ${b} 100L${c} 100C${c} 50 ${d} 50 ${d} 0Z`;
}
