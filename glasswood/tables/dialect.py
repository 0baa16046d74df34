"""How a delimited file separates its fields, and the splitting of its text into rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from glasswood.columns.cells import folded
from glasswood.tables.batch import Reading
from glasswood.tables.header import Row, is_blank, is_comment, row_with_names, usual_width
from glasswood.tables.options import LONGEST_ROW

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""In the order that settles a tie: commas and spaces also occur within cells."""

SAMPLE_ROWS = 200

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_ROW))


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool
    """Whether spaces after a separator belong to it."""
    quotes: bool = True
    """Whether quotes enclose cells."""

    def rows(self, text: str) -> Iterator[tuple[int, Row]]:
        """Each row, with the count of lines up to its end. A blank line is an empty row."""
        lines: Iterator[str] = io.StringIO(text, newline="")
        if self.separator == " ":
            lines = (line.strip(" \r\n") + "\n" for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded, quoting=quoting)
        return ((reader.line_num, row) for row in reader)

    def sample(self, text: str) -> list[Row]:
        return [row for _, row in islice(self.rows(text), SAMPLE_ROWS)]

    def row_pattern(self) -> bytes:
        """Matches one complete row.

        A quote opens a field only at its start. One that spans lines must close at the field's end:
        otherwise a stray quote would swallow the rows up to the next one.
        """
        mark = re.escape(self.separator)
        pad = " *+" if self.padded and self.separator != " " else ""
        rest = rf"[^{mark}\r\n]*+"
        on_one_line = r'"(?:[^"\r\n]++|"")*+"'
        over_lines = rf'"(?:[^"]++|"")*+"(?= *[{mark}\r\n])'
        field = rf'{pad}(?:(?!")|{on_one_line}|{over_lines}){rest}'
        # Not `(?:…)*+`: before Python 3.11.5, as on Debian 12, that keeps what a failed repeat had matched.
        return rf"{field}(?>(?:{mark}{field})*)(?:\r\n|\r|\n)".encode()


def find_dialect(text: str, reading: Reading, stated: str | None) -> Dialect:
    """`text` is the file's start; `stated` is a separator that the user or the file names."""
    if reading.options.quotes == "none":
        return replace(_likeliest(text.replace('"', "'"), reading, stated), quotes=False)
    return _likeliest(text, reading, stated)


def _likeliest(text: str, reading: Reading, stated: str | None) -> Dialect:
    if stated is not None:
        return _dialect(stated, text)
    wanted = {folded(name) for name in reading.expected_names}
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    if len(wanted) > 1 and wanted <= {folded(name.strip('"')) for name in first_line.split(",")}:
        return _dialect(",", text)

    best, best_merit = _dialect(",", text), (0, 0)
    for separator in SEPARATORS:
        dialect = _dialect(separator, text)
        rows = dialect.sample(text)
        hits, agreeing = row_with_names(rows, wanted)[0], _agreeing_rows(rows, separator)
        has_rival = separator == " " and best_merit[1] and hits <= best_merit[0]
        if has_rival and _holds_separator(rows, best.separator):
            continue
        # A single column is read with commas, and then a name in its header must count too.
        if (agreeing or hits > 1 or separator == ",") and (hits, agreeing) > best_merit:
            best, best_merit = dialect, (hits, agreeing)
    return best


def _dialect(separator: str, text: str) -> Dialect:
    start = re.sub(r'"[^"]*"', '""', text[:20_000])
    padded = start.count(separator + " ") > 0.6 * start.count(separator)
    return Dialect(separator, padded or separator == " ")


def _agreeing_rows(rows: list[Row], separator: str) -> int:
    """How many rows have the usual number of fields; 0 if too few do for this to be the separator."""
    width = usual_width(rows)
    widths = [len(row) for row in rows if not is_blank(row) and not is_comment(row)]
    if width < 2 or width not in widths:
        return 0
    start = widths.index(width)
    share = widths.count(width) / (len(widths) - start)
    if share < (0.9 if separator == " " else 0.5):
        return 0
    # A header may be a field short, if rows have names or end in a separator.
    return widths.count(width) + (start > 0 and widths[start - 1] > 1 and abs(widths[start - 1] - width) == 1)


def _holds_separator(rows: list[Row], separator: str) -> bool:
    """Whether many rows have `separator` in a cell other than as the mark in a number."""
    inside = re.compile(rf"(?<!\d){re.escape(separator)}|{re.escape(separator)}(?!\d)|[^,\d]\d+,\d+,")
    return sum(any(inside.search(cell) for cell in row) for row in rows) > len(rows) / 2
