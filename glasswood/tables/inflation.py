"""What an Arrow IPC body's compressed buffers would inflate to, found before Arrow inflates them."""

from functools import cache

import numpy as np

from glasswood.columns.kernels import can_compile
from glasswood.jit.control import Variable, span
from glasswood.jit.functions import Bytes, Int, Kernel
from glasswood.jit.maths import lesser
from glasswood.jit.values import BIT, I16, I32, Value, constant

_ZSTD_FRAME, _LZ4_FRAME = 0xFD2FB528, 0x184D2204
_LONGEST_BUFFER = 1 << 40
_LANES = 16
_STEP = 4 * _LANES


def inflated_size(body: bytes) -> int:
    """A compressed buffer has its inflated length in the eight bytes before its frame."""
    # Most bodies have no frame, which a kernel tells in a tenth of the time.
    if len(body) > _STEP + 3 and can_compile() and not _finder()(len(body), np.frombuffer(body, np.uint8)):
        return 0
    total = 0
    for shift in range(min(4, len(body) - 11)):  # a hostile body need not be aligned
        words = np.frombuffer(body, "<u4", (len(body) - shift) // 4, shift)
        is_frame = (words[2:] == _ZSTD_FRAME) | (words[2:] == _LZ4_FRAME)
        sizes = words[:-2][is_frame] + words[1:-1][is_frame] * 2.0**32
        total += int(sizes[sizes < _LONGEST_BUFFER].sum())
    return total


@cache
def _finder() -> Kernel:
    return Kernel(_has_frame)


def _has_frame(size: Int, body: Bytes) -> Value:
    found, last = Variable(constant(0, BIT, _LANES)), size - _STEP - 3
    for start in span(0, last + _STEP, _STEP):
        for shift in range(4):
            words = (body + lesser(start, last) + shift).of(I32).load(0, _LANES)
            found.value |= words.equals(_ZSTD_FRAME) | words.equals(_LZ4_FRAME)
    return found.value.bits_as(I16)
