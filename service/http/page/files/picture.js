// The decision as one picture: layers across, nodes at their values, the row's flow, and its estimate's line.

import { Keyed, breakable, byId, make, makeSvg, setAttributes } from "./dom.js";
import { counted, number, outcome, percent } from "./format.js";
import { PinnedNode } from "./node.js";
import { scaleOf } from "./scale.js";
import { tellingSteps } from "./story.js";

// In pixels.
const MARGIN = { top: 34, bottom: 22, left: 46 };
const LARGEST_RADIUS = 28;
const SMALLEST_RADIUS = 2.5;
const ROOM_FOR_WORDS = 64;
const LETTER = 7.5;

const isAt = (spot, place) => spot.layer === place?.layer && spot.key === place.key;

export class Picture {
  #model;
  #pinned;
  #decision = null;
  #spots = []; // by layer, from the lowest value up
  #cursor = null; // the picture's one stop for the Tab key
  #width = 0;
  #shades = makeSvg("linearGradient", { id: "shades", gradientUnits: "userSpaceOnUse", x1: 0, x2: 0 });
  #frame = makeSvg("g", { class: "frame", "aria-hidden": true });
  #line = makeSvg("g", { class: "line", "aria-hidden": true });
  #ribbons = new Keyed(makeSvg("g", { class: "ribbons" }), () => makeSvg("path"));
  #nodes = new Keyed(makeSvg("g"), () => this.#makeNode());

  constructor(model) {
    this.#model = model;
    this.#pinned = new PinnedNode(model, () => this.#pin(null));
    const marks = [this.#frame, this.#ribbons.parent, this.#nodes.parent, this.#line];
    byId("picture").replaceChildren(makeSvg("defs", {}, this.#shades), ...marks);
    byId("picture").onkeydown = (event) => this.#press(event);
  }

  show(decision) {
    this.#decision = decision;
    this.#draw();
    this.#pinned.show(this.#find(this.#pinned.place), decision);
  }

  resized() {
    if (this.#decision && this.#width !== byId("plot").clientWidth) this.#draw();
  }

  #find(place) {
    return this.#spots[place?.layer - 1]?.find((spot) => isAt(spot, place));
  }

  #draw() {
    const { layers, base, answer } = this.#decision;
    const [width, height] = [(this.#width = byId("plot").clientWidth), byId("plot").clientHeight];
    const scale = scaleOf(this.#model, this.#decision, MARGIN.top, height - MARGIN.bottom);
    const start = MARGIN.left + (width < 500 ? 8 : 22);
    const end = width - 12 - 1.3 * LETTER * outcome(this.#model, answer, scale.decimals).length - 14;
    // The answer is the last layer's own estimate, so it needs only a short way of its own.
    const gap = (end - start) / (layers.length + (this.#model.layers_end_at_answer ? 0.55 : 1));
    const largest = Math.min(LARGEST_RADIUS, Math.max(0.55 * gap, 12));
    const grid = { width, height, scale, start, end, gap, x: (layer) => start + layer * gap };

    const placed = layers.map(({ spots, number: layer, is_grouped }) =>
      spots.map((spot) => ({
        ...spot,
        layer,
        isGroup: is_grouped,
        x: grid.x(layer),
        y: scale.y(spot.value),
        radius: Math.max(largest * Math.sqrt(spot.membership), SMALLEST_RADIUS),
      })),
    );
    const isInView = ({ value }) => scale.holds(value);
    this.#spots = placed.map((spots) => spots.filter(isInView).sort((a, b) => a.value - b.value));
    const root = { layer: 0, key: 0, value: base, x: start, y: scale.y(base) };
    const ribbons = layers.flatMap(({ ribbons }, place) =>
      ribbons.map(({ source, target, flow }) => {
        const [from, to] = [place ? placed[place - 1][source] : root, placed[place][target]];
        return { key: `${place}:${from.key}:${to.key}`, from, to, flow };
      }),
    );
    this.#ribbons.show(ribbons.filter(({ from, to }) => isInView(from) && isInView(to)), (path, ribbon) => {
      const { from, to, flow } = (path.shown = ribbon);
      const middle = (from.x + to.x) / 2;
      const d = `M${from.x} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
      setAttributes(path, { d, "stroke-width": 2 * largest * flow });
    });
    this.#drawNodes();
    this.#drawLine(grid);
    this.#drawFrame(grid);
    this.#drawCaptions(grid);
    this.#drawNote();
  }

  #makeNode() {
    const circle = makeSvg("circle", { class: "node", role: "button" });
    circle.onclick = () => this.#toggle(circle.shown);
    circle.onpointerenter = () => this.#tell(circle.shown);
    circle.onfocus = () => this.#mark((this.#cursor = circle.shown));
    circle.onpointerleave = circle.onblur = () => this.#tell(null);
    return circle;
  }

  #drawNodes() {
    const hadFocus = byId("picture").contains(document.activeElement);
    // The small ones last, so that none is buried.
    const spots = this.#spots.flatMap((own) => own.toSorted((a, b) => b.membership - a.membership));
    this.#cursor = this.#find(this.#cursor) ?? spots[0];
    this.#nodes.show(spots.map((spot) => ({ key: `${spot.layer}:${spot.key}`, spot })), (circle, { spot }) => {
      circle.shown = spot;
      const label = `Layer ${spot.layer}, ${this.#name(spot)}; holds ${percent(spot.membership, 1)} of the row`;
      setAttributes(circle, { cx: spot.x, cy: spot.y, r: spot.radius, "aria-label": label });
      circle.classList.toggle("idle", spot.membership < 0.002);
    });
    this.#mark();
    if (hadFocus) this.#circle(this.#cursor).focus({ preventScroll: true });
  }

  #circle(spot) {
    return [...this.#nodes.parent.children].find(({ shown }) => shown === spot);
  }

  #name({ count, value, name }) {
    return count > 1 ? `${counted(count, "node")} at about ${outcome(this.#model, value)}` : name;
  }

  #drawFrame({ width, height, scale, end }) {
    const { base, answer, prediction } = this.#decision;
    const { classes, threshold, positive, target } = this.#model;
    const rule = (y, kind) => makeSvg("path", { class: kind, d: `M${MARGIN.left} ${y}H${width}` });
    const title = classes.length ? `Chance of “${prediction.explained}”` : (target ?? "Value");
    const marks = scale.ticks.flatMap((tick) => [
      rule(scale.y(tick), "tick"),
      makeSvg("text", { x: MARGIN.left - 6, y: scale.y(tick) + 4, class: "end" }, scale.label(tick)),
    ]);
    const cut = prediction.explained === positive ? threshold : 1 - threshold;
    if (classes.length === 2 && scale.holds(cut)) {
      const words = `“${prediction.explained}” from ${number(100 * cut)}%`;
      const [level, badge] = [scale.y(cut), scale.y(answer)];
      const y = answer < cut ? Math.min(level - 5, badge - 18) : Math.max(level + 14, badge + 27);
      marks.push(rule(level, "threshold"));
      this.#line.prepend(makeSvg("text", { x: width, y, class: "cut" }, words)); // above the nodes
    }
    if (prediction.lower !== undefined) {
      const [low, high] = [scale.y(prediction.lower), scale.y(prediction.upper)];
      marks.push(makeSvg("path", { class: "interval", d: `M${end - 6} ${low}h12m-6 0V${high}m-6 0h12` }));
    }
    this.#frame.replaceChildren(makeSvg("text", { x: 0, y: 14, class: "title" }, title), ...marks);

    // Colour is height too, and grey at the baseline.
    const grey = scale.y(base);
    const [up, down] = [grey, height - grey].map((room) => Math.max(0.55 * room, height / 5));
    setAttributes(this.#shades, { y1: grey - up, y2: grey + down });
    const stops = [[0, "above"], [up / (up + down), "level"], [1, "below"]];
    this.#shades.replaceChildren(...stops.map(([offset, kind]) => makeSvg("stop", { offset, class: kind })));
  }

  #drawLine({ scale, x, end, gap }) {
    const { base, answer, layers } = this.#decision;
    const points = [base, ...layers.map(({ estimate }) => estimate)].map((value, layer) => ({
      x: x(layer),
      y: scale.y(value),
      text: outcome(this.#model, value, scale.decimals),
    }));
    const last = { x: end, y: scale.y(answer), text: outcome(this.#model, answer, scale.decimals) };
    const path = (kind, stops) => makeSvg("path", { class: kind, d: `M${stops.map((p) => `${p.x} ${p.y}`).join("L")}` });
    const isJoined = this.#model.layers_end_at_answer;
    const every = Math.ceil((LETTER * Math.max(...points.map(({ text }) => text.length)) + 10) / gap);
    const worded = points.slice(0, isJoined ? -1 : undefined).filter((_, layer) => layer % every === 0);
    const badge = { x: end + 9, y: last.y - 13, width: 1.3 * LETTER * last.text.length + 16, height: 26, rx: 13 };
    this.#line.replaceChildren(
      path("halo", [...points, last]),
      path("estimate", points),
      path(isJoined ? "estimate" : "estimate leap", [points.at(-1), last]),
      ...[...points, last].map(({ x, y }) => makeSvg("circle", { cx: x, cy: y, r: gap < 30 ? 2.5 : 4 })),
      ...worded.map(({ x, y, text }) => makeSvg("text", { x, y: y - 11 }, text)),
      makeSvg("rect", badge),
      makeSvg("text", { x: badge.x + badge.width / 2, y: last.y + 5, class: "answer" }, last.text),
    );
  }

  #drawCaptions({ x, end, gap, width }) {
    const { layers, signed } = this.#decision;
    const hasWords = gap >= ROOM_FOR_WORDS;
    const caption = (left, right, ...words) => {
      const element = make("p", ...words);
      Object.assign(element.style, { marginLeft: `${left}px`, width: `${right - left}px` });
      return element;
    };
    const every = Math.ceil(18 / gap);
    const own = layers.map((layer) => {
      const [step] = tellingSteps(layer, this.#decision);
      const title = hasWords ? `Layer ${layer.number}` : layer.number % every ? "" : String(layer.number);
      const lead = step?.effect * layer.move > 0 ? make("span", ...breakable(step.name)) : null;
      const words = hasWords ? [make(layer.move > 0 ? "b.up" : "b.down", signed(layer.move)), lead] : [];
      return caption(x(layer.number - 0.5), x(layer.number + 0.5), make("small", title), ...words);
    });
    const first = caption(0, x(0.5), make("small.first", "Baseline"));
    byId("captions").replaceChildren(first, ...own, caption(end, width, make("small.last", "Answer")));
  }

  #drawNote() {
    const { layers, prediction } = this.#decision;
    const { student, classes, layers_end_at_answer: isJoined } = this.#model;
    const seen = classes.length ? `the share of “${prediction.explained}” in` : "the mean of";
    const circle = layers.some(({ is_grouped }) => is_grouped) ? "a group of like nodes" : "a node, a kind of row";
    byId("picture-note").textContent = [
      `The row flows from left to right. Each circle is ${circle}: its size is how much of this row goes there,`,
      student ? "and its height is what it predicts." : `and its height is ${seen} its training rows.`,
      isJoined
        ? `The line is the answer so far${student ? "" : "; small effects add up, so it can pass beyond the circles"}.`
        : "The line is their average; the answer is worked out from the last layer, so the dashed end can jump.",
      "Click a circle to pin it.",
    ].join(" ");
  }

  #toggle(spot) {
    this.#cursor = spot;
    this.#pin(isAt(spot, this.#pinned.place) ? null : spot);
  }

  #pin(spot) {
    if (!spot && byId("profile").contains(document.activeElement)) this.#circle(this.#cursor).focus();
    this.#pinned.pin(spot, this.#decision);
    this.#mark();
  }

  /** Shows which node is pinned and which has the cursor, and names `told`. */
  #mark(told) {
    const { place } = this.#pinned;
    for (const circle of this.#nodes.parent.children) {
      const { shown } = circle;
      setAttributes(circle, { "aria-pressed": isAt(shown, place), tabindex: shown === this.#cursor ? 0 : -1 });
    }
    this.#tell(told);
  }

  /** Names a node beside it, and brings out the flow through it, or else through the pinned one. */
  #tell(spot) {
    const lit = spot ?? this.#pinned.place;
    for (const path of this.#ribbons.parent.children) {
      path.classList.toggle("lit", isAt(path.shown.from, lit) || isAt(path.shown.to, lit));
    }
    const tip = Object.assign(byId("tip"), { hidden: !spot, textContent: spot ? this.#name(spot) : "" });
    if (!spot) return;
    // On the side away from the line, if there is room.
    const line = this.#line.querySelectorAll("circle")[spot.layer].cy.baseVal.value;
    const [above, below] = [spot.y - spot.radius - 6 - tip.offsetHeight, spot.y + spot.radius + 6];
    const fitsBelow = below + tip.offsetHeight <= byId("plot").clientHeight;
    tip.style.top = `${(spot.y < line && above >= 0) || !fitsBelow ? above : below}px`;
    tip.style.left = `${Math.max(Math.min(spot.x - tip.offsetWidth / 2, this.#width - tip.offsetWidth), 0)}px`;
  }

  #press(event) {
    const from = event.target.shown;
    if (!from || event.altKey) return;
    const own = this.#spots[from.layer - 1];
    const nearest = (spots) => spots?.reduce((a, b) => (Math.abs(b.y - from.y) < Math.abs(a.y - from.y) ? b : a));
    const go = (spot) => spot && this.#circle(spot).focus();
    const actions = {
      ArrowUp: () => go(own[own.indexOf(from) + 1]),
      ArrowDown: () => go(own[own.indexOf(from) - 1]),
      ArrowLeft: () => go(nearest(this.#spots[from.layer - 2])),
      ArrowRight: () => go(nearest(this.#spots[from.layer])),
      Home: () => go(own.at(-1)),
      End: () => go(own[0]),
      Enter: () => this.#toggle(from),
      " ": () => this.#toggle(from),
      Escape: () => this.#pin(null),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
}
