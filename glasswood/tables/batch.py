"""What the readers of all formats share."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from glasswood.columns.cells import PLAIN, CellStyle
from glasswood.columns.kinds import CategoryColumn, Column, NumberColumn
from glasswood.columns.notation import reads_two_ways
from glasswood.errors import InputError
from glasswood.tables.options import LONGEST_ROW, MOST_COLUMNS, ReadOptions

BATCH_CELLS = 1 << 19
MOST_BATCH_ROWS = 1 << 15


@dataclass(frozen=True)
class Batch:
    """Some rows of a table. Pass `cells` and `style` to `Coder.code`."""

    cells: pa.Table
    faults: dict[int, str] = field(default_factory=dict)
    """By row: why it could not be split into its cells. Such a row keeps its place, but cannot be trusted."""
    style: CellStyle = PLAIN

    def __len__(self) -> int:
        return self.cells.num_rows

    def slice(self, start: int, size: int) -> "Batch":
        faults = {row - start: fault for row, fault in self.faults.items() if 0 <= row - start < size}
        return Batch(self.cells.slice(start, size), faults, self.style)

    def raise_first(self) -> None:
        if self.faults:
            row = min(self.faults)
            raise InputError(self.faults[row], [{"code": "malformed_row", "row": row}])


@dataclass
class Reading:
    """One file being read."""

    name: str
    """For messages."""
    options: ReadOptions
    expected: Sequence[Column | str]
    notes: list[str]
    most_bytes: int | None
    most_rows: int | None = None

    @property
    def expected_names(self) -> list[str]:
        return [column if isinstance(column, str) else column.name for column in self.expected]

    @property
    def known_words(self) -> set[str]:
        """The expected names, and the categories of those columns."""
        categories = (c.categories + c.rare for c in self.expected if isinstance(c, CategoryColumn))
        return set(self.expected_names).union(*categories)

    @cached_property
    def _points_part_thousands(self) -> bool:
        return any(isinstance(column, NumberColumn) and column.thousands == "." for column in self.expected)

    def number_text(self, plain: str) -> str:
        """A number that its file holds as a number, as text that will be read back as the same."""
        if self.options.stated_decimal == ",":
            return plain.replace(".", ",")
        if self._points_part_thousands and reads_two_ways(plain):
            return re.sub(r"\.\d+", r"\g<0>0", plain)
        return plain

    def note(self, text: str, *overrides: str) -> None:
        """Tell what was detected, and which options would say otherwise."""
        text += self.options.override(*overrides) if overrides else ""
        if text not in self.notes and len(self.notes) < 50:
            self.notes.append(text)

    def error(self, predicate: str, code: str = "unreadable_table") -> InputError:
        """An error whose sentence starts with the file's name."""
        return InputError(f"{self.name} {predicate}", [{"code": code}])

    def unknown_format(self) -> InputError:
        return self.error("is not a table in a known format: CSV, Parquet, Arrow, JSON or xlsx")

    def row_too_long(self, line: int) -> InputError:
        return self.error(
            f"has a row of more than the limit of {LONGEST_ROW >> 20} MB, on line {line}", "too_large"
        )

    def check_width(self, columns: int) -> None:
        if columns > MOST_COLUMNS:
            raise self.error(f"has more than the limit of {MOST_COLUMNS:,} columns", "too_large")

    def check_rows(self, rows: int) -> None:
        if self.most_rows is not None and rows > self.most_rows:
            raise self.error(f"has more than the limit of {self.most_rows:,} rows", "too_many_rows")

    def check_size(self, inflated: int) -> None:
        if self.most_bytes is not None and inflated > self.most_bytes:
            raise self.error(f"inflates to more than the limit of {self.most_bytes:,} bytes", "too_large")


@dataclass(frozen=True)
class Content:
    """An opened file."""

    names: list[str]
    read: Callable[[Collection[str] | None], Iterator[Batch]]
    """Called once, with the names of the columns that are needed if not all are. It may give more."""
    has_header: bool = True
    separator: str | None = None
    """That of a delimited file, the only kind whose numbers may be written in a local style unannounced."""
    rows: int | None = None
    schema: pa.Schema | None = None
    """If its columns have types of their own. Otherwise every cell is text."""
    omits_missing: bool = False
    """Whether a column is left out where all its cells are missing, as in JSON."""
    made_by_hand: bool = False
    """Whether it may hold empty rows or end in totals."""


def batch_rows(width: int) -> int:
    return max(1, min(MOST_BATCH_ROWS, BATCH_CELLS // max(1, width)))


def text_table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    """From rows of text or None, each as long as `names`."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names=list(names))
