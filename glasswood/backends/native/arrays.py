"""Between the caller's arrays, which hold row after row, and lines."""

from collections.abc import Iterable

import numpy as np

from glasswood.backends.native.program import LINE, Block, Int, Ints, Lines, Program, Scratch, records
from glasswood.backends.runner import Outputs
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import lesser, where
from glasswood.jit.values import F32, I32, I64, constant

EXPLAINED, CODED, FIRST_OUTPUT = range(3)
"""The places of a call's numbers."""


class Arrays:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.layout: Outputs = {}
        """The outputs for no rows, in the order of their addresses in a call."""

    def read(self, wanted: Iterable[int], low: np.ndarray, high: np.ndarray) -> dict[int, Scratch]:
        """A line for each wanted feature. It also writes `unusual`, from each feature's usual range."""
        is_bounded = np.maximum(low, -high) > -np.finfo(np.float32).max
        features = np.union1d(list(wanted), np.flatnonzero(is_bounded)).astype(int)
        lines, unusual = self._program.lines(len(features)), self._program.lines(1)
        table = records(features, low[features], high[features])
        self._program.add(_read, len(low), table, len(table), lines, unusual)
        self.declare("unusual", np.float32)
        self.write("unusual", unusual)
        return {feature: lines.line(place) for place, feature in enumerate(features.tolist())}

    def declare(self, name: str, dtype: type, *shape: int) -> None:
        self.layout[name] = np.empty((0, *shape), dtype)

    def write(self, name: str, lines: Scratch, count: int = 1, first: int = 0) -> None:
        """These lines become each row's numbers from `first` on. Lines of whole numbers hold int32."""
        place, array = FIRST_OUTPUT + list(self.layout).index(name), self.layout[name]
        width = int(np.prod(array.shape[1:]))
        self._program.add(_write, place, width, first, lines, count, is_long=array.itemsize == 8)


def _read(block: Block, width: Int, features: Ints, count: Int, lines: Lines, unusual: Lines) -> None:
    coded, last = block.array(CODED, F32) + block.first * width, block.count - 1
    for at in block.places():
        starts = lesser(constant(list(range(block.lanes)), I32) + at, last) * width
        is_unusual = Variable(constant(0, F32, block.lanes))
        for place in span(0, count):
            feature, (low, high) = features[3 * place], (features.of(F32)[3 * place + k] for k in (1, 2))
            lines[place * LINE + at] = values = (coded + feature).gather(starts)
            is_unusual.value = where((values < low) | (values > high), 1, is_unusual.value)
        unusual[at] = is_unusual.value


def _write(
    block: Block, place: Int, width: Int, first: Int, lines: Lines, count: Int, *, is_long: bool
) -> None:
    array, n_rows = block.array(place, I64 if is_long else I32) + (block.first * width + first), block.count
    for line in span(0, count):
        source, target = lines.of(I32) + line * LINE, array + line
        for row in span(0, n_rows):
            target[row * width] = source[row]
