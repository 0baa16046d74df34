"""Runs a forest, a chunk of trees at a time: first each row's leaves, then what they give."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from glasswood.backends.native.descent import MOST_CELLS, Descent, plane_size
from glasswood.backends.native.leaves import Tally
from glasswood.backends.native.program import (
    LINE,
    Block,
    Codes,
    Int,
    Ints,
    Lines,
    Program,
    Scratch,
    UnsupportedError,
    records,
)
from glasswood.backends.native.sweep import Sweep
from glasswood.backends.native.terms import Terms
from glasswood.backends.native.trees import CHUNK, Trees
from glasswood.backends.native.walk import Walk
from glasswood.jit.control import span
from glasswood.jit.machine import Processor
from glasswood.jit.values import I32
from glasswood.model.forest import Forest
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes

Finder = type[Sweep] | type[Walk] | type[Descent]

# A model has several programs, and choosing takes a sort of all its splits.
_CHOSEN: WeakKeyDictionary[Nodes, dict[Processor, Finder]] = WeakKeyDictionary()


class ForestSteps:
    def __init__(self, program: Program, terms: Terms, forest: Forest, listed: np.ndarray) -> None:
        """`listed` are the trees whose nodes are wanted, so that their codes must outlast their chunk."""
        if forest.link == "median":
            raise UnsupportedError("it takes a median")
        self._program, self._trees, self.listed = program, Trees(forest.nodes), listed
        self._terms = terms.lines(forest.terms)
        self._kind = _quickest(self._trees, program.processor)
        self._slots = np.arange(forest.nodes.n_trees) % CHUNK * LINE
        self._slots[listed] = (CHUNK + np.arange(len(listed))) * LINE
        self._codes = program.scratch(2 * LINE * (CHUNK + len(listed)))

    def run(self, wanted: Sequence[tuple[Leaves, range]], is_for_few_rows: bool) -> list[Scratch]:
        """The lines of a `Tally` for each of `wanted`."""
        program, trees = self._program, self._trees
        tallies = [Tally(program, trees, stops, layers, self._slots) for stops, layers in wanted]
        # A walk adds a split's terms in a sweep's order, so only those two may stand in for each other.
        kind = Walk if is_for_few_rows and self._kind is Sweep else self._kind
        finder = kind(program, trees, self._terms, self._codes, self._slots)
        for first in range(0, trees.nodes.n_trees, CHUNK):
            finder.add(chunk := slice(first, first + CHUNK))
            for tally in tallies:
                tally.add(chunk, self._codes, self._terms)
        return [tally.lines for tally in tallies]

    def list_nodes(self, layer: int, first_id: int, lines: Scratch) -> None:
        """Fills a line for each listed tree with the ids of its nodes in this layer."""
        trees, listed = self._trees, self.listed
        counts = trees.n_splits[listed] + 1
        leaves = np.concatenate([np.arange(*trees.first_leaf[tree : tree + 2]) for tree in listed])
        ids = first_id + trees.nodes.ids(layer, trees.ways[layer, leaves])
        table = records(self._slots[listed], counts.cumsum() - counts)
        self._program.add(_list_nodes, table, len(table), self._codes, ids, lines)


def _quickest(trees: Trees, processor: Processor) -> Finder:
    chosen = _CHOSEN.setdefault(trees.nodes, {})
    if processor not in chosen:
        cycles = _cycles(trees, processor)
        chosen[processor] = min(cycles, key=cycles.__getitem__)
    return chosen[processor]


def _cycles(trees: Trees, processor: Processor) -> dict[Finder, float]:
    """Those that a tile takes, if each split halves its rows."""
    nodes, tile, lanes = trees.nodes, processor.tile, processor.lanes
    reached = 1 - (1 - 0.5 ** nodes.depths[trees.splits]) ** tile
    cycles: dict[Finder, float] = {
        Sweep: (4 + 3 * trees.tests[0].sizes).sum() + len(trees.splits),
        Walk: reached @ (30 + 3 * nodes.sums.sizes[trees.splits]),
    }
    size = plane_size(trees.n_terms, lanes)
    if size * len(trees.splits) < MOST_CELLS:
        steps = np.maximum.reduceat(trees.depths, range(0, nodes.n_trees, lanes)).sum()
        cycles[Descent] = tile * steps * 2 * (lanes + size)
    return cycles


def _list_nodes(block: Block, trees: Ints, n_trees: Int, codes: Codes, ids: Ints, lines: Lines) -> None:
    for tree in span(0, n_trees):
        for at in block.places():
            code = codes.load(trees[2 * tree] + at, block.lanes).to(I32)
            lines.of(I32)[tree * LINE + at] = (ids + trees[2 * tree + 1]).gather(code)
