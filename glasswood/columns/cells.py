"""What one cell says, whatever its column: missing, a number, a truth value, or text."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, Literal
from uuid import UUID

import numpy as np

DateOrder = Literal["dmy", "mdy"]

LONGEST_NUMBER = 400
"""Characters. Longer text is never read as a number or a date."""

TRUTH = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}

_SPACES = " \u00a0\u202f\u2009"
_TYPESET = str.maketrans("‘’“”‐–—", "''\"\"---")
_APOSTROPHES = "'’"
_NATIVE = frozenset({str, int, bool, type(None), date, datetime})


@dataclass(frozen=True)
class CellStyle:
    """How a file writes numbers and dates as text."""

    decimal: str = "."
    thousands: str | None = None
    date_order: DateOrder | None = None
    """How to read `03/04/2025`. With None, such a date is read as in training, or refused."""
    basis: Literal["known", "assumed", "unknown"] = "known"
    """Marks that are `known`, from an option or the file's cells, override those of training.

    Otherwise training's come first. Then `1.234` is a fraction if `assumed`, and is refused if `unknown`.
    """
    by_cell: bool = False
    """Whether a number with other marks is read too, if it can be read only one way."""
    as_trained: frozenset[str] = frozenset()
    """The columns of amounts that keep their own marks, as `$1,200.50` may among decimal commas."""


PLAIN = CellStyle(basis="assumed")


def thousands_marks(mark: str | None) -> str:
    """The characters that count as `mark`: programs differ in which space or apostrophe they write."""
    if not mark:
        return ""
    return next((family for family in (_SPACES, _APOSTROPHES) if mark in family), mark)


@cache
def number_pattern(decimal: str, thousands: str | None) -> str:
    """A whole number in this style, in the syntax that Python and Arrow share."""
    whole = "[0-9]+"
    if thousands:
        mark = f"[{thousands_marks(thousands)}]"
        # Groups of two, before the last of three, are Indian: 12,34,567.
        indian = f"[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|{indian})"
    return f"^[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


@cache
def _number_reader(decimal: str, thousands: str | None) -> tuple[re.Pattern[str], dict[int, str | None]]:
    marks = dict.fromkeys(thousands_marks(thousands)) | {decimal: ".", "−": "-"}
    return re.compile(number_pattern(decimal, thousands)), str.maketrans(marks)


def plain_number(text: str, style: CellStyle = PLAIN) -> str | None:
    """Trimmed `text` as Python writes numbers, or None if it is not a number in this style."""
    pattern, marks = _number_reader(style.decimal, style.thousands)
    return text.translate(marks) if len(text) <= LONGEST_NUMBER and pattern.match(text) else None


def exact_number(text: str, style: CellStyle = PLAIN) -> Decimal | None:
    """The number that trimmed `text` spells, with every digit kept: long codes must stay distinct."""
    plain = plain_number(text, style)
    try:
        return None if plain is None else Decimal(plain)
    except InvalidOperation:  # an exponent of twenty digits
        return None


def folded(text: str) -> str:
    """Without letter case, outer spaces, or the difference between look-alike forms of a character."""
    return unicodedata.normalize("NFKC", text).rstrip("\0").strip().casefold()


def loose_category(text: str) -> str:
    """`folded`, and without a word processor's punctuation or a last full stop, as in UCI's `>50K.`"""
    plain = folded(text)
    return (plain if plain.isascii() else plain.translate(_TYPESET)).removesuffix(".") or text


def bytes_text(cell: bytes) -> str:
    """UTF-8 as its text, and any other bytes as hexadecimal digits."""
    try:
        return cell.decode()
    except UnicodeError:
        return cell.hex()


def native(cell: object) -> object:
    """A cell as a built-in Python value; None for any library's way of saying missing."""
    if type(cell) in _NATIVE:
        return cell
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    elif isinstance(cell, np.timedelta64):
        cell = cell.astype("timedelta64[us]").item()
    elif isinstance(cell, np.float32 | np.float16):
        cell = float(str(cell))
    elif isinstance(cell, np.longdouble):
        cell = float(cell)
    elif isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        return bytes_text(cell)
    if isinstance(cell, UUID):
        return str(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, Decimal):
        return None if cell.is_nan() else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


class _Unreadable:
    def __repr__(self) -> str:
        return "a time that is out of range or in an unknown zone"


def from_arrow(cell: Any) -> object:
    """An Arrow scalar's value. One that Python cannot hold is a bad cell in any column."""
    try:
        return cell.as_py()
    except (OverflowError, ValueError, KeyError):
        return _Unreadable()


def spelling(cell: object) -> str | None:
    """A native cell as a category's name, so that `3`, `3.0` and `"3"` meet; None for a list or the like."""
    if isinstance(cell, str):
        # Fixed-width fields are padded with NULs.
        return unicodedata.normalize("NFC", cell.rstrip("\0").strip())
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if type(cell) is int and cell.bit_length() < 64:
        return str(cell)
    if isinstance(cell, int | Decimal):
        number = Decimal(cell)
        if not number.is_finite() or abs(number.adjusted()) > LONGEST_NUMBER:
            return str(number)
        digits = f"{number:f}"  # a database pads with zeros to the column's scale
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(cell, datetime):
        return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
    return cell.isoformat() if isinstance(cell, date | time) else None


class Missing:
    """The markers of a missing value. An empty cell always is one."""

    def __init__(self, markers: Sequence[str]) -> None:
        trimmed = {"", *(marker.strip() for marker in markers)}
        if "NA" in trimmed:
            trimmed |= {"<NA>"}  # as pandas writes it
        if "null" in trimmed:
            trimmed.add("\\N")  # as databases dump it
        self.spellings = frozenset(form for text in trimmed for form in (text, text.lower(), text.upper()))
        """Missing in any column. Mixed case is left out, so that `Na` can be sodium."""
        self.folded = frozenset(map(folded, trimmed))
        """Missing unless the column has a category of that name."""
        numbers = [float(plain) for text in trimmed if (plain := plain_number(text) or _infinity(text))]
        with np.errstate(over="ignore"):
            singles = [
                single for single in np.array(numbers).astype(np.float32).tolist() if math.isfinite(single)
            ]
        self.numbers = frozenset(numbers + singles)
        """Markers such as -999 and inf, which a typed file holds as numbers, of either precision."""


def _infinity(text: str) -> str | None:
    return text if re.fullmatch("(?i)[-+]?inf(inity)?", text) else None
