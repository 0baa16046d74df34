"""What the kernels over text share. Their texts must end in `PADDING`, since they go 16 bytes at a time."""

from glasswood.jit.control import Variable, as_long_as, span
from glasswood.jit.values import BIT, I16, I64, Pointer, Value, call, constant

_LANES = 16
PADDING = bytes(2 * _LANES)


def find(text: Pointer, start: Value, marks: bytes) -> Value:
    """The place of the next of these bytes, or of a control character."""
    at, step = Variable(start), Variable(_LANES)
    for _ in as_long_as(lambda: step.value.equals(_LANES)):
        block = text.load(at.value, _LANES)
        is_mark = (block & -32).equals(0)
        for mark in marks:
            is_mark |= block.equals(mark)
        bits = is_mark.bits_as(I16).emitted
        step.value = call("llvm.cttz.i16", I16, bits, constant(0, BIT).emitted).to(I64)
        at.value += step.value
    return at.value


def copy(text: Pointer, start: Value, end: Value, out: Pointer) -> Value:
    """Gives how many bytes that is. It overwrites a few more."""
    for at in span(start, end, _LANES):
        out[at - start] = text.load(at, _LANES)
    return end - start
