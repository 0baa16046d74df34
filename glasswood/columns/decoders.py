"""One cell of a given column to one float64: the definition that every faster route must agree with.

NaN means missing and infinity means a bad cell, so a column's result is a single array.
"""

from collections.abc import Hashable, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import islice, repeat
from math import inf, isinf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.amounts import split_amount, unit_key
from glasswood.columns.cells import (
    PLAIN,
    TRUTH,
    CellStyle,
    DateOrder,
    Missing,
    exact_number,
    folded,
    loose_category,
    native,
    spelling,
)
from glasswood.columns.dates import (
    hours,
    microseconds,
    needs_order,
    parse_date,
    parse_period,
    parse_time,
    zone_named,
)
from glasswood.columns.kinds import (
    RARE,
    UNSEEN,
    BooleanColumn,
    CategoryColumn,
    Column,
    NumberColumn,
    TextColumn,
    TimeColumn,
)
from glasswood.columns.notation import Notation, notation, reads_two_ways
from glasswood.errors import quoted

BAD = inf

_EXACT = 10**15
"""A float64 holds every whole number below this."""

_MOST_LOOSE = 20_000
"""Names of a column that match in another spelling too. Its categories are among them."""


class Decoder:
    """Reads the cells of one column."""

    def __init__(self, missing: Missing) -> None:
        self.missing = missing

    def decode(self, cell: object, style: CellStyle) -> float:
        raise NotImplementedError

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        """For a bad cell: the problem's code, and what was expected."""
        raise NotImplementedError

    def decode_all(self, cells: Sequence[Any], style: CellStyle) -> NDArray[np.float64]:
        return np.fromiter(map(self.decode, cells, repeat(style)), np.float64, len(cells))


class NumberDecoder(Decoder):
    def __init__(self, missing: Missing, column: NumberColumn | None = None) -> None:
        super().__init__(missing)
        self.unit: str | None = column.unit if column else None
        self._name = column.name if column else None
        self._trained = CellStyle(column.decimal, column.thousands) if column and column.decimal else None
        self._usual = notation(PLAIN, self._trained, by_cell=self.unit is not None)

    def notation(self, style: CellStyle) -> Notation:
        return (
            self._usual
            if style is PLAIN or self._name in style.as_trained
            else notation(style, self._trained, by_cell=self.unit is not None)
        )

    def decode(self, cell: object, style: CellStyle) -> float:
        if type(cell) is float or (type(cell) is int and -_EXACT < cell < _EXACT):
            return nan if cell in self.missing.numbers else float(cell)
        if type(cell) not in (str, float, int):
            cell = float(cell) if isinstance(cell, np.floating) else native(cell)
        if isinstance(cell, str):
            text = cell.rstrip("\0").strip()
            cell = self.notation(style).plain(text) or self._amount(text, style)
            if cell is None:
                return nan if self.is_missing(text) else BAD
        elif cell is None:
            return nan
        elif isinstance(cell, bool) or not isinstance(cell, int | float | Decimal):
            return BAD
        try:
            number = float(cell)
        except OverflowError:
            return BAD
        return nan if number in self.missing.numbers else number

    def _amount(self, text: str, style: CellStyle) -> float | None:
        amount = None if self.unit is None else split_amount(text)
        if amount is None or not self.takes(amount.unit):
            return None
        number = self.notation(style).plain(amount.digits)
        return None if number is None else amount.sign * float(number)

    def takes(self, unit: str) -> bool:
        return not unit or unit_key(unit) == unit_key(self.unit or "")

    def is_missing(self, text: str) -> bool:
        """Also for a unit with no number, as in `null bhp`."""
        bare = folded(text.replace(self.unit, "") if self.unit else text)
        return bare in self.missing.folded or bare == "nan" or folded(text) in self.missing.folded

    def without_markers(self, numbers: np.ndarray) -> np.ndarray:
        """`numbers`, with NaN for those that stand for a missing value."""
        if not self.missing.numbers:
            return numbers
        numbers = numbers.astype(np.float64, copy=False)
        return np.where(np.isin(numbers, list(self.missing.numbers)), nan, numbers)

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        if amount := split_amount(cell.strip()) if isinstance(cell, str) else None:
            if self.unit and not self.takes(amount.unit):
                return "wrong_unit", f"an amount in {quoted(self.unit)}, not in {quoted(amount.unit)}"
            is_read = self.unit is not None or not amount.unit
            if is_read and self.notation(style).others and reads_two_ways(amount.digits):
                return "ambiguous_number", "a number that reads only one way, or a stated decimal mark"
            if is_read and not amount.digits.isdecimal() and exact_number(amount.digits, style) is None:
                return "not_a_number", "a number, or stated decimal and thousands marks"
        try:
            infinite = isinf(float(cell))  # type: ignore[arg-type]
        except OverflowError:
            infinite = True
        except (TypeError, ValueError):
            infinite = False
        return "not_a_number", "a finite number" if infinite else "a number"


class CategoryDecoder(Decoder):
    """An exact spelling wins; then the same text in another case; then the same number or truth value."""

    def __init__(self, codes: dict[str, float], missing: Missing) -> None:
        super().__init__(missing)
        self.exact = dict.fromkeys(missing.spellings, nan) | codes
        """The codes of the cells that need no second look."""
        self._loose: dict[Hashable, float] = {}
        two_truths = len(codes) == 2 and sorted(TRUTH.get(name.casefold(), -1) for name in codes) == [0, 1]
        for name, code in islice(reversed(codes.items()), _MOST_LOOSE):
            keys: list[Hashable] = [loose_category(name), exact_number(name)]
            if two_truths:
                truth = TRUTH[name.casefold()]
                keys += [Decimal(truth), *(word for word, meaning in TRUTH.items() if meaning == truth)]
            for key in keys:
                if key is not None and self._loose.setdefault(key, code) != code:
                    self._loose[key] = UNSEEN  # it could be either of two categories

    def decode(self, cell: object, style: CellStyle) -> float:
        if type(cell) is str:
            if (code := self.exact.get(cell)) is not None:
                return code
        elif (cell := native(cell)) is None:
            return nan
        text = spelling(cell)
        if text is None:
            return BAD
        if (code := self.exact.get(text)) is not None:
            return code
        if (code := self._loose.get(loose_category(text))) is not None:
            return code
        number: int | Decimal | None
        if len(text) < 16 and text.isascii() and text.isdigit():  # a new id, which reads alike in any style
            number = int(text)
        elif text[:1].isalpha():
            number = None
        else:
            number = exact_number(notation(style).plain(text) or "" if isinstance(cell, str) else text)
        if folded(text) in self.missing.folded or (
            number is not None and float(number) in self.missing.numbers
        ):
            return nan
        return self._loose.get(number, UNSEEN)

    def decode_all(self, cells: Sequence[Any], style: CellStyle) -> NDArray[np.float64]:
        try:
            codes = np.fromiter(map(self.exact.get, cells, repeat(BAD)), np.float64, len(cells))
        except TypeError:  # a list or the like
            return super().decode_all(cells, style)
        others = (codes == BAD).nonzero()[0]
        if len(others):
            codes[others] = super().decode_all([cells[row] for row in others.tolist()], style)
        return codes

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        return "not_a_category", "text, a number or a truth value"


class TextDecoder(Decoder):
    """To the text's length."""

    def text(self, cell: object) -> str | None:
        """None for a missing cell, and for a bad one."""
        text = spelling(cell if type(cell) is str else native(cell))
        return None if text in self.missing.spellings else text

    def decode(self, cell: object, style: CellStyle) -> float:
        if (text := self.text(cell)) is not None:
            return len(text)
        return nan if (cell := native(cell)) is None or spelling(cell) is not None else BAD

    def lengths(self, cells: Sequence[object], texts: Sequence[str | None]) -> NDArray[np.float64]:
        """What `decode_all` gives, for cells whose `text` is at hand."""
        pairs = zip(cells, texts, strict=True)
        return np.array(
            [self.decode(cell, PLAIN) if text is None else len(text) for cell, text in pairs], float
        )

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        return "not_a_category", "text"


class DateDecoder(Decoder):
    """To microseconds since 1970, by the clock of `time_zone`."""

    def __init__(
        self, missing: Missing, order: DateOrder | None = None, time_zone: str | None = None
    ) -> None:
        super().__init__(missing)
        self._order, self.time_zone, self._zone = order, time_zone, zone_named(time_zone)
        markers = filter(None, (parse_date(text, order) for text in missing.spellings))
        self._markers = {microseconds(marker, self._zone) for marker in markers}
        """Such as 9999-12-31, which a typed file holds as a date."""

    def without_markers(self, moments: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(np.isin(moments, list(self._markers)), nan, moments) if self._markers else moments

    def _moment(self, moment: date) -> float:
        value = microseconds(moment, self._zone)
        return nan if value in self._markers else value

    def decode(self, cell: object, style: CellStyle) -> float:
        cell = native(cell)
        if cell is None:
            return nan
        if isinstance(cell, date):
            return self._moment(cell)
        text = spelling(cell)
        if text is None:
            return BAD
        if folded(text) in self.missing.folded or text == "NaT":
            return nan
        moment = parse_date(text, style.date_order or self._order) or parse_period(text)
        return BAD if moment is None else self._moment(moment)

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        if isinstance(cell, str) and needs_order(cell.strip()):
            return (
                "ambiguous_date",
                "a date that reads only one way, such as 2025-04-03, or a stated date order",
            )
        order = style.date_order or self._order
        if order and isinstance(cell, str) and parse_date(cell.strip(), None):
            first = "day" if order == "dmy" else "month"
            return (
                "not_a_date",
                f"a date with the {first} first{'' if style.date_order else ', as in training'}",
            )
        return "not_a_date", "a date such as 2025-04-03"


class TimeDecoder(Decoder):
    """To hours since midnight."""

    def decode(self, cell: object, style: CellStyle) -> float:
        cell = native(cell)
        if cell is None or (isinstance(cell, str) and folded(cell) in self.missing.folded):
            return nan
        clock = parse_time(cell.strip()) if isinstance(cell, str) else cell
        return hours(clock) if isinstance(clock, time) else BAD

    def complaint(self, cell: object, style: CellStyle) -> tuple[str, str]:
        return "not_a_time", "a time of day such as 14:05"


def category_decoder(categories: Sequence[str], missing: Missing, rare: Sequence[str] = ()) -> Decoder:
    codes = dict.fromkeys(rare, float(RARE)) | {name: float(code) for code, name in enumerate(categories)}
    return CategoryDecoder(codes, missing)


def decoder_for(column: Column, missing: Missing) -> Decoder:
    match column:
        case NumberColumn():
            return NumberDecoder(missing, column)
        case TimeColumn():
            return TimeDecoder(missing)
        case TextColumn():
            return TextDecoder(missing)
        case CategoryColumn(levels=True):
            levels = list(enumerate(column.categories + column.rare))
            return CategoryDecoder({name: float(level) for level, name in reversed(levels)}, missing)
        case CategoryColumn():
            return category_decoder(column.categories, missing, column.rare)
        case BooleanColumn():
            return category_decoder(("false", "true"), missing)
    return DateDecoder(missing, column.date_order, column.time_zone)
