"""The entries that a transition reads, and the heights that they point at."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.native.curves import EDGES, Curve
from glasswood.backends.native.lines import fill
from glasswood.backends.native.program import LINE, Block, Int, Ints, Lines, Program, Scratch, aligned
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import where
from glasswood.jit.values import F32, I32, constant

ORIGIN = Scratch(0)
"""Where the lines in a table of entries are counted from."""


class Entries:
    def __init__(self, program: Program, curves: Sequence[Curve], is_shared: bool) -> None:
        """If many transitions share them, it pays to drop first those of each row that add nothing."""
        self._curves = curves
        firsts = np.cumsum([1, *(len(curve.heights) for curve in curves)])
        table = [
            (first * EDGES, places.offset // 4, factors.offset // 4, curve.resting_place * EDGES)
            for first, curve in zip(firsts, curves, strict=False)
            for places, factors in curve.entries
        ]
        self.table = np.array(table, np.int32).reshape(-1, 4)
        """For each entry: its curve's first place, the lines of its places and factors, its resting place."""
        self.counts = program.lines(1)
        """A line of int32: how many of the first entries each row has."""
        if not is_shared:
            fill(program, self.counts, np.array([len(table)], np.int32).view(np.float32))  # as bits
        else:
            lines = program.lines(2 * len(table))
            program.add(_drop_resting, self.table, len(table), ORIGIN, lines, self.counts)
            starts = lines.offset // 4 + 2 * LINE * np.arange(len(table))
            self.table = np.column_stack([0 * starts, starts, starts + LINE, 0 * starts]).astype(np.int32)

    def heights(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """[strips, places, edges of a strip]. The first place has the scores of a row all at rest."""
        at_rest = bias + sum(weights[:, curve.terms] @ curve.at_rest for curve in self._curves)
        heights = np.vstack([at_rest, *(curve.heights @ weights[:, curve.terms].T for curve in self._curves)])
        padded = np.pad(heights.astype(np.float32), [(0, 0), (0, -len(bias) % EDGES)])
        return aligned(padded.reshape(len(heights), -1, EDGES).transpose(1, 0, 2))


def _drop_resting(
    block: Block, table: Ints, n_entries: Int, origin: Lines, lines: Lines, counts: Lines
) -> None:
    """Moves each row's other entries to the first lines. After them come factors of 0."""
    for line in span(0, 2 * n_entries):
        for at in block.places():
            lines[line * LINE + at] = constant(0, F32, block.lanes)
    for row in span(0, block.rows):
        count = Variable(0)
        for entry in span(0, 4 * n_entries, 4):
            place, factor = origin.of(I32)[table[entry + 1] + row], origin[table[entry + 2] + row]
            is_kept = place.differs(table[entry + 3]) & factor.differs(0)
            target = lines + (2 * LINE * count.value + row)
            target.of(I32)[0], target[LINE] = table[entry] + place, where(is_kept, factor, 0)
            count.value += is_kept
        counts.of(I32)[row] = count.value
