"""Tables from 64-bit hashes to numbers, built with NumPy and read in kernels.

Equal hashes count as equal keys. A stray key meets one of a million by chance once in 10¹³ look-ups.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike

from glasswood.jit.control import Variable, as_long_as, span
from glasswood.jit.maths import lesser, where
from glasswood.jit.values import I64, Operand, Pointer, Value

WORD = 8
"""Bytes."""

_MIXER = 0x2545F4914F6CDD1D
_LAST = np.iinfo(np.int64).max


def hash_bytes(word_at: Callable[[Value], Value], start: Value, end: Value, salt: Value | int = 0) -> Value:
    """`word_at` gives the word that begins at a place. What it holds past `end` does not count."""
    key = Variable(_mixed(end - start + (salt + 1) * _MIXER))
    for at in span(start, end, WORD):
        key.value = _mixed(key.value ^ first_bytes(word_at(at), end - at))
    return key.value


def first_bytes(word: Value, count: Value) -> Value:
    return word << 8 * (WORD - lesser(count, WORD))


def _mixed(word: Value) -> Value:
    """Both halves of a product. In the lower alone, a word's last byte moves so few bits that the next word
    often cancels them.
    """
    product = word.to(ir.IntType(128)) * _MIXER
    return (product ^ (product >> 64)).to(I64)


def hash_table(hashes: ArrayLike, numbers: ArrayLike) -> np.ndarray:
    """int64 [slots, 2]: a header with the shift and the middle slot, then hashes beside their numbers.

    A hash's high bits name its slot, and it lies there or soon after. The slots are in order, and an empty
    one repeats the next that is not, so a search stops at the first hash that is not below its own.
    """
    hashes, firsts = np.unique(np.asarray(hashes, np.int64), return_index=True)
    bits = (2 * len(hashes) + 64).bit_length()
    shift, middle = 64 - bits, 1 << (bits - 1)
    ranks = np.arange(len(hashes))
    slots = np.maximum.accumulate((hashes >> shift) + middle - ranks) + ranks
    size = max(2 * middle, slots.max(initial=0) + 1) + 1
    entries = np.column_stack([np.append(hashes, _LAST), np.append(np.asarray(numbers, np.int64)[firsts], 0)])
    repeats = np.diff(slots, prepend=-1, append=size - 1)
    return np.vstack([[shift, middle + 1], np.repeat(entries, repeats, axis=0)])


class HashTable:
    """What `hash_table` made, in a kernel."""

    def __init__(self, table: Pointer) -> None:
        self._shift, self._middle = table[0], table + 2 * table[1]

    def get(self, key: Value, otherwise: Operand) -> Value:
        slots = self._middle
        slot = Variable(2 * (key >> self._shift))
        for _ in range(2):  # these steps need no branch, which would often be mispredicted
            slot.value += 2 * (slots[slot.value] < key).to(I64)
        for _ in as_long_as(lambda: slots[slot.value] < key):
            slot.value += 2
        return where(slots[slot.value].equals(key), slots[slot.value + 1], otherwise)
