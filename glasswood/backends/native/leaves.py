"""Adds up what the trees give, from the rows' codes."""

import numpy as np

from glasswood.backends.native.lines import fill
from glasswood.backends.native.program import (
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
    records,
)
from glasswood.backends.native.trees import Trees
from glasswood.jit.control import Variable, span, when
from glasswood.jit.maths import TABLE_SIZE, Table, lesser, multiply_add, transposed
from glasswood.jit.values import F32, I32, constant
from glasswood.model.leaves import Leaves

_MOST_TABLE_CELLS = 4_000_000


class Tally:
    """[layers, outputs] lines: the forest's total, less its base, if the rows stopped at each of `layers`."""

    def __init__(
        self, program: Program, trees: Trees, stops: Leaves, layers: range, slots: np.ndarray
    ) -> None:
        """`stops` has every node as a leaf."""
        self._program, nodes, n_outputs = program, trees.nodes, len(stops.base)
        self.lines = program.lines(len(layers) * n_outputs)
        fill(program, self.lines, np.zeros(len(layers) * n_outputs))
        factors, ways = stops.factors[nodes.tree], trees.ways[layers.start : layers.stop]
        values = (stops.values * factors[:, None]).astype(np.float32)
        outputs = np.zeros(nodes.n_trees, int) if stops.tree_outputs is None else stops.tree_outputs
        self._trees = records(slots, LINE * outputs, trees.first_leaf[:-1])
        self._shape = len(layers), values.shape[1], n_outputs
        self._add_large = _add_rows if values.shape[1] == n_outputs else _add_gathered
        self._values = np.pad(values.ravel(), (0, program.lanes))  # the last are read in whole vectors too
        self._ways, self._tables, self._slopes = ways, None, None
        cells = nodes.n_trees * len(layers) * values.shape[1] * TABLE_SIZE
        if trees.n_splits.max() < TABLE_SIZE and cells <= _MOST_TABLE_CELLS:
            leaves = trees.first_leaf[:-1, None] + np.minimum(np.arange(TABLE_SIZE), trees.n_splits[:, None])
            self._tables = aligned(values[ways[:, leaves]].transpose(1, 0, 3, 2))
        if (slopes := stops.slopes) is not None:
            products = records(LINE * slopes.terms, slopes.weights * factors[slopes.owners()])
            self._slopes = slopes.starts.astype(np.int32), products

    def add(self, chunk: slice, codes: Scratch, terms: Scratch) -> None:
        trees = self._trees[chunk]
        common = trees, len(trees), codes, self.lines, *self._shape
        ways = self._ways, self._ways.shape[1]
        if self._tables is not None:
            self._program.add(_add_small, *common, self._tables[chunk], tile=self._program.tile)
        else:
            self._program.add(self._add_large, *common, *ways, self._values)
        if self._slopes is not None:
            self._program.add(_add_slopes, *common, *ways, *self._slopes, terms)


def _add_small(
    block: Block,
    trees: Ints,
    n_trees: Int,
    codes: Codes,
    totals: Lines,
    n_layers: Int,
    n_values: Int,
    n_outputs: Int,
    tables: Floats,
    *,
    tile: int,
) -> None:
    """`tables` is [trees, layers, values, codes]."""
    for layer in span(0, n_layers):
        for value in span(0, n_values):
            for tree in span(0, n_trees):
                table = Table(
                    tables + ((tree * n_layers + layer) * n_values + value) * TABLE_SIZE, block.lanes
                )
                line, total = (
                    codes + trees[3 * tree],
                    totals + (trees[3 * tree + 1] + (layer * n_outputs + value) * LINE),
                )
                for start in block.places(tile):
                    for at in (start + step for step in range(0, tile, block.lanes)):
                        total[at] = total.load(at, block.lanes) + table[line.load(at, block.lanes).to(I32)]


def _add_gathered(
    block: Block,
    trees: Ints,
    n_trees: Int,
    codes: Codes,
    totals: Lines,
    n_layers: Int,
    n_values: Int,
    n_outputs: Int,
    ways: Ints,
    n_leaves: Int,
    values: Floats,
) -> None:
    """For trees that give one output each."""
    for tree in span(0, n_trees):
        line = codes + trees[3 * tree]
        for layer in span(0, n_layers):
            way, own = (
                ways + (layer * n_leaves + trees[3 * tree + 2]),
                totals + (trees[3 * tree + 1] + layer * n_outputs * LINE),
            )
            for at in block.places():
                nodes = way.gather(line.load(at, block.lanes).to(I32))
                own[at] = own.load(at, block.lanes) + values.gather(nodes)


def _add_rows(
    block: Block,
    trees: Ints,
    n_trees: Int,
    codes: Codes,
    totals: Lines,
    n_layers: Int,
    n_values: Int,
    n_outputs: Int,
    ways: Ints,
    n_leaves: Int,
    values: Floats,
) -> None:
    """For trees that give every output. A square of totals is turned, so that a vector holds a row's."""
    lanes = block.lanes
    for layer in span(0, n_layers):
        for first in span(0, n_values, lanes):
            own, n_own = totals + (layer * n_outputs + first) * LINE, n_values - first
            for at in block.places():
                lines = [own.load(lesser(n_own - 1, lane) * LINE + at, lanes) for lane in range(lanes)]
                sums = [Variable(total) for total in transposed(lines)]
                for tree in span(0, n_trees):
                    way, line = (
                        ways + (layer * n_leaves + trees[3 * tree + 2]),
                        codes + (trees[3 * tree] + at),
                    )
                    for row, total in enumerate(sums):
                        total.value += (values + first).load(way[line[row]] * n_values, lanes)
                for lane, found in enumerate(transposed([total.value for total in sums])):
                    with when(n_own > lane):
                        own[lane * LINE + at] = found


def _add_slopes(
    block: Block,
    trees: Ints,
    n_trees: Int,
    codes: Codes,
    totals: Lines,
    n_layers: Int,
    n_values: Int,
    n_outputs: Int,
    ways: Ints,
    n_leaves: Int,
    starts: Ints,
    products: Ints,
    terms: Lines,
) -> None:
    """Row by row, since each has a leaf of its own."""
    for tree in span(0, n_trees):
        line = codes + trees[3 * tree]
        for layer in span(0, n_layers):
            way, own = (
                ways + (layer * n_leaves + trees[3 * tree + 2]),
                totals + (trees[3 * tree + 1] + layer * n_outputs * LINE),
            )
            for row in span(0, block.count):
                node, total = way[line[row]], Variable(constant(0, F32))
                for place in span(2 * starts[node], 2 * starts[node + 1], 2):
                    total.value = multiply_add(
                        terms[products[place] + row], products.of(F32)[place + 1], total.value
                    )
                own[row] = own[row] + total.value
