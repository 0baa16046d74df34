"""Runs a network: a step for each member's transition, which scores its edges and passes membership on."""

from dataclasses import replace
from functools import reduce

import numpy as np

from glasswood.backends.native.curves import EDGES, curves_of, cut_at_ramps
from glasswood.backends.native.entries import ORIGIN, Entries
from glasswood.backends.native.lines import fill, multiply
from glasswood.backends.native.program import (
    LINE,
    Block,
    Floats,
    Int,
    Ints,
    Lines,
    Program,
    Scratch,
    UnsupportedError,
)
from glasswood.backends.native.terms import Terms
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import exp, greater, multiply_add, transposed
from glasswood.jit.values import F32, I32, Pointer, constant
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR, Transition

_DENSE = 0.7  # of its weights, a network with more than this reads nearly every curve in every layer
_EDGES_TO_SHARE = 500


class NetworkSteps:
    def __init__(self, program: Program, terms: Terms, network: Network) -> None:
        if any(transition.hidden_weights is not None for transition in network.transitions):
            raise UnsupportedError("it has hidden units")
        self._program, self._network = program, network
        weights = [transition.weights for transition in network.transitions]
        n_edges = sum(each[..., :1].size for each in weights)
        is_dense = sum(map(np.count_nonzero, weights)) > _DENSE * n_edges * len(network.terms)
        is_shared = is_dense and n_edges >= _EDGES_TO_SHARE
        pieces, places = (
            cut_at_ramps(network.terms) if is_shared else (network.terms, range(len(network.terms)))
        )
        curves = curves_of(program, terms, pieces)
        self._curves = [replace(curve, terms=[places[piece] for piece in curve.terms]) for curve in curves]
        self._shared = Entries(program, self._curves, is_shared=True) if is_shared else None
        most_edges = max(transition.targets.size for transition in network.transitions) + EDGES
        self._scores = program.scratch(4 * program.tile * most_edges)
        self._by_row = program.scratch(4 * program.lanes * EDGES)

        members, held = network.n_members, program.lines(network.n_members)
        fill(program, held, [1 / members] * members)
        self.membership: list[Scratch] = []
        """After each transition, a line for each member's each node."""
        for transition in network.transitions:
            held = self._add_transition(transition, held)
            self.membership.append(held)

    def total(self, n_outputs: int, lines: Scratch) -> None:
        network = self._network
        values = [np.eye(n_outputs)] * network.n_members if network.leaves is None else list(network.leaves)
        multiply(self._program, lines, self.membership[-1], np.concatenate(values))

    def cut(self, values: np.ndarray, n_layers: int, lines: Scratch) -> None:
        """Fills [layers, outputs] lines with each first layer's membership times its nodes' `values`."""
        for layer in range(n_layers):
            own = values[self._network.layer_nodes(layer)]
            multiply(self._program, lines.line(layer * values.shape[1]), self.membership[layer], own)

    def _add_transition(self, transition: Transition, held: Scratch) -> Scratch:
        program, exists, width = self._program, transition.targets != NO_EDGE, transition.width
        arrived, n_nodes = program.lines(len(transition.weights) * width), len(exists)
        starts = np.concatenate([[0], exists.sum(axis=1).cumsum()])
        for member, (weights, bias) in enumerate(zip(transition.weights, transition.bias, strict=True)):
            entries = self._entries(weights[exists])
            heights = entries.heights(weights[exists], bias[exists])
            program.add(
                _transition,
                *(
                    heights,
                    *heights.shape[:2],
                    entries.table,
                    entries.counts,
                    ORIGIN,
                    self._by_row,
                    self._scores,
                ),
                *(starts, LINE * transition.targets[exists], held.line(member * n_nodes), n_nodes),
                *(arrived.line(member * width), width),
                tile=program.tile,
                is_spherical=transition.normalisation == "spherical",
            )
        return arrived

    def _entries(self, weights: np.ndarray) -> Entries:
        """Those of the curves that edges with these weights read."""
        if self._shared is not None and weights.any():
            return self._shared
        is_read = set(np.flatnonzero(weights.any(axis=0)).tolist())
        return Entries(
            self._program, [c for c in self._curves if is_read.intersection(c.terms)], is_shared=False
        )


def _score_strip(
    lanes: int, heights: Pointer, entries: Pointer, counts: Pointer, lines: Pointer, by_row: Pointer
) -> None:
    """For a vector's worth of rows, as [rows, edges]. Several rows at a time keep the multipliers busy."""
    together, parts = lanes // 4, range(0, EDGES, lanes)
    for first in span(0, lanes, together):
        sums = [[Variable(heights.load(part, lanes)) for part in parts] for _ in range(together)]
        n_entries = reduce(greater, (counts[first + row] for row in range(together)))
        for entry in span(0, 4 * n_entries, 4):
            curve = heights + entries[entry]
            places, factors = (
                lines.of(I32) + (entries[entry + 1] + first),
                lines + (entries[entry + 2] + first),
            )
            for row, own in enumerate(sums):
                strip, factor = curve + places[row], factors[row]
                for part, score in zip(parts, own, strict=True):
                    score.value = multiply_add(strip.load(part, lanes), factor, score.value)
        for row, own in enumerate(sums):
            for part, score in zip(parts, own, strict=True):
                by_row[(first + row) * EDGES + part] = score.value


def _transition(
    block: Block,
    heights: Floats,
    n_strips: Int,
    n_places: Int,
    entries: Ints,
    counts: Lines,
    origin: Lines,
    by_row: Lines,
    scores: Lines,
    starts: Ints,
    targets: Ints,
    held: Lines,
    n_nodes: Int,
    arrived: Lines,
    width: Int,
    *,
    tile: int,
    is_spherical: bool,
) -> None:
    """`scores` holds one tile at a time, and so stays in the nearest cache."""
    lanes = block.lanes
    for at in block.places(tile):
        for strip in span(0, n_strips):
            for first in span(0, tile, lanes):
                own = heights + strip * n_places * EDGES
                _score_strip(
                    lanes, own, entries, counts.of(I32) + (at + first), origin + (at + first), by_row
                )
                for part in span(0, EDGES, lanes):
                    square = transposed([(by_row + part).load(row * EDGES, lanes) for row in range(lanes)])
                    target = scores + ((strip * EDGES + part) * tile + first)
                    for edge, score in enumerate(square):
                        target[edge * tile] = score
        for node in span(0, width):
            arrived[node * LINE + at] = constant(0, F32, tile)
        for node in span(0, n_nodes):
            first, end = starts[node], starts[node + 1]
            if not is_spherical:
                top = Variable(scores.load(first * tile, tile))
                for out in span(first + 1, end):
                    top.value = greater(scores.load(out * tile, tile), top.value)
            total = Variable(constant(0, F32, tile))
            for out in span(first, end):
                found = scores.load(out * tile, tile)
                mass = multiply_add(found, found, SPHERICAL_FLOOR) if is_spherical else exp(found - top.value)
                scores[out * tile] = mass
                total.value += mass
            factor = held.load(node * LINE + at, tile) / total.value
            for out in span(first, end):
                target = arrived + (targets[out] + at)
                target[0] = multiply_add(scores.load(out * tile, tile), factor, target.load(0, tile))
