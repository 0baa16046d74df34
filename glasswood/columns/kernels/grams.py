"""A text model's scores, from the code points of its texts.

Words and n-grams are known by polynomial hashes, so a pair's hash follows from those of its words.
"""

import re
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from glasswood.columns.kernels.hashing import HashTable, hash_table
from glasswood.columns.tokens import GRAM_LENGTHS, LONGEST_WORD, MARKS
from glasswood.jit.control import Variable, as_long_as, span, when
from glasswood.jit.functions import Bytes, Doubles, Floats, Int, Ints, Kernel, Longs, address
from glasswood.jit.maths import lesser, where
from glasswood.jit.values import BIT, F64, I64, Pointer, Value, call, constant

_FACTOR = 0x5851F42D4C957F2D
_SPACE = ord(" ")
_IS_LETTER, _IS_MARK, _IS_SPACE = range(3)
_FIRST_OF_LETTERS = 0x3012
"""No mark or space has a code point from here on."""
_TEXTS_AT_ONCE = 512


class GramScorer:
    def __init__(self, grams: Sequence[str], weights: np.ndarray, intercept: np.ndarray) -> None:
        self._width = width = len(intercept)
        padded = np.vstack([weights, np.zeros(width)])
        by_gram = _classes(), hash_table(_hashes(grams), np.arange(len(grams))), len(grams), padded
        # The words that training saw often are summed over their n-grams once, as texts of one word.
        words = [
            gram[1:-1] for gram in grams if 2 < len(gram) <= LONGEST_WORD + 2 and gram[0] == gram[-1] == " "
        ]
        words = words or [""]
        self._kernel = Kernel(_score, *by_gram, hash_table([], []), padded[-1], padded[-1], width=width)
        by_word = hash_table(_hashes(words), np.arange(len(words))), self(words)[:, :-1]
        self._kernel = Kernel(_score, *by_gram, *by_word, intercept, width=width)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """float64 [texts, scores + 1], for texts that are already in normal form."""
        if len(texts) > _TEXTS_AT_ONCE:
            starts = range(0, len(texts), _TEXTS_AT_ONCE)
            return np.concatenate([self(texts[start : start + _TEXTS_AT_ONCE]) for start in starts])
        lengths, points = array("q", map(len, texts)), _code_points("  ".join([*texts, ""]))
        room = 3 * len(GRAM_LENGTHS) * (max(lengths, default=0) + 2)
        scratch, found = np.empty(2 * room, np.int64), np.empty((len(texts), self._width + 1))
        given = lengths.buffer_info()[0], address(points), address(scratch), address(found)
        self._kernel.run(len(texts), room, *given)
        return found


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def _hashes(texts: Sequence[str]) -> np.ndarray:
    """What `_extended` gives from 0 and each text's code points."""
    ends = np.fromiter(accumulate(map(len, texts), initial=0), np.int64)
    lengths, points = np.diff(ends), _code_points("".join(texts))
    powers = np.cumprod(np.full(lengths.max(initial=0), _FACTOR, np.int64))
    terms = (points + np.int64(1)) * powers[np.repeat(ends[1:], lengths) - np.arange(len(points)) - 1]
    return np.diff(np.append(0, np.cumsum(terms))[ends])


def _extended(key: Value, point: Value | int) -> Value:
    return (key + point + 1) * _FACTOR


@cache
def _classes() -> np.ndarray:
    classes = np.full(_FIRST_OF_LETTERS + 1, _IS_LETTER)
    characters = "".join(map(chr, range(_FIRST_OF_LETTERS)))
    for kind, pattern in (_IS_MARK, f"[{MARKS}]"), (_IS_SPACE, r"\s"):
        classes[list(map(ord, re.findall(pattern, characters)))] = kind
    return classes


class _Seen:
    """A set of at most `most` hashes, in at most three times as many words of `slots`."""

    def __init__(self, slots: Pointer, most: Value) -> None:
        self._slots = slots
        self._shift = call("llvm.ctlz.i64", I64, (most + (most >> 1)).emitted, BIT(0))
        self._last = constant(-1).unsigned_shift(self._shift)
        for slot in span(0, self._last + 1, 4):
            slots[slot] = constant(0, I64, 4)

    def is_new(self, key: Value) -> Value:
        """Adds it, too."""
        key |= 1
        slot, slots = Variable(key.unsigned_shift(self._shift)), self._slots
        for _ in as_long_as(lambda: slots[slot.value].differs(0) & slots[slot.value].differs(key)):
            slot.value = (slot.value + 1) & self._last
        is_new = slots[slot.value].equals(0)
        slots[slot.value] = key
        return is_new


def _score(
    classes: Bytes,
    gram_table: Longs,
    n_grams: Int,
    weights: Floats,
    word_table: Longs,
    word_scores: Doubles,
    intercept: Doubles,
    n_texts: Int,
    room: Int,
    lengths: Longs,
    points: Ints,
    scratch: Longs,
    found: Doubles,
    *,
    width: int,
) -> None:
    """Two spaces follow each text, so a word's end can be seen without a bound."""
    grams, words = _Grams(HashTable(gram_table), n_grams, weights, width), HashTable(word_table)

    def is_a(kind: int, place: Value) -> Value:
        return classes[lesser(points[place], _FIRST_OF_LETTERS)].equals(kind)

    at = Variable(0)
    for text in span(0, n_texts):
        end = at.value + lengths[text]
        seen = _Seen(scratch, 2 * lengths[text] + 2)
        total, n_words, n_known, before = Variable(grams.zeros), Variable(0), Variable(0), Variable(0)
        for _ in as_long_as(lambda: at.value < end):  # noqa: B023 (a kernel's loop is traced once)
            start = at.value
            at.value += 1
            with when(is_a(_IS_SPACE, start) ^ 1):
                key, power = Variable(_extended(constant(0), points[start])), Variable(_FACTOR)
                with when(is_a(_IS_LETTER, start)):
                    for _ in as_long_as(
                        lambda: (
                            is_a(_IS_LETTER, at.value)
                            | (points[at.value].equals(ord("'")) & is_a(_IS_LETTER, at.value + 1))
                        )
                    ):
                        key.value, power.value = _extended(key.value, points[at.value]), power.value * _FACTOR
                        at.value += 1
                pair = _extended(before.value, _SPACE) * power.value + key.value
                gram = grams.place(pair)
                with when((n_words.value > 0) & (gram < n_grams)), when(seen.is_new(pair)):
                    total.value += grams.weights(gram)
                before.value = key.value
                with when(seen.is_new(key.value)):
                    n_words.value += 1
                    word = words.get(key.value, -1)
                    with when(word >= 0):
                        total.value += word_scores.load(word * width, width)
                        n_known.value += 1
                    with when(word < 0):
                        scores, is_known = grams.of_word(points + start, at.value - start, scratch + room)
                        total.value += scores
                        n_known.value += is_known
        at.value = end + 2
        count, own = n_words.value.to(F64), found + text * (width + 1)
        # With no word these are 0 / 0, which is missing.
        own[0] = intercept.load(0, width) + total.value / _root(count)
        own[width] = n_known.value.to(F64) / count


def _root(number: Value) -> Value:
    return call("llvm.sqrt.f64", F64, number.emitted)


class _Grams:
    def __init__(self, table: HashTable, count: Value, weights: Pointer, width: int) -> None:
        self._table, self._count, self._weights, self._width = table, count, weights, width
        self.zeros = constant(0, F64, width)

    def place(self, key: Value) -> Value:
        """That of a last row of zeros, if it is unknown."""
        return self._table.get(key, self._count)

    def weights(self, place: Value) -> Value:
        return self._weights.load(place * self._width, self._width).to(F64)

    def of_word(self, word: Pointer, length: Value, scratch: Pointer) -> tuple[Value, Value]:
        """The sum over `grams_of` a word, and whether any of them is known."""
        padded, seen = length + 2, _Seen(scratch, len(GRAM_LENGTHS) * (length + 1))
        pieces, n_pieces, least = Variable(self.zeros), Variable(0), Variable(self._count)
        whole = Variable(0)

        def point(place: Value) -> Value:
            return where((place > 0) & (place <= length), word[where(place > 0, place - 1, 0)], _SPACE)

        for start in span(0, padded):
            whole.value = _extended(whole.value, point(start))
            key = Variable(_extended(constant(0), point(start)))
            for size in span(GRAM_LENGTHS[0], lesser(padded - start, GRAM_LENGTHS[-1]) + 1):
                key.value = _extended(key.value, point(start + size - 1))
                is_new = seen.is_new(key.value)
                gram = where(is_new & (size < padded), self.place(key.value), self._count)
                pieces.value += self.weights(gram)
                n_pieces.value += is_new
                least.value = lesser(least.value, gram)
        gram = where(length <= LONGEST_WORD, self.place(whole.value), self._count)
        scores = pieces.value / _root(n_pieces.value.to(F64)) + self.weights(gram)
        return scores, lesser(least.value, gram) < self._count
