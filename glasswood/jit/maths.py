"""Functions of a kernel's values, lane by lane."""

import math
from collections.abc import Sequence

from glasswood.jit.values import BUILDER, F32, I32, Operand, Pointer, Value, alike, call, constant

TABLE_SIZE = 32
"""How many numbers a `Table` holds."""

_LN2_HEAD, _LN2_TAIL = 0.693359375, math.log(2) - 0.693359375  # whole multiples of the head are exact
_ROUNDER = 1.5 * 2**23  # adding it leaves no fraction
_LEAST_LOG = -87.0  # below, a power of e is not a normal float32


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    options = [Value(option) for option in alike(chosen, otherwise)]
    if condition.lanes and not options[0].lanes:
        options = [option.spread(condition.lanes) for option in options]
    return Value(BUILDER.get().select(condition.emitted, *(option.emitted for option in options)))


def greater(one: Value, other: Operand) -> Value:
    return where(one > other, one, other)


def lesser(one: Value, other: Operand) -> Value:
    return where(one < other, one, other)


def multiply_add(one: Operand, other: Operand, added: Operand) -> Value:
    """Rounded once where the processor can."""
    operands = alike(one, other, added)
    lanes = Value(operands[0]).lanes
    return call(f"llvm.fmuladd.{f'v{lanes}' if lanes else ''}f32", operands[0].type, *operands)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = multiply_add(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = multiply_add(total, x, coefficient)
    return total


def exp(x: Value) -> Value:
    """For x up to 88. It gives 0 where the result would be subnormal."""
    twos = multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    rest = multiply_add(twos, -_LN2_TAIL, multiply_add(twos, -_LN2_HEAD, x))
    power = ((twos.to(I32) + 127) << 23).bits_as(F32, x.lanes)
    return where(x < _LEAST_LOG, 0, _polynomial(rest, [1 / math.factorial(n) for n in range(8)]) * power)


def log(x: Value) -> Value:
    """For normal, positive x: that is 2ᵏ·m with m near 1, and ln m = 2 artanh((m − 1) / (m + 1))."""
    bits = x.bits_as(I32, x.lanes)
    twos = (bits - 0x3F3504F3) >> 23  # the bits of √½
    near_one = (bits - (twos << 23)).bits_as(F32, x.lanes)
    ratio = (near_one - 1) / (near_one + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 11, 2)])
    return multiply_add(twos.to(F32), _LN2_HEAD, multiply_add(twos.to(F32), _LN2_TAIL, series))


def _shuffled(one: Value, other: Value, places: Value) -> Value:
    """`places` count through the lanes of one, then of the other."""
    return Value(BUILDER.get().shuffle_vector(one.emitted, other.emitted, places.emitted))


def transposed(square: Sequence[Value]) -> Sequence[Value]:
    """As many vectors as each has lanes. Interleaving the two halves, again and again, turns them."""
    size = len(square)
    half = size // 2
    zips = [
        constant([start + lane // 2 + lane % 2 * size for lane in range(size)], I32) for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [_shuffled(a, b, z) for a, b in pairs for z in zips]
    return square


def lane_sums(square: Sequence[Value]) -> Value:
    """As many vectors as each has lanes give one, whose lane n is the sum of vector n."""
    size, run = len(square), 1
    while len(square) > 1:
        # Two vectors become one, in which runs of the first's half sums and of the second's take turns.
        own, beside = (
            constant([(lane ^ swap) + size * bool(lane & run) for lane in range(size)], I32)
            for swap in (0, run)
        )
        pairs = zip(square[::2], square[1::2], strict=True)
        square = [_shuffled(a, b, own) + _shuffled(a, b, beside) for a, b in pairs]
        run *= 2
    return square[0]


class Table:
    """A few floats that vectors of int32 look up. With AVX2 or AVX-512 they are held in registers."""

    def __init__(self, numbers: Pointer, lanes: int) -> None:
        self._numbers, self._lanes = numbers, lanes
        self._held = [numbers.load(first, lanes) for first in range(0, TABLE_SIZE, lanes) if lanes >= 8]

    def __getitem__(self, places: Value) -> Value:
        held = [vector.emitted for vector in self._held]
        if not held:
            return self._numbers.gather(places)
        if self._lanes == 16:
            return call("llvm.x86.avx512.vpermi2var.ps.512", held[0].type, held[0], places.emitted, held[1])
        found = [call("llvm.x86.avx2.permps", vector.type, vector, places.emitted) for vector in held]
        is_odd, is_late = (places << 28) < 0, (places << 27) < 0
        return where(is_late, where(is_odd, found[3], found[2]), where(is_odd, found[1], found[0]))
