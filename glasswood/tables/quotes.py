"""Quotes that break CSV's rule: those written with a backslash, and stray ones that would swallow rows."""

import io
import re
from functools import cache

from glasswood.errors import quoted
from glasswood.tables.batch import Reading
from glasswood.tables.dialect import Dialect
from glasswood.tables.header import is_figure, is_missing

_DOUBLED = rb'"(?:[^"]++|"")*+"'
_BACKSLASHED = rb'"(?:[^"\\]++|\\.)*+"'


@cache
def _row_pattern(separator: str, quoted_field: bytes) -> re.Pattern[bytes]:
    """A row whose every field is wholly in quotes or has none."""
    mark = re.escape(separator).encode()
    field = rb'(?: *+%b|[^"%b\r\n]*+)' % (quoted_field, mark)
    return re.compile(rb"(?s)%b(?>(?:%b%b)*)(?:\r\n|\r|\n)" % (field, mark, field))


def with_doubled_quotes(text: bytes, dialect: Dialect, reading: Reading) -> bytes:
    r"""`text`, which starts a row, with Spark's `\"` as `""` in each row that makes sense only that way."""
    # A search for one byte is thirty times as quick as one for two.
    if b"\\" not in text or b'\\"' not in text or reading.options.quotes:
        return text
    doubled, backslashed = (_row_pattern(dialect.separator, form) for form in (_DOUBLED, _BACKSLASHED))
    loose = re.compile(dialect.row_pattern())
    rows, place = [], 0
    while True:
        row = doubled.match(text, place)
        if not row and (row := backslashed.match(text, place)):
            reading.note('quotes within a cell are written with a backslash (\\")', "quotes")
            rows.append(re.sub(rb"(?s)" + _BACKSLASHED, _unescaped, row[0]))
        elif row := row or loose.match(text, place):
            rows.append(row[0])
        else:
            return b"".join(rows) + text[place:]
        place = row.end()


def _unescaped(field: re.Match[bytes]) -> bytes:
    return re.sub(rb'\\(["\\])', lambda escape: b'""' if escape[1] == b'"' else b"\\", field[0])


def refuse_swallowed_rows(
    block: str, first_line: int, dialect: Dialect, width: int, reading: Reading
) -> None:
    """Raise if the lines of a quoted cell look like rows of the table."""
    lines = io.StringIO(block, newline="").readlines()
    before = 0
    for after, _ in dialect.rows(block):
        if after - before > 1 and _are_rows(lines[before:after], dialect.separator, width):
            ways = " or ".join(reading.options.named("quotes", way) for way in ("none", "double"))
            raise reading.error(
                f"has a quote on line {first_line + before} that closes on line {first_line + after - 1}, "
                f"though each of those lines looks like a row ({quoted(lines[before].strip(), 40)}); "
                f"to read them as rows or as one cell, give {ways}"
            )
        before = after


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    rows = [line.rstrip("\r\n").split(separator) for line in lines if line.strip()]
    if width < 2 or len(rows) < 2 or any(len(row) != width for row in rows):
        return False
    if separator == "\t":  # prose holds commas, but hardly ever a tab
        return True
    if figures := [place for place, cell in enumerate(rows[0]) if is_figure(cell)]:
        return all(is_figure(row[place]) or is_missing(row[place]) for row in rows for place in figures)
    return separator != " " and not any(cell.startswith(" ") for row in rows for cell in row)
