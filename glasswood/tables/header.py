"""Where a table starts among the first rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from glasswood.columns.cells import Missing, folded
from glasswood.columns.frames import numbered_names
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, DateColumn, NumberColumn, TimeColumn
from glasswood.errors import quoted
from glasswood.tables.batch import Reading

Row = list[str]

ROW_NAME = "row_name"
"""What a first column is called that the header leaves unnamed."""

MOST_TITLE_ROWS = 100

_FIGURES = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d.,:/'’\sT+-]*(?:[eE][-+]?\d+)?[%Z)]?")
_COMMENT = re.compile(r"\s*(#+(\s|$)|//|%\s)")
_MISSING = Missing(DEFAULT_MISSING).folded


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    """The place of the first row of data among the given rows."""
    fields: int
    """How many a row usually has: more than there are names if rows end in a separator."""
    present: bool


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields. Titles come first, so a tie goes to the later rows."""
    widths = Counter(len(row) for row in reversed(rows) if not is_blank(row) and not is_comment(row))
    return widths.most_common(1)[0][0] if widths else max(map(len, rows), default=0)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def is_figure(cell: str) -> bool:
    """Whether it looks like a number, a date or a time."""
    return _FIGURES.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return folded(cell) in _MISSING


def is_comment(row: Row) -> bool:
    return bool(row) and _COMMENT.match(row[0]) is not None


def row_with_names(rows: Sequence[Row], wanted: Collection[str]) -> tuple[int, int]:
    """How many of the wanted (folded) names the best row holds, and its place."""
    width = usual_width(rows)
    best = (0, 0)
    for place, row in enumerate(rows[:MOST_TITLE_ROWS] if wanted else ()):
        hits = len({folded(cell.lstrip("# ")) for cell in row}.intersection(wanted))
        # One name alone may be a word in a title.
        if hits > best[0] and (hits > 1 or (abs(len(row) - width) <= 1 and not _is_sparse(row, width))):
            best = (hits, place)
            if hits == len(wanted):
                break
    return best


def find_header(rows: Sequence[Row], reading: Reading, *, quoted_starts: bool = False) -> Header:
    """`quoted_starts`: whether every row's first field was in quotes."""
    options = reading.options
    if all(map(is_blank, rows)):
        raise reading.error("is empty", "empty_table")
    start, present = _start(rows, reading)
    if options.keep_empty_rows and not present:
        # Answers are matched by place, so no row may pass for a title.
        start = next(place for place, row in enumerate(rows) if len(row) > 1 or not is_blank(row))
    if options.skip_lines is None and (titles := [row for row in rows[:start] if not is_blank(row)]):
        first = " ".join(filter(None, titles[0]))
        lines = "1 line" if len(titles) == 1 else f"{len(titles)} lines"
        reading.note(f"skipped {lines} above the table, from {quoted(first, 40)}", "skip_lines")

    body = [row for row in rows[start + present :] if not is_blank(row)]
    fields = usual_width(body) if body else len(rows[start])
    if present:
        names = _names(rows[start], body, fields, reading, quoted_starts)
    else:
        names = numbered_names(fields)
        if options.columns is None:
            reading.note(f"no header, so the columns are x1 to x{fields}", "header", "columns")
    if options.columns is not None:
        if (
            present
            and options.header is None
            and set(map(folded, names)) != set(map(folded, options.columns))
        ):
            reading.note(f"took {quoted(', '.join(names), 40)} for a header, and replaced it", "no_header")
        if len(options.columns) != len(names):
            given = f"{options.named('columns')} gives {len(options.columns)} names"
            raise reading.error(f"has {len(names)} columns, but {given}")
        names = list(options.columns)
    return Header(names, start + present, max(fields, len(names)), present)


def _start(rows: Sequence[Row], reading: Reading) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    options, width = reading.options, usual_width(rows)
    hits, named = row_with_names(rows, {folded(name) for name in reading.expected_names})
    filled = [place for place, row in enumerate(rows) if not is_blank(row)]
    if options.header is None and (verdict := _first_row_is_header(rows, filled[0], reading)) is not None:
        return filled[0], verdict
    if options.skip_lines is not None:
        start = filled[0]
        if options.header is not None:
            return start, options.header
        return start, (hits > 0 and named == start) or _Body(rows[start + 1 :], width).is_header(rows[start])
    if hits and options.header is not False:
        return named, True

    fitting = [place for place in filled if abs(len(rows[place]) - width) <= 1] or filled
    first_full = next((p for p in fitting if len(rows[p]) == width and not is_comment(rows[p])), fitting[0])
    if options.header is False:
        return first_full, False
    dense = [place for place in fitting if not _is_sparse(rows[place], width)] or fitting
    headers = []
    for place in dense[:10]:
        if _Body(rows[place + 1 :], width).is_header(rows[place]):
            headers.append(place)
        elif len(rows[place]) == width and not is_comment(rows[place]):
            break
    if not headers:
        plain = next((place for place in dense if not is_comment(rows[place])), dense[0])
        return (plain, True) if options.header else (first_full, False)

    def merit(place: int) -> tuple[bool, int]:
        """A comment, a row of group names and a row of units all have less than the header."""
        first, *others = (cell.strip() for cell in rows[place])  # the first may be blank, over row names
        return not is_comment(rows[place]), len(set(others) - {"", first})

    return max(headers, key=merit), True


def _first_row_is_header(rows: Sequence[Row], first: int, reading: Reading) -> bool | None:
    """For a table whose names come from elsewhere, and so may well have none. None if this cannot tell."""
    row = [cell.strip() for cell in rows[first]]
    names = reading.options.columns or numbered_names(len(row))
    model = {folded(column.name): column for column in reading.expected if not isinstance(column, str)}
    columns = [model.get(folded(name)) for name in names]
    if len(names) != len(row) or not (reading.options.columns or any(columns)) or is_comment(row):
        return None
    wanted = {*map(folded, names), *map(folded, reading.expected_names)}
    if any(folded(cell) in wanted for cell in row):
        return True
    if row_with_names(rows, wanted)[0] > 1 or _counts_up(
        [cell for cell in row if cell.isdecimal()], len(row)
    ):
        return None
    # A header has a word for every column, which is none of its values.
    has_word_for_figure = False
    for cell, column in zip(row, columns, strict=True):
        holds_figures = isinstance(column, NumberColumn | DateColumn | TimeColumn)
        is_category = isinstance(column, CategoryColumn) and cell in column.categories + column.rare
        if is_category or (column and is_missing(cell)) or (holds_figures and re.match(r"\W*\d", cell)):
            return False
        has_word_for_figure |= holds_figures
    return has_word_for_figure or _Body(rows[first + 1 :], len(row)).votes(row) > 0


def _is_sparse(row: Row, width: int) -> bool:
    """As a title is, which a spreadsheet pads with separators."""
    filled = sum(bool(cell.strip()) for cell in row)
    return filled <= width / 2 and bool(width > 2 or not row or row[0].strip())


class _Body:
    """The rows under a possible header."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self._width = width
        self._columns = list(zip(*(row[:200] for row in rows if len(row) == width), strict=True))

    def is_header(self, row: Row) -> bool:
        cells = [cell.strip() for cell in row]
        if len(cells) == self._width - 1:
            cells.insert(0, "")
        if _counts_up([cell for cell in cells if cell.isdecimal()], self._width):
            return True
        if not self._columns:
            return not any(_FIGURES.fullmatch(cell) for cell in cells)
        return self.votes(cells) >= 0

    def votes(self, cells: Row) -> float:
        return sum(self._vote(cell, column) for cell, column in zip(cells, self._columns, strict=False))

    @staticmethod
    def _vote(cell: str, column: Sequence[str]) -> float:
        """Above 0 if `cell` is unlike the column under it."""
        below = [text for text in map(str.strip, column) if text.casefold() not in _MISSING]
        if cell.casefold() in _MISSING or not below:
            return 0
        if _FIGURES.fullmatch(cell):
            return -1 if cell in below or not cell.isdecimal() else -0.5  # a year or a number can be a name
        if sum(_FIGURES.fullmatch(text) is not None for text in below) >= 0.8 * len(below):
            return 2
        return -1 if cell in below else 1 if len(set(below)) <= len(below) / 4 else 0


def _counts_up(numbers: list[str], width: int) -> bool:
    """Whether a row is mostly 0, 1, 2, …, which is how pandas names the columns of an array."""
    return len(numbers) >= max(3, width - 2) and numbers == [str(place) for place in range(len(numbers))]


def _names(header: Row, body: list[Row], fields: int, reading: Reading, quoted_starts: bool) -> list[str]:
    names = [name.strip() for name in header]
    if is_comment(header) and names[0] != "#":
        names[0] = names[0].lstrip("#%/ ")
    elif names[0] == "#" and len(names) == fields + 1:
        del names[0]

    def is_unused(place: int) -> bool:
        return not any(row[place].strip() for row in body if place < len(row) <= fields)

    row_names = reading.options.row_names
    if row_names is None:
        row_names = (
            fields == len(names) + 1 and not is_unused(fields - 1) and _has_row_names(body, quoted_starts)
        )
    if row_names and len(names) < fields:
        reading.note(f"rows start with a name, read as the column {ROW_NAME}", "no_row_names")
        names.insert(0, ROW_NAME)
    trailing = fields > len(names) and is_unused(fields - 1)
    while not names[-1] and len(names) > 1 and is_unused(len(names) - 1):
        names.pop()
        trailing = True
    if trailing:
        reading.note("rows end in a separator")
    return [name or (f"x{place + 1}" if place else ROW_NAME) for place, name in enumerate(names)]


def _has_row_names(body: list[Row], quoted_starts: bool) -> bool:
    """A stray separator also makes a row too long, so the first fields must look like R's."""
    firsts = [row[0].strip() for row in body]
    if len(set(firsts)) < len(firsts):
        return False
    if all(first.isdecimal() and len(first) < 20 for first in firsts):
        return quoted_starts or (len(firsts) >= 3 and all(int(a) < int(b) for a, b in pairwise(firsts)))
    return len(firsts) >= 3 and not any(_FIGURES.fullmatch(first) for first in firsts)
