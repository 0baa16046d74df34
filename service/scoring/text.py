"""Arrow tables as lines of CSV or JSON, built a column at a time."""

import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from glasswood.columns.arrow_types import is_number, unwrapped
from glasswood.columns.cells import bytes_text
from glasswood.columns.vectors import python_cells
from glasswood.errors import InputError, quoted

_FORMULA = r"^(\s*[=+\-@＝＋－＠]\s*\S|[\t\r])"
_SIGNED_NUMBER = "^ *[-+]([0-9][0-9.,'’ \u00a0\u202f]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *$"


def csv_lines(table: pa.Table, separator: str, *, verbatim: bool) -> tuple[pa.Buffer, int]:
    """The rows, and how many cells were escaped because a spreadsheet would run them."""
    fields, escaped = [], 0
    for name, column in zip(table.column_names, map(_written, table.itercolumns()), strict=True):
        text = as_text(column, name)
        if not _is_bare(column.type) and text.null_count < len(text):
            if not verbatim:
                text, count = _defused(text)
                escaped += count
            # A spreadsheet may split at any of these, whichever the file uses.
            text = _wrap_where(text, pc.match_substring_regex(text, '[",;\t\r\n]'))
        fields.append(text.fill_null(""))
    return _lines(pc.binary_join_element_wise(*fields, separator), "\n"), escaped


def csv_header(names: Sequence[str], separator: str, *, verbatim: bool) -> tuple[pa.Buffer, int]:
    return csv_lines(pa.table([[name] for name in names], names=names), separator, verbatim=verbatim)


def json_lines(table: pa.Table, before: str, after: str) -> pa.Buffer:
    """An object for each row, between `before` and `after`."""
    pieces: list[str | pa.Array] = []
    for name, column in zip(table.column_names, map(_written, table.itercolumns()), strict=True):
        text = as_text(column, name)
        if pa.types.is_floating(column.type):
            text = pc.if_else(pc.is_finite(column), text, None)
        elif not (_is_bare(column.type) or pa.types.is_nested(column.type)):
            text = _json_strings(text)
        opening = "," if pieces else before + "{"
        pieces += [f"{opening}{json.dumps(name, ensure_ascii=False)}:", text.fill_null("null")]
    return _lines(pc.binary_join_element_wise(*pieces, ""), "}" + after)


def _written(cells: pa.ChunkedArray) -> pa.Array:
    """One array, with an extension type's cells as its users write them."""
    column = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    while isinstance(column, pa.ExtensionArray):
        column = unwrapped(column)
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _is_bare(kind: pa.DataType) -> bool:
    """Whether its text needs no quotes, in CSV or in JSON."""
    return is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)


def as_text(column: pa.Array, name: str) -> pa.Array:
    """Each cell's spelling, which depends on no other cell. Lists and records are JSON."""
    kind = column.type
    if pa.types.is_float64(kind):  # a label or a kept cell of 1.0 must not come back as an integer
        return pc.replace_substring_regex(column.cast(pa.string()), "^(-?[0-9]+)$", r"\1.0")
    if pa.types.is_duration(kind):  # as a bare number it would lose its unit
        digits = 3 * ["s", "ms", "us", "ns"].index(kind.unit)
        return _each(column.cast(pa.int64()), lambda count: _duration(Decimal(count).scaleb(-digits)))
    if pa.types.is_nested(kind):
        return _each(column, lambda cell: orjson.dumps(cell, default=_spelled).decode())
    if pa.types.is_decimal(kind):
        text = column.cast(pa.string())
        return _each(column, _spelled) if pc.match_substring(text, "E").true_count else text
    try:
        text = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # intervals, and bytes that are not text
        if not pa.types.is_timestamp(kind):
            return _each(column, _spelled)
        raise InputError(
            f"the kept column {quoted(name)} is {kind}, which cannot be written as text"
        ) from None
    if pa.types.is_temporal(kind) and pc.starts_with(text, "<value out of range").true_count:
        raise InputError(f"the kept column {quoted(name)} has a {kind} too far off to be written as text")
    return text


def _each(column: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if cell is None else spell(cell) for cell in python_cells(column)], pa.string())


def _spelled(cell: object) -> str:
    match cell:
        case bytes():
            return bytes_text(cell)
        case Decimal():
            return f"{cell:f}"
        case timedelta():
            return _duration(Decimal(cell // timedelta(microseconds=1)).scaleb(-6))
        case pa.MonthDayNano():
            return f"P{cell.months}M{cell.days}DT{Decimal(cell.nanoseconds).scaleb(-9).normalize():f}S"
    return str(cell)


def _duration(seconds: Decimal) -> str:
    """As ISO 8601 has it."""
    return f"{'-' * (seconds < 0)}PT{abs(seconds).normalize():f}S"


def _defused(text: pa.Array) -> tuple[pa.Array, int]:
    risky = pc.match_substring_regex(text, _FORMULA)
    if not risky.true_count:
        return text, 0
    risky = pc.and_not(risky, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text), risky.true_count


def _wrap_where(text: pa.Array, needed: pa.Array) -> pa.Array:
    if not needed.true_count:
        return text
    return pc.if_else(
        needed, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text
    )


def _json_strings(text: pa.Array) -> pa.Array:
    if pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
        cells = text.to_pylist()
        return pa.array(
            [None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells], pa.string()
        )
    return pc.binary_join_element_wise('"', text, '"', "")


def _lines(rows: pa.Array, end: str) -> pa.Buffer:
    """An array's texts lie end to end in one buffer, which is the file's content."""
    lines = pc.binary_join_element_wise(rows, end, "")
    if not len(lines):
        return pa.py_buffer(b"")
    _, offsets, content = lines.buffers()
    return content[: int(np.frombuffer(offsets, np.int32, len(lines) + 1)[-1])]
