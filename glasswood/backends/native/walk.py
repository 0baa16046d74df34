"""Finds rows' leaves by taking a tile of rows down the trees together, to the splits that any of them reach.

It suits deep trees of sparse splits, and few rows. The splits wait in a queue rather than on a stack, so that
one does not wait for the one before and no branch depends on a row.
"""

import numpy as np
from llvmlite import ir

from glasswood.backends.native.program import (
    LINE,
    Block,
    Codes,
    Int,
    Ints,
    Lines,
    Program,
    Scratch,
    Words,
    records,
)
from glasswood.backends.native.trees import Trees
from glasswood.jit.control import Variable, as_long_as, span
from glasswood.jit.maths import multiply_add, where
from glasswood.jit.values import BIT, F32, I16, I64, Pointer, Value, constant

_FIELDS = 7


class Walk:
    def __init__(
        self, program: Program, trees: Trees, terms: Scratch, codes: Scratch, slots: np.ndarray
    ) -> None:
        """`slots` says, for each tree, where its line starts among `codes`."""
        self._program, self._terms, self._codes, self._slots = program, terms, codes, slots
        nodes, splits = trees.nodes, trees.splits
        sums, places = nodes.sums.take(splits), np.full(len(nodes), -1)
        places[splits] = np.arange(len(splits))
        self._roots, left = places[: nodes.n_trees], nodes.child[splits]
        self._products = records(LINE * sums.terms, sums.weights)
        self._splits = records(
            *(sums.starts[:-1], sums.starts[1:], nodes.thresholds[splits], places[left], places[left + 1]),
            *(trees.own_codes, slots[nodes.tree[splits]]),
        )
        self._queue = program.scratch(16 * (trees.most_in_a_chunk + 2))

    def add(self, chunk: slice) -> None:
        roots = records(self._roots[chunk], self._slots[chunk])
        arrays = self._splits, self._products, self._terms, self._codes, self._queue
        self._program.add(_walk, roots, len(roots), *arrays, tile=self._program.tile)


def weighted_sum(products: Pointer, first: Value, end: Value, terms: Pointer, tile: int) -> Value:
    """Of some terms, for a tile of rows. `products` holds a line's start and a weight for each."""
    total = Variable(constant(0, F32, tile))
    for place in span(2 * first, 2 * end, 2):
        total.value = multiply_add(
            terms.load(products[place], tile), products.of(F32)[place + 1], total.value
        )
    return total.value


def _walk(
    block: Block,
    roots: Ints,
    n_trees: Int,
    splits: Ints,
    products: Ints,
    terms: Lines,
    codes: Codes,
    queue: Words,
    *,
    tile: int,
) -> None:
    """The queue holds pairs: a split, and a bit for each row of the tile that has reached it."""
    bits, head, tail = ir.IntType(tile), Variable(0), Variable(0)

    def push(split: Value, rows: Value) -> None:
        queue[tail.value], queue[tail.value + 1] = split, rows
        tail.value += ((split >= 0) & rows.differs(0)).to(I64) * 2

    for at in block.places(tile):
        head.value = tail.value = constant(0)
        for tree in span(0, n_trees):
            codes[roots[2 * tree + 1] + at] = constant(0, I16, tile)
            push(roots[2 * tree], constant(-1, bits).to(I64))
        for _ in as_long_as(lambda: head.value < tail.value):
            split, rows = splits + queue[head.value] * _FIELDS, queue[head.value + 1]
            head.value += 2
            is_over = weighted_sum(products, split[0], split[1], terms + at, tile) > split.of(F32)[2]
            right = is_over.bits_as(bits).to(I64) & rows
            line = codes + (split[6] + at)
            line[0] = where(right.to(bits).bits_as(BIT, tile), split[5], line.load(0, tile))
            push(split[3], rows ^ right)
            push(split[4], right)
