"""Finds rows' leaves by taking each row down a vector's worth of trees at once, one tree in each lane.

It suits deep trees whose splits weigh many of the terms: a row meets only the splits on its own way, and
each is a dot product of whole vectors.
"""

import math
from weakref import WeakValueDictionary

import numpy as np

from glasswood.backends.native.program import (
    BLOCK,
    LINE,
    Block,
    Codes,
    Floats,
    Int,
    Ints,
    Lines,
    Program,
    Scratch,
    aligned,
)
from glasswood.backends.native.trees import Trees
from glasswood.jit.control import span
from glasswood.jit.maths import greater, lane_sums, lesser, multiply_add, transposed, where
from glasswood.jit.values import I32, I64, Pointer, Value
from glasswood.model.nodes import Nodes

MOST_CELLS = 2**24
"""Of the planes. A float32 holds every place among so many."""

_FIELDS = 3
_STRIP = 16

# A model has several programs, which share its planes.
_IN_USE: WeakValueDictionary[tuple[Nodes, int], np.ndarray] = WeakValueDictionary()


def plane_size(n_terms: int, lanes: int) -> int:
    """A split's weights, then its threshold and its children's places, in whole vectors."""
    return n_terms + _FIELDS + -(n_terms + _FIELDS) % lanes


class Descent:
    """A row's *place* in a tree is where its split's plane starts, or minus its code once at a leaf.

    The first plane is all zeros, for the lanes that have arrived. A plane holds only finite floats,
    as does a row, so whatever meets a 0 in the other adds nothing.
    """

    def __init__(
        self, program: Program, trees: Trees, terms: Scratch, codes: Scratch, slots: np.ndarray
    ) -> None:
        """`slots` says, for each tree, where its line starts among `codes`."""
        self._program, self._codes, self._slots = program, codes, slots
        nodes, splits, lanes = trees.nodes, trees.splits, program.lanes
        self._size = size = plane_size(trees.n_terms, lanes)
        places = -trees.codes
        places[splits] = size * (1 + np.arange(len(splits)))
        self._roots, self._depths = places[: nodes.n_trees], trees.depths
        self._planes = _planes(trees, places, size)
        self._rows, self._places = (program.scratch(4 * BLOCK * each) for each in (size, lanes))
        self._strips = [program.scratch(4 * _STRIP * lanes) for _ in range(2)]
        self._n_vectors = math.ceil(trees.n_terms / lanes)
        program.add(_by_row, terms, trees.n_terms, self._rows, size)

    def add(self, chunk: slice) -> None:
        lanes = self._program.lanes
        for first in range(len(self._roots))[chunk][::lanes]:
            own = slice(first, first + lanes)
            roots, slots = self._roots[own], self._slots[own]
            self._program.add(
                _descend,
                *(np.pad(roots, (0, lanes - len(roots))), self._depths[own].max(), self._planes),
                *(self._rows, self._size, self._places, *self._strips, slots, len(slots), self._codes),
                n_vectors=self._n_vectors,
            )


def _planes(trees: Trees, places: np.ndarray, size: int) -> np.ndarray:
    nodes, splits = trees.nodes, trees.splits
    if (planes := _IN_USE.get((nodes, size))) is None:
        planes, left = aligned(np.zeros(size * (1 + len(splits)), np.float32)), nodes.child[splits]
        planes[places[nodes.sums.owners()] + nodes.sums.terms] = nodes.sums.weights
        fields = np.column_stack([nodes.thresholds[splits], places[left], places[left + 1]])
        planes.reshape(-1, size)[1:, -_FIELDS:] = fields
        _IN_USE[nodes, size] = planes
    return planes


def _by_row(block: Block, terms: Lines, n_terms: Int, rows: Lines, size: Int) -> None:
    """Zeros follow a row's terms, as its last vector may meet a plane's other fields."""
    for first in span(0, n_terms, block.lanes):
        own = [first + lane for lane in range(block.lanes)]
        for at in block.places():
            lines = [terms.load(lesser(term, n_terms - 1) * LINE + at, block.lanes) for term in own]
            square = [where(term < n_terms, line, 0) for term, line in zip(own, lines, strict=True)]
            for row, cells in enumerate(transposed(square)):
                rows[(at + row) * size + first] = cells


def _descend(
    block: Block,
    roots: Floats,
    depth: Int,
    planes: Floats,
    rows: Lines,
    size: Int,
    places: Lines,
    starts: Lines,
    sums: Lines,
    slots: Ints,
    n_trees: Int,
    codes: Codes,
    *,
    n_vectors: int,
) -> None:
    """Level by level, so that no row waits for another. Short loops through memory overlap best."""
    lanes, starts, fields = block.lanes, starts.of(I32), planes + (size - _FIELDS)
    for row in span(0, block.count):
        places[row * lanes] = roots.load(0, lanes)
    for _ in span(0, depth):
        for first in span(0, block.count, _STRIP):
            count, own = lesser(block.count - first, _STRIP), places + first * lanes
            for at in span(0, count * lanes, lanes):
                starts[at] = greater(own.load(at, lanes), 0)
            for row in span(0, count):
                cells = [(rows + (first + row) * size).load(n * lanes, lanes) for n in range(n_vectors)]
                met = (planes + (starts + row * lanes)[lane] for lane in range(lanes))
                sums[row * lanes] = lane_sums([_products(plane, cells) for plane in met])
            for at in span(0, count * lanes, lanes):
                for lane in range(lanes):  # each sum becomes the next place; two gathers would take longer
                    split, total = fields + (starts + at)[lane], sums + at + lane
                    total[0] = (split + 1)[(total[0] > split[0]).to(I64)]
            for at in span(0, count * lanes, lanes):
                before = own.load(at, lanes)
                own[at] = where(before > 0, sums.load(at, lanes), before)
    for tree in span(0, n_trees):
        line = codes + slots[tree]
        for row in span(0, block.rows):
            line[row] = 0 - places[lesser(row, block.count - 1) * lanes + tree]


def _products(plane: Pointer, cells: list[Value]) -> Value:
    """A vector whose lanes add up to the row's weighted sum."""
    lanes = cells[0].lanes
    assert lanes
    total = plane.load(0, lanes) * cells[0]
    for n in range(1, len(cells)):
        total = multiply_add(plane.load(n * lanes, lanes), cells[n], total)
    return total
