"""What a user can say about a file instead of leaving it to detection, and the reader's limits."""

from dataclasses import dataclass
from typing import Literal

from glasswood.columns.cells import DateOrder
from glasswood.errors import InputError, quoted

MOST_COLUMNS = 20_000

LONGEST_ROW = 4 << 20
"""Bytes in one row of a text file, and so in one cell."""

LARGEST_WORKBOOK = 1 << 30
"""Inflated bytes. Unlike every other format, a workbook is read whole."""

_ALLOWED = {
    "separator": "one ASCII character, other than a quote or a line end",
    "decimal": ". or ,",
    "thousands": ", . ' or a space, and not the decimal mark",
    "date_order": "dmy or mdy",
    "quotes": "double or none",
    "skip_lines": "0 or more",
}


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
    quotes: Literal["double", "none"] | None = None
    """`double`: strictly CSV's, doubled within a cell. `none`: a quote is a character like any other."""

    def __post_init__(self) -> None:
        mark = self.separator
        faults = {
            "separator": mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'),
            "decimal": self.decimal not in (None, ".", ","),
            "thousands": self.thousands not in {None, ",", ".", "'", " "} - {self.decimal or ""},
            "date_order": self.date_order not in (None, "dmy", "mdy"),
            "quotes": self.quotes not in (None, "double", "none"),
            "skip_lines": (self.skip_lines or 0) < 0,
        }
        for option, is_wrong in faults.items():
            if is_wrong:
                raise self.error(option, f"must be {_ALLOWED[option]}, got {quoted(getattr(self, option))}")

    def named(self, option: str, value: str | None = None) -> str:
        """An option as its user writes it."""
        flag = "--" + option.replace("_", "-")
        return flag if value is None else f"{flag} {value if value.isalpha() else repr(value)}"

    def override(self, *options: str) -> str:
        """To end a note on what was detected: how to say otherwise."""
        return f" ({' or '.join(map(self.named, options))} overrides)"

    def error(self, option: str, complaint: str) -> InputError:
        return InputError(f"{self.named(option)} {complaint}", [{"code": "bad_option", "option": option}])

    @property
    def stated_decimal(self) -> str:
        """The decimal mark, as far as the options tell."""
        return self.decimal or ("," if self.thousands == "." else ".")


class QueryOptions(ReadOptions):
    """Options from a request's query string, whose sender has no command line."""

    def named(self, option: str, value: str | None = None) -> str:
        return f"the query parameter {option}" + ("" if value is None else f"={value}")

    def override(self, *options: str) -> str:
        return ""
