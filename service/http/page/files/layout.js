// Where the nodes and ribbons of one prediction lie. Widths are shares of the membership on show.
//
// Node ids run on from member to member, and a member's membership is the same in every layer. So with the
// nodes in order of id, each member keeps a lane of its own all the way down.

const FAINTEST = 0.002; // of its lane; a node with less is left blank
const WIDEST_STEM = 0.008;

/** For each member: its route, its part, its weight, and whether it is a hard tree. */
export function members(model, { path }) {
  const parts = model.parts.flatMap((part) => Array(part.members).fill(part));
  return path.map(({ steps, weight }, place) => {
    const part = parts[place];
    const isTree = part.kind === "forest";
    // A tree's one route carries all of its weight; a network's strongest, only some.
    return { steps, isTree, part, weight: isTree ? weight : part.weight / part.members };
  });
}

/** `{bands, ribbons}` for all members, or for the one at place `only`. Both have an entry for each layer. */
export function layOut(model, prediction, only) {
  const lanes = members(model, prediction);
  let edge = 0;
  for (const lane of lanes) {
    lane.start = edge;
    lane.end = edge += lane.weight;
  }
  const { start, end } = only === null ? { start: 0, end: 1 } : lanes[only];
  const placed = (left, width) => ({ left: (left - start) / (end - start), width: width / (end - start) });
  const shown = (member) => only === null || member === only;

  const bands = prediction.layers.map((layer, place) =>
    nodesInLanes(layer, place + 1, lanes)
      .filter((node) => shown(node.member) && (node.step || node.ofMember >= FAINTEST))
      .map((node) => ({ ...node, ...placed(node.left, node.membership) })),
  );
  const roots = lanes.map(({ start, weight, part }) => ({ part, ...placed(start, weight) }));
  let above = roots;
  const ribbons = bands.map((band) => {
    const onRoute = band.filter((node) => node.step || lanes[node.member].isTree);
    const found = onRoute.filter((node) => above[node.member]).map((node) => ribbon(above[node.member], node));
    above = [];
    for (const node of onRoute) above[node.member] = node;
    return found;
  });
  return { bands, ribbons, lanes: roots.filter((_, member) => shown(member)) };
}

function nodesInLanes({ nodes, membership }, layer, lanes) {
  const byId = nodes.map((node, place) => [node, membership[place]]).sort((a, b) => a[0] - b[0]);
  let left = 0;
  let member = 0;
  return byId.map(([node, held]) => {
    while (member < lanes.length - 1 && left + held / 2 > lanes[member].end) member += 1;
    const { steps, weight, isTree } = lanes[member];
    const step = steps[layer - 1]?.node === node ? steps[layer - 1] : null;
    const carried = layer > Math.max(steps.length, 1);
    const found = { key: node, layer, node, member, membership: held, ofMember: held / weight, left };
    left += held;
    return { ...found, step, isTree, carried, lastSplit: isTree ? (step ?? steps.at(-1))?.split : undefined };
  });
}

/** In a network, as wide as the membership that moves along this edge. In a tree all of it does: a stem. */
function ribbon(from, to) {
  const width = to.isTree ? Math.min(to.width / 3, WIDEST_STEM) : Math.min(from.width * to.step.share, to.width);
  const centred = (node) => node.left + (node.width - width) / 2;
  return { key: to.member, from: centred(from), to: centred(to), width, node: to };
}
