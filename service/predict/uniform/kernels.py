"""Compiled loops over the text of JSON rows that are all laid out alike.

The text must end in `PADDING`: the loops read whole words, and stop at a NUL. A cell's span is the places of
its first byte and of the one after its last, with its quotes if it has any.
"""

import math
from functools import partial

from glasswood.columns.kernels.hashing import WORD, HashTable, first_bytes, hash_bytes
from glasswood.jit.control import Variable, as_long_as, span, when
from glasswood.jit.functions import Bytes, Doubles, Int, Ints, Longs
from glasswood.jit.maths import where
from glasswood.jit.values import F64, I64, Pointer, Value, constant
from service.predict.text_loops import copy, find

MOST_DIGITS = 15
"""So many digits and their power of ten are exact in float64, so one division rounds as `float` does."""

_INFINITY_BITS = 0x7FF << 52
_QUOTE, _BACKSLASH = b'"\\'


def split_cells(
    most_rows: Int, text: Bytes, first: Int, gaps: Bytes, gap_ends: Longs, width: Int, spans: Ints
) -> Value:
    """Fills [rows, width, 2], and gives the count of whole rows.

    `first` is where the first cell begins. `gaps` has the text that follows each of a row's cells, and
    `gap_ends` begins with 0. It stops at the first place where the text is otherwise.
    """
    at, n_cells, column, goes_on = Variable(first), Variable(0), Variable(0), Variable(1)
    for _ in as_long_as(lambda: (goes_on.value > 0) & (n_cells.value < most_rows * width)):
        start, end = at.value, _cell_end(text, at.value)
        spans[2 * n_cells.value], spans[2 * n_cells.value + 1] = start, end
        gap, size = gaps + gap_ends[column.value], gap_ends[column.value + 1] - gap_ends[column.value]
        goes_on.value = (end > start).to(I64)
        n_cells.value += goes_on.value
        done = Variable(0)
        for _ in as_long_as(lambda: (goes_on.value > 0) & (done.value < size)):  # noqa: B023
            difference = _word(text, end + done.value) ^ _word(gap, done.value)
            goes_on.value = first_bytes(difference, size - done.value).equals(0).to(I64)
            done.value += WORD
        at.value, column.value = end + size, where(column.value + 1 < width, column.value + 1, 0)
    return n_cells.value // width


def _cell_end(text: Pointer, start: Value) -> Value:
    """Of a string, or of a run of bytes that give JSON no structure. Else `start`."""
    end, is_string = Variable(start), text[start].equals(_QUOTE)
    with when(is_string):
        end.value = find(text, start + 1, b'"\\')
        for _ in as_long_as(lambda: text[end.value].equals(_BACKSLASH)):
            end.value = find(text, end.value + 2, b'"\\')
        end.value = where(text[end.value].equals(_QUOTE), end.value + 1, start)
    with when(is_string.equals(0)):
        end.value = find(text, start, b' ",[]{}')
    return end.value


def _word(text: Pointer, at: Value) -> Value:
    return (text + at).of(I64)[0]


def read_cells(
    known: Longs,
    is_number: Longs,
    n_columns: Int,
    powers: Doubles,
    n_rows: Int,
    text: Bytes,
    spans: Ints,
    width: Int,
    places: Longs,
    values: Doubles,
    n_left: Longs,
) -> None:
    """Fills [rows, columns] from the cells at `places`, where -1 is an absent column.

    It reads short numbers, and the cells whose hashes are in `known`. Any other gets infinity, and is
    counted in its column's `n_left`.
    """
    table = HashTable(known)
    for row in span(0, n_rows):
        for column in span(0, n_columns):
            value = Variable(constant(math.nan, F64))
            with when(places[column] >= 0):
                own = spans + 2 * (row * width + places[column])
                value.value = constant(math.inf, F64)
                with when(is_number[column] > 0):
                    _read_number(value, text, own[0], own[1], powers)
                with when(value.value.equals(math.inf)):
                    key = _hash(column, text, own[0], own[1])
                    value.value = table.get(key, _INFINITY_BITS).bits_as(F64)
                    n_left[column] = n_left[column] + value.value.equals(math.inf)
            values[row * n_columns + column] = value.value


def _read_number(value: Variable, text: Pointer, start: Value, end: Value, powers: Pointer) -> None:
    """Only as JSON allows: with a digit on each side of the point, and no needless 0 in front."""
    is_negative = text[start].equals(ord("-"))
    first, digits = start + is_negative, Variable(0)
    point = _read_digits(digits, text, first)
    after = Variable(point)
    with when(text[point].equals(ord("."))):
        after.value = _read_digits(digits, text, point + 1)
    n_whole, n_decimals = point - first, where(after.value > point, after.value - point - 1, 0)
    is_valid = (n_whole.equals(1) | ((n_whole > 1) & text[first].differs(ord("0")))) & end.differs(point + 1)
    with when(is_valid & after.value.equals(end) & (n_whole + n_decimals <= MOST_DIGITS)):
        value.value = where(is_negative, 0 - digits.value, digits.value).to(F64) / powers[n_decimals]


def _read_digits(number: Variable, text: Pointer, start: Value) -> Value:
    """Appends them to `number`, and gives the place after them."""
    at = Variable(start)
    for _ in as_long_as(lambda: (text[at.value] - ord("0")) & 255 < 10):
        number.value = 10 * number.value + text[at.value] - ord("0")
        at.value += 1
    return at.value


def _hash(column: Value, text: Pointer, start: Value, end: Value) -> Value:
    return hash_bytes(partial(_word, text), start, end, column)


def hash_cells(n_cells: Int, text: Bytes, ends: Longs, columns: Longs, hashes: Longs) -> None:
    """The keys of `known`, for cells that follow each other with no gap. `ends` begins with 0."""
    for cell in span(0, n_cells):
        hashes[cell] = _hash(columns[cell], text, ends[cell], ends[cell + 1])


def list_cells(n_cells: Int, text: Bytes, spans: Ints, out: Bytes) -> None:
    """Copies each with a comma after it."""
    size = Variable(0)
    for cell in span(0, n_cells):
        size.value += copy(text, spans[2 * cell], spans[2 * cell + 1], out + size.value) + 1
        out[size.value - 1] = ord(",")
