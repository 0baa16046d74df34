// Where the nodes and ribbons of one prediction lie. Widths are shares of the membership on show.
//
// Node ids run on from member to member, and a member's membership is the same in every layer. So with the
// nodes in order of id, each member keeps a lane of its own all the way down.

import { sum } from "./format.js";

const FAINTEST = 0.002; // of its lane; a node with less is left blank

/** For each member: its route, its weight, and whether it is a hard tree. */
export function members({ path, layers: [first] }) {
  return path.map((route) => {
    const [step] = route.steps;
    const isTree = step?.share === undefined;
    // A network's first step moves `share` of all that it holds.
    const weight = isTree ? route.weight : first.membership[first.nodes.indexOf(step.node)] / step.share;
    return { steps: route.steps, isTree, weight };
  });
}

/** `{bands, ribbons}` for all members, or for the one at place `only`. Both have an entry for each layer. */
export function layOut(prediction, only) {
  const lanes = members(prediction);
  const total = sum(lanes.map(({ weight }) => weight));
  let edge = 0;
  for (const lane of lanes) {
    lane.start = edge;
    lane.end = edge += lane.weight / total;
  }
  const { start, end } = only === null ? { start: 0, end: 1 } : lanes[only];
  const placed = (left, width) => ({ left: (left - start) / (end - start), width: width / (end - start) });
  const shown = (member) => only === null || member === only;

  const bands = prediction.layers.map((layer, place) =>
    nodesInLanes(layer, place + 1, lanes)
      .filter((node) => shown(node.member) && (node.step || node.ofMember >= FAINTEST))
      .map((node) => ({ ...node, ...placed(node.left, node.membership) })),
  );
  const roots = lanes.map((lane) => ({ ...placed(lane.start, lane.end - lane.start) }));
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

/** As wide as the membership that moves along this edge. */
function ribbon(from, to) {
  const width = Math.min(from.width * (to.step?.share ?? 1), to.width);
  const centred = (node) => node.left + (node.width - width) / 2;
  return { key: to.member, from: centred(from), to: centred(to), width, node: to };
}
