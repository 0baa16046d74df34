"""Finds rows' leaves by testing every distinct split on every row. It suits many small trees.

A test's outcome for a whole block is one string of bits, so a split takes few instructions for all rows.
"""

from functools import reduce
from itertools import chain
from operator import or_

import numpy as np
from llvmlite import ir

from glasswood.backends.native.program import (
    BLOCK,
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
from glasswood.backends.native.walk import weighted_sum
from glasswood.jit.control import Variable, as_long_as, span
from glasswood.jit.maths import where
from glasswood.jit.values import BIT, F32, I8, I16, I64, constant

_WORDS = BLOCK // 64
_LOW_BITS = 5  # of a code are found without loops, which is all that most boosted trees have


class Sweep:
    def __init__(
        self, program: Program, trees: Trees, terms: Scratch, codes: Scratch, slots: np.ndarray
    ) -> None:
        """`slots` says, for each tree, where its line starts among `codes`."""
        self._program, self._codes = program, codes
        sums, thresholds, own = trees.tests
        self._outcomes = program.scratch(8 * _WORDS * len(thresholds))
        table, products = (
            records(sums.starts[:-1], sums.starts[1:], thresholds),
            records(LINE * sums.terms, sums.weights),
        )
        n_empty, n_short = np.searchsorted(sums.sizes, [1, 2]).tolist()
        if n_short > n_empty:
            program.add(
                _test_terms, table, n_empty, n_short, products, terms, self._outcomes, tile=program.tile
            )
        for first, end in ((0, n_empty), (n_short, len(table))):
            if end > first:
                program.add(_test_sums, table, first, end, products, terms, self._outcomes, tile=program.tile)
        self._splits = records(_WORDS * own, _WORDS * trees.codes[trees.splits])
        n_bits = np.ceil(np.log2(trees.n_splits + 1)).astype(int).clip(_LOW_BITS)
        self._trees = records(trees.first_split[:-1], trees.n_splits, n_bits, slots)
        self._reach = program.scratch(8 * _WORDS * 2 ** int(n_bits.max()))

    def add(self, chunk: slice) -> None:
        trees = self._trees[chunk]
        self._program.add(_sweep, trees, len(trees), self._splits, self._outcomes, self._reach, self._codes)


def _test_terms(
    block: Block,
    tests: Ints,
    first: Int,
    end: Int,
    products: Ints,
    terms: Lines,
    outcomes: Words,
    *,
    tile: int,
) -> None:
    """Tests of one term, which come in runs that read the same line."""
    width = max(block.lanes, 8)
    bits = ir.IntType(width)
    for test in span(first, end):
        product, threshold = products + 2 * tests[3 * test], tests.of(F32)[3 * test + 2]
        line, weight, own = terms + product[0], product.of(F32)[1], (outcomes + test * _WORDS).of(I8)
        for at in block.places(tile):
            cells, found = line + at, (own + (at >> 3)).of(bits)
            for part in range(tile // width):
                found[part] = (cells.load(part * width, width) * weight > threshold).bits_as(bits)


def _test_sums(
    block: Block,
    tests: Ints,
    first: Int,
    end: Int,
    products: Ints,
    terms: Lines,
    outcomes: Words,
    *,
    tile: int,
) -> None:
    """Tile by tile, so that the terms stay in the nearest cache."""
    bits = ir.IntType(tile)
    for at in block.places(tile):
        for test in span(first, end):
            record, own = tests + 3 * test, (outcomes + test * _WORDS).of(I8) + (at >> 3)
            is_over = weighted_sum(products, record[0], record[1], terms + at, tile) > record.of(F32)[2]
            own.of(bits)[0] = is_over.bits_as(bits)


def _sweep(
    block: Block, trees: Ints, n_trees: Int, splits: Ints, outcomes: Words, reach: Words, codes: Codes
) -> None:
    """`reach` holds, for each code, the bits of the rows that have it so far."""
    width, half = 2 * block.lanes, Variable(0)
    for tree in span(0, n_trees):
        own, n_splits, n_bits = splits + 2 * trees[4 * tree], trees[4 * tree + 1], trees[4 * tree + 2]
        reach[0] = constant(-1, I64, _WORDS)
        for split in span(0, n_splits):
            before = reach + own[2 * split + 1]
            rows = before.load(0, _WORDS)
            reach[(split + 1) * _WORDS] = right = rows & outcomes.load(own[2 * split], _WORDS)
            before[0] = rows ^ right
        half.value = constant(_WORDS) << n_bits >> 1
        for unused in span((n_splits + 1) * _WORDS, 2 * half.value, _WORDS):
            reach[unused] = constant(0, I64, _WORDS)
        # Each upper half is folded onto the lower, and leaves in its first place the rows that have its bit.
        for _ in as_long_as(lambda: half.value >= _WORDS << _LOW_BITS):
            upper, plane = reach + half.value, Variable(constant(0, I64, _WORDS))
            for place in span(0, half.value, _WORDS):
                rows = upper.load(place, _WORDS)
                plane.value |= rows
                reach[place] = reach.load(place, _WORDS) | rows
            upper[0] = plane.value
            half.value >>= 1
        held = [reach.load(code * _WORDS, _WORDS) for code in range(2**_LOW_BITS)]
        for low_bit in range(_LOW_BITS):
            reach[_WORDS << low_bit] = reduce(or_, held[1::2])
            held = list(map(or_, held[::2], held[1::2]))
        line = codes + trees[4 * tree + 3]
        for at in block.places(width):
            code = Variable(constant(0, I16, width))
            for bit in chain(range(_LOW_BITS), span(_LOW_BITS, n_bits)):
                value = constant(1) << bit
                has_it = ((reach + value * _WORDS).of(I8) + (at >> 3)).of(ir.IntType(width)).load(0, None)
                code.value = where(has_it.bits_as(BIT, width), code.value | value, code.value)
            line[at] = code.value
