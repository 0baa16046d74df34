"""What a user can say about a file instead of leaving it to detection, and the reader's limits."""

from dataclasses import dataclass

from glasswood.columns.cells import DateOrder
from glasswood.errors import InputError

MOST_COLUMNS = 20_000

LONGEST_ROW = 4 << 20
"""Bytes in one row of a text file, and so in one cell."""

LARGEST_WORKBOOK = 1 << 30
"""Inflated bytes. Unlike every other format, a workbook is read whole."""


@dataclass(frozen=True)
class ReadOptions:
    """None means: detect it."""

    separator: str | None = None
    encoding: str | None = None
    skip_lines: int | None = None
    """Lines above the header, or above the first row if there is no header."""
    header: bool | None = None
    columns: tuple[str, ...] | None = None
    """Names for the columns, in place of the header's."""
    row_names: bool | None = None
    """Whether rows start with a field that the header does not name, as R writes them."""
    totals_row: bool | None = None
    keep_empty_rows: bool = False
    """Whether a row of bare separators is a row whose every cell is missing. Blank lines never are."""
    decimal: str | None = None
    thousands: str | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(
                "--separator must be one ASCII character, or tab, space, comma, semicolon or bar"
            )
        if self.decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        if self.thousands not in (None, ",", ".", "'", " "):
            raise InputError("--thousands must be , . ' or space")
        if self.decimal and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands cannot be the same mark")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError("--date-order must be dmy or mdy")
        if (self.skip_lines or 0) < 0:
            raise InputError("--skip-lines cannot be negative")

    @property
    def stated_decimal(self) -> str:
        """The decimal mark, as far as the options tell."""
        return self.decimal or ("," if self.thousands == "." else ".")
