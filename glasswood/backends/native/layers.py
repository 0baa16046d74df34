"""Lists each layer's nodes."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.native.arrays import Arrays
from glasswood.backends.native.forests import ForestSteps
from glasswood.backends.native.lines import fill
from glasswood.backends.native.networks import NetworkSteps
from glasswood.backends.native.program import LINE, Block, Float, Int, Lines, Program
from glasswood.backends.runner import TOP_NODES, Outputs
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import where
from glasswood.jit.values import F32, I32, constant
from glasswood.model.blend import Blend, own_layer
from glasswood.model.part import Part


def listed_trees(forest: Part, weight: float, most: int | None) -> np.ndarray:
    """A tree's membership is its weight, so the strongest are known beforehand. They come in order."""
    return np.sort(np.argsort(-(weight * forest.member_weights).astype(np.float32), kind="stable")[:most])


def write_nodes(
    program: Program,
    arrays: Arrays,
    blend: Blend,
    parts: Sequence[ForestSteps | NetworkSteps],
    only_top: bool,
) -> None:
    """`nodes` and `membership`: the strongest few in order, or all by rising id, for `strongest_first`."""
    count = min(blend.most_listed, TOP_NODES) if only_top else blend.most_listed
    arrays.declare("nodes", np.int32, blend.n_layers, count)
    arrays.declare("membership", np.float32, blend.n_layers, count)
    most = sum(
        len(steps.listed) if isinstance(steps, ForestSteps) else int(sizes.max())
        for steps, sizes in zip(parts, np.diff(blend.first_ids, axis=0), strict=True)
    )
    ids, memberships = program.lines(max(most, TOP_NODES)), program.lines(max(most, TOP_NODES))
    for layer in range(blend.n_layers):
        found = 0
        for place, (weight, part, steps) in enumerate(zip(blend.weights, blend.parts, parts, strict=True)):
            own, (first, end) = own_layer(part, layer), blend.first_ids[place : place + 2, layer]
            if isinstance(steps, ForestSteps):
                steps.list_nodes(own, first, ids.line(found))
                fill(program, memberships.line(found), weight * part.member_weights[steps.listed])
                found += len(steps.listed)
            else:
                held = steps.membership[own]
                program.add(
                    _list_spread, held, end - first, first, weight, ids.line(found), memberships.line(found)
                )
                found += end - first
        if only_top:
            program.add(_keep_strongest, ids, memberships, found)
        elif found < count:
            fill(program, memberships.line(found), np.full(count - found, -1))
        arrays.write("nodes", ids, count, layer * count)
        arrays.write("membership", memberships, count, layer * count)


def strongest_first(outputs: Outputs) -> None:
    order = np.argsort(-outputs["membership"], axis=2, kind="stable")
    membership = outputs["membership"] = np.take_along_axis(outputs["membership"], order, axis=2)
    outputs["nodes"] = np.where(
        membership < 0, np.int32(-1), np.take_along_axis(outputs["nodes"], order, axis=2)
    )


def _list_spread(
    block: Block, held: Lines, count: Int, first_id: Int, weight: Float, ids: Lines, memberships: Lines
) -> None:
    for node in span(0, count):
        for at in block.places():
            ids.of(I32)[node * LINE + at] = (first_id + node).spread(block.lanes)
            memberships[node * LINE + at] = held.load(node * LINE + at, block.lanes) * weight


def _keep_strongest(block: Block, ids: Lines, memberships: Lines, count: Int) -> None:
    """Leaves them in the first lines. Of equals the earlier stays ahead."""
    tile = block.lanes
    for at in block.places():
        ranks = [
            (Variable(constant(-1, I32, tile)), Variable(constant(-1, F32, tile))) for _ in range(TOP_NODES)
        ]
        for line in span(at, count * LINE, LINE):
            node, membership = ids.of(I32).load(line, tile), memberships.load(line, tile)
            passed_on = node, membership
            for rank in ranks:
                is_ahead, before = membership > rank[1].value, (rank[0].value, rank[1].value)
                for held, new in zip(rank, passed_on, strict=True):
                    held.value = where(is_ahead, new, held.value)
                passed_on = where(is_ahead, before[0], node), where(is_ahead, before[1], membership)
        for place, (strong_node, strong_membership) in enumerate(ranks):
            ids.of(I32)[place * LINE + at] = strong_node.value
            memberships[place * LINE + at] = strong_membership.value
