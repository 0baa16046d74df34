"""Arrow tables as lines of CSV or JSON, built a column at a time."""

import json
from collections.abc import Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from glasswood.columns.vectors import as_arrow, is_number, python_cells

_FORMULA = r"^(\s*[=+\-@＝＋－＠]\s*\S|[\t\r])"
_SIGNED_NUMBER = "^ *[-+]([0-9][0-9.,'’ \u00a0\u202f]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *$"


def csv_lines(table: pa.Table, separator: str, *, verbatim: bool) -> tuple[pa.Buffer, int]:
    """The rows, and how many cells were escaped because a spreadsheet would run them."""
    fields, escaped = [], 0
    for column in map(as_arrow, table.itercolumns()):
        text = _as_text(column)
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
    for name, column in zip(table.column_names, map(as_arrow, table.itercolumns()), strict=True):
        text = _as_text(column)
        if pa.types.is_floating(column.type):
            text = pc.if_else(pc.is_finite(column), text, None)
        elif not (_is_bare(column.type) or pa.types.is_nested(column.type)):
            text = _json_strings(text)
        opening = "," if pieces else before + "{"
        pieces += [f"{opening}{json.dumps(name, ensure_ascii=False)}:", text.fill_null("null")]
    return _lines(pc.binary_join_element_wise(*pieces, ""), "}" + after)


def _is_bare(kind: pa.DataType) -> bool:
    """Whether its text needs no quotes, in CSV or in JSON."""
    return is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_float64(column.type):  # a label or a kept cell of 1.0 must not come back as an integer
        return pc.replace_substring_regex(column.cast(pa.string()), "^(-?[0-9]+)$", r"\1.0")
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records, and bytes that are not text
        return pa.array(map(_nested_text, python_cells(column)), pa.string())


def _nested_text(cell: object) -> str | None:
    if cell is None:
        return None
    return cell.hex() if isinstance(cell, bytes) else orjson.dumps(cell, default=str).decode()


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
