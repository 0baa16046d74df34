"""Whole columns at once: cells in a common form go through Arrow's kernels, and the rest to the decoder."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from glasswood.columns.amounts import split_amount
from glasswood.columns.arrow_types import is_moment, is_number, is_text, plain_cells, plain_column
from glasswood.columns.cells import LONGEST_NUMBER, CellStyle, from_arrow, number_pattern, thousands_marks
from glasswood.columns.decoders import CategoryDecoder, DateDecoder, Decoder, NumberDecoder, TimeDecoder
from glasswood.columns.kernels import can_compile
from glasswood.columns.kernels.strings import NameReader, Reader, number_reader
from glasswood.columns.notation import TWO_WAYS, Notation

_ISO_DATE = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?)?$"
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_MOST_FORMS = 8
"""Ways of writing the sign and the unit that one column's kernels try."""
_PROBE = 64
"""Cells tried first: a cast that fails words an error for every bad cell, which is slow."""
_FEW_CELLS = 16
_NUMBERS = frozenset(kind.id for kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32()))
_TEXTS = frozenset({pa.string().id, pa.large_string().id})
_DICTIONARY = pa.dictionary(pa.int8(), pa.string()).id
_NAME_READERS: WeakKeyDictionary[Decoder, Reader] = WeakKeyDictionary()


def as_arrow(cells: Any) -> pa.Array:
    """One Arrow array of a type that the kernels take."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "mM":
            cells = cells.astype(f"{cells.dtype.kind}8[us]")
        cells = pa.array(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    if not isinstance(cells, pa.ChunkedArray):
        return plain_cells(cells)
    cells = plain_column(cells)
    if is_text(cells.type) and cells.num_chunks > 1:
        cells = cells.cast(pa.large_string())
    if pa.types.is_dictionary(cells.type) and cells.num_chunks > 1:
        try:
            return cells.combine_chunks()
        except pa.ArrowInvalid:  # the dictionaries hold a null, or together outgrow the type of the indices
            return as_arrow(pa.chunked_array([chunk.dictionary_decode() for chunk in cells.chunks]))
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def python_cells(cells: pa.Array | pa.ChunkedArray) -> list[object]:
    try:
        return cells.to_pylist()
    except (OverflowError, ValueError, KeyError):
        return list(map(from_arrow, cells))


def distinct(cells: pa.Array) -> tuple[list[object], NDArray[np.intp]]:
    """The different values, None among them, and each cell's place in that list."""
    if pa.types.is_dictionary(cells.type):
        dictionary, indices = as_arrow(cells.dictionary), _indices(cells)
        if len(dictionary) > len(cells):  # a slice has the whole column's, which may be of long texts
            used, indices = np.unique(indices, return_inverse=True)
            dictionary = dictionary.take(used[used < len(dictionary)])
        values, places = distinct(dictionary)
        return [*values, None], np.append(places, len(values))[indices]
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return python_cells(cells), np.arange(len(cells))
    encoded = cells.dictionary_encode(null_encoding="encode")
    found = encoded.dictionary
    if pa.types.is_float32(found.type):
        found = found.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return python_cells(found), encoded.indices.to_numpy()


def decode_column(values: NDArray[np.float64], decoder: Decoder, cells: Any, style: CellStyle) -> None:
    """Fills contiguous `values` as `decode_vector` would, by a shorter way for the commonest types."""
    if not isinstance(cells, np.ndarray):
        kind = cells.type.id
        if kind in _NUMBERS and isinstance(decoder, NumberDecoder):
            values[:] = decoder.without_markers(_whole(cells).to_numpy(zero_copy_only=False))
            return
        if kind in _TEXTS and (read := _quick_reader(decoder, style)) is not None:
            cells = _whole(cells)
            n_left = read(cells, values)
            if isinstance(decoder, NumberDecoder) and decoder.missing.numbers:
                # Infinity may be a marker, but here it stands for a cell that is left.
                np.copyto(values, decoder.without_markers(values), where=values != np.inf)
            if n_left:
                _decode_the_rest(values, decoder, cells, style)
            return
        if kind == _DICTIONARY:
            cells = _whole(cells)  # which may have to spell them out
        if cells.type.id == _DICTIONARY and cells.type.value_type.id in _TEXTS:
            names = cells.dictionary
            by_index = np.full(len(names) + 1, np.nan)
            decode_column(by_index[:-1], decoder, names, style)
            values[:] = by_index.take(_indices(cells))
            return
    values[:] = decode_vector(decoder, cells, style)


def _whole(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else as_arrow(cells)


def _quick_reader(decoder: Decoder, style: CellStyle) -> Reader | None:
    if not can_compile():
        return None
    if isinstance(decoder, NumberDecoder):
        trusted = decoder.notation(style).trusted
        return number_reader(trusted[0].decimal if trusted else None)
    if not isinstance(decoder, CategoryDecoder):
        return None
    if (reader := _NAME_READERS.get(decoder)) is None:
        reader = _NAME_READERS[decoder] = NameReader(decoder.exact)
    return reader


def _decode_the_rest(
    values: NDArray[np.float64], decoder: Decoder, cells: pa.Array, style: CellStyle
) -> None:
    left = (values == np.inf).nonzero()[0]
    if len(left) <= _FEW_CELLS:
        values[left] = decoder.decode_all([from_arrow(cells[row]) for row in left.tolist()], style)
    else:
        values[left] = decode_vector(decoder, cells if len(left) == len(cells) else cells.take(left), style)


def decode_vector(decoder: Decoder, cells: Any, style: CellStyle) -> NDArray[np.float64]:
    """What `decoder.decode` gives for each cell of an Arrow or NumPy array."""
    cells = as_arrow(cells)
    if pa.types.is_dictionary(cells.type):
        return np.append(decode_vector(decoder, cells.dictionary, style), np.nan)[_indices(cells)]
    values = None
    if isinstance(decoder, NumberDecoder):
        if is_number(cells.type):
            return decoder.without_markers(_floats(cells))
        if pa.types.is_decimal(cells.type):  # a direct cast can be off in the last digit
            return decoder.without_markers(_floats(cells.cast(pa.string())))
        if is_text(cells.type):
            values = decoder.without_markers(_text_numbers(cells, decoder, decoder.notation(style)))
    elif isinstance(decoder, TimeDecoder) and pa.types.is_time(cells.type):
        return _floats(cells.cast(pa.time64("us"), safe=False).view(pa.int64())) / 3600e6
    elif isinstance(decoder, DateDecoder):
        if is_moment(cells.type):
            return decoder.without_markers(_moments(cells, decoder.time_zone))
        if is_text(cells.type):
            values = _iso_dates(cells, decoder)
    if values is None:
        return _each_distinct(decoder, cells, style)
    odd = np.flatnonzero(~np.isfinite(values))
    if len(odd):
        values = values.copy()
        values[odd] = _each_distinct(decoder, cells.take(odd), style)
    return values


def _each_distinct(decoder: Decoder, cells: pa.Array, style: CellStyle) -> NDArray[np.float64]:
    values, places = distinct(cells)
    return decoder.decode_all(values, style)[places]


def _indices(cells: pa.DictionaryArray) -> NDArray[np.intp]:
    """With the place just past the dictionary for null."""
    if not (indices := cells.indices).null_count:
        return indices.to_numpy().astype(np.intp)
    return indices.cast(pa.int64()).fill_null(len(cells.dictionary)).to_numpy()


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def plain_floats(texts: pa.Array) -> NDArray[np.float64] | None:
    """The numbers, if every cell is one as programs write them: the usual case, and the quickest."""
    try:
        if len(texts) > _PROBE:
            texts[:_PROBE].cast(pa.float64())
        return _floats(texts)
    except pa.ArrowInvalid:
        return None


def _text_numbers(cells: pa.Array, decoder: NumberDecoder, notation: Notation) -> NDArray[np.float64]:
    """The numbers in text cells, and NaN where a closer look is needed."""
    values = np.full(len(cells), np.nan)
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > LONGEST_NUMBER:
        return values
    if decoder.unit is None:
        return _bare_numbers(cells, notation)
    # A column writes its sign and unit in few ways. Each is read once, from an example, and then cut off.
    cells = pc.ascii_trim_whitespace(cells).cast(pa.large_binary())
    left = np.flatnonzero(_mask(pc.match_substring_regex(cells, "[0-9]")))
    for _ in range(_MOST_FORMS):
        if not len(left):
            break
        some = cells.take(left)
        alike = np.zeros(len(left), bool)
        example = split_amount(some[len(left) // 2].as_py().decode())
        if example and decoder.takes(example.unit):
            before, after = example.before.encode(), example.after.encode()
            digits = pc.binary_slice(some, len(before), -len(after) or LONGEST_NUMBER)
            alike = _mask(pc.starts_with(some, before)) & _mask(pc.ends_with(some, after))
            alike &= _mask(pc.match_substring_regex(digits, "^[0-9](.*[0-9])?$"))
            numbers = _bare_numbers(digits.filter(alike).cast(pa.large_string()), notation)
            values[left[alike]] = example.sign * numbers
        alike[len(left) // 2] = True
        left = left[~alike]
    return values


def _mask(truths: pa.Array) -> NDArray[np.bool_]:
    return truths.fill_null(False).to_numpy(zero_copy_only=False, writable=True)


def _bare_numbers(cells: pa.Array, notation: Notation) -> NDArray[np.float64]:
    if not notation.others and len(notation.trusted) == 1:
        return _numbers_in_style(cells, notation.trusted[0])
    values, cells = np.full(len(cells), np.nan), pc.ascii_trim_whitespace(cells)
    left = np.arange(len(cells))
    for place, style in enumerate(notation.trusted + notation.others):
        if place == bool(notation.trusted):
            # Only the first style may decide what 1,234 means; the decoder settles the rest.
            left = left[~_mask(pc.match_substring_regex(cells.take(left), TWO_WAYS))]
        values[left] = _numbers_in_style(cells.take(left), style)
        left = left[np.isnan(values[left])]
        if not len(left):
            break
    return values


def _numbers_in_style(cells: pa.Array, style: CellStyle) -> NDArray[np.float64]:
    if style.decimal == "." and not style.thousands and (numbers := plain_floats(cells)) is not None:
        return numbers
    cells = pc.ascii_trim_whitespace(cells)
    cells = pc.if_else(
        pc.match_substring_regex(cells, number_pattern(style.decimal, style.thousands)), cells, None
    )
    for old, new in _replacements(style):
        cells = pc.replace_substring(cells, old, new)
    try:
        return _floats(cells)
    except pa.ArrowInvalid:  # a form that this Arrow does not take, such as a typeset minus
        return np.full(len(cells), np.nan)


def _replacements(style: CellStyle) -> Iterator[tuple[str, str]]:
    yield from ((mark, "") for mark in thousands_marks(style.thousands))
    if style.decimal != ".":
        yield style.decimal, "."


def _moments(cells: pa.Array, time_zone: str | None = None) -> NDArray[np.float64]:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.date64()).cast(pa.timestamp("ms"))
    elif cells.type.tz and time_zone:
        cells = pc.local_timestamp(cells.cast(pa.timestamp(cells.type.unit, time_zone)))
    ticks = cells.view(pa.int64())
    if cells.type.unit != "ns":
        return _floats(ticks) * _MICROSECONDS[cells.type.unit]
    whole = ticks.fill_null(0).to_numpy() // 1000
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole)


def _iso_dates(cells: pa.Array, decoder: DateDecoder) -> NDArray[np.float64] | None:
    usual = pc.and_not(
        pc.match_substring_regex(cells, _ISO_DATE),
        pc.is_in(cells, pa.array(decoder.missing.spellings, cells.type)),
    )
    try:
        return decoder.without_markers(_moments(pc.if_else(usual, cells, None).cast(pa.timestamp("us"))))
    except pa.ArrowInvalid:  # such as 30 February
        return None
