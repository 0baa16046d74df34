"""Reads the common cells of an Arrow array of text: names that are spelled exactly, and short numbers.

Every other cell gets infinity, and is left to its decoder.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import accumulate

import numpy as np
import pyarrow as pa

from glasswood.columns.kernels.hashing import WORD, HashTable, hash_bytes, hash_table
from glasswood.jit.control import Variable, span, when
from glasswood.jit.functions import Bytes, Doubles, Int, Ints, Kernel, Longs, address
from glasswood.jit.maths import lesser, where
from glasswood.jit.values import F64, I64, Pointer, Value, constant

_MOST_DIGITS = 15
"""Both so many digits and their power of ten are exact in float64, so one division rounds as `float` does."""
_LONGEST_NUMBER = _MOST_DIGITS + 2
_INFINITY, _NAN = np.array([math.inf, math.nan]).view(np.int64).tolist()
_ZEROS = pa.py_buffer(bytes(WORD))
_LARGE = pa.large_string().id

Reader = Callable[[pa.Array, np.ndarray], int]
"""Fills contiguous float64 [cells], and returns how many cells it left."""


class NameReader:
    def __init__(self, codes: Mapping[str, float]) -> None:
        names = [name.encode(errors="surrogatepass") for name in codes]
        ends = np.fromiter(accumulate(map(len, names), initial=0), np.int64)
        buffers = None, pa.py_buffer(ends), pa.py_buffer(b"".join(names))
        cells = pa.Array.from_buffers(pa.large_string(), len(names), buffers)
        hashes, unused = np.empty((2, len(names)), np.int64)
        _run(Kernel(_find_names, hash_table([], [])), cells, address(hashes), address(unused))
        values = np.fromiter(codes.values(), np.float64).view(np.int64)
        self._kernel = Kernel(_find_names, hash_table(hashes, values))

    def __call__(self, cells: pa.Array, out: np.ndarray) -> int:
        start = address(out)
        return _run(self._kernel, cells, start, start)


@cache
def number_reader(decimal: str | None) -> Reader:
    """With no decimal mark, it reads whole numbers."""
    powers = [float(10**n) for n in range(_LONGEST_NUMBER + 1)]
    kernel = Kernel(_read_numbers, powers, ord(decimal) if decimal else -1)
    return lambda cells, out: _run(kernel, cells, address(out))


def _run(kernel: Kernel, cells: pa.Array, *more: int) -> int:
    validity, ends, text = cells.buffers()
    if not len(cells):
        return 0
    if text is None or text.size < WORD:
        text = pa.py_buffer((text or _ZEROS).to_pybytes().ljust(WORD))
    nulls = validity.address if cells.null_count else 0
    is_large = cells.type.id == _LARGE
    return kernel.run(
        len(cells), cells.offset, ends.address, is_large, nulls, nulls, text.address, text.size, *more
    )


def _cells(
    n_rows: Value, first: Value, ends: Pointer, is_large: Value, has_nulls: Value, validity: Pointer
) -> Iterator[tuple[Value, Value, Value, Value]]:
    """A loop over the rows, with each one's first byte, its end, and whether it is null."""
    for row in span(0, n_rows):
        place = first + row
        start, end = Variable(0), Variable(0)
        with when(is_large.equals(0)):
            start.value, end.value = ends[place], ends[place + 1]
        with when(is_large.differs(0)):
            start.value, end.value = ends.of(I64)[place], ends.of(I64)[place + 1]
        is_valid = Variable(1)
        with when(has_nulls.differs(0)):
            is_valid.value = validity[place >> 3] >> (place & 7) & 1
        yield row, start.value, end.value, is_valid.value.equals(0)


def _find_names(
    table: Longs,
    n_rows: Int,
    first: Int,
    ends: Ints,
    is_large: Int,
    has_nulls: Int,
    validity: Bytes,
    text: Bytes,
    text_size: Int,
    hashes: Longs,
    out: Longs,
) -> Value:
    """It writes a cell's hash, and then the bits of its code, which may be to the same place."""
    codes, n_left = HashTable(table), Variable(0)

    def word_at(at: Value) -> Value:
        within = lesser(at, text_size - WORD)  # no byte past the buffer may be touched
        return (text + within).of(I64)[0].unsigned_shift(8 * (at - within))

    for row, start, end, is_null in _cells(n_rows, first, ends, is_large, has_nulls, validity):
        hashes[row] = key = hash_bytes(word_at, start, end)
        out[row] = code = where(is_null, _NAN, codes.get(key, _INFINITY))
        n_left.value += code.equals(_INFINITY)
    return n_left.value


def _read_numbers(
    powers: Doubles,
    mark: Int,
    n_rows: Int,
    first: Int,
    ends: Ints,
    is_large: Int,
    has_nulls: Int,
    validity: Bytes,
    text: Bytes,
    text_size: Int,
    out: Doubles,
) -> Value:
    n_left = Variable(0)
    for row, start, end, is_null in _cells(n_rows, first, ends, is_large, has_nulls, validity):
        length = where(is_null, 0, end - start)
        number = Variable(where(length > 0, constant(math.inf, F64), math.nan))
        with when((length > 0) & (length <= _LONGEST_NUMBER)):
            is_negative = text[start].equals(ord("-"))
            digits, n_digits, after_mark = Variable(0), Variable(0), Variable(-1)
            for at in span(start + is_negative, end):
                digit = text[at] - ord("0")
                is_digit = (digit >= 0) & (digit <= 9)
                digits.value = where(is_digit, 10 * digits.value + digit, digits.value)
                n_digits.value += is_digit
                after_mark.value = where(text[at].equals(mark), end - at - 1, after_mark.value)
            has_mark = after_mark.value >= 0
            is_plain = (start + is_negative + n_digits.value + has_mark).equals(end)
            with when(is_plain & (n_digits.value > 0) & (n_digits.value <= _MOST_DIGITS)):
                size = digits.value.to(F64) / powers[where(has_mark, after_mark.value, 0)]
                number.value = where(is_negative, -1 * size, size)
        out[row] = number.value
        n_left.value += number.value.equals(math.inf)
    return n_left.value
