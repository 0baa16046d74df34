"""Small steps from lines to lines."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.native.program import LINE, Block, Floats, Int, Lines, Program, Scratch
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import multiply_add
from glasswood.jit.values import F32, constant


def fill(program: Program, lines: Scratch, numbers: Sequence[float] | np.ndarray) -> None:
    """A number for each line."""
    program.add(_fill, lines, numbers, len(numbers))


def _fill(block: Block, lines: Lines, numbers: Floats, count: Int) -> None:
    for line in span(0, count):
        number = numbers[line].spread(block.lanes)
        for at in block.places():
            lines[line * LINE + at] = number


def multiply(program: Program, targets: Scratch, sources: Scratch, matrix: np.ndarray) -> None:
    """Sets each target line to the source lines times its column of `matrix`, [sources, targets]."""
    program.add(_products, targets, sources, matrix.T, *matrix.T.shape, tile=program.tile)


def _products(
    block: Block, targets: Lines, sources: Lines, matrix: Floats, n_targets: Int, n_sources: Int, *, tile: int
) -> None:
    for at in block.places(tile):
        for target in span(0, n_targets):
            total, factors = Variable(constant(0, F32, tile)), matrix + target * n_sources
            for source in span(0, n_sources):
                total.value = multiply_add(
                    sources.load(source * LINE + at, tile), factors[source], total.value
                )
            targets[target * LINE + at] = total.value
