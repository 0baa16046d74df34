"""One cell of a given column to one float64: the definition that every faster route must agree with.

NaN means missing and infinity means a bad cell, so a column's result is a single array.
"""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from decimal import Decimal
from math import inf, isinf, nan

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import (
    TRUTH,
    CellStyle,
    Missing,
    exact_number,
    folded,
    loose_category,
    native,
    plain_number,
    spelling,
)
from glasswood.columns.dates import microseconds, needs_order, parse_date
from glasswood.columns.kinds import RARE, UNSEEN, BooleanColumn, CategoryColumn, Column, NumberColumn

BAD = inf


class Decoder:
    """Reads the cells of one column."""

    def __init__(self, missing: Missing) -> None:
        self.missing = missing

    def decode(self, cell: object, style: CellStyle) -> float:
        raise NotImplementedError

    def complaint(self, cell: object) -> tuple[str, str]:
        """For a bad cell: the problem's code, and what was expected."""
        raise NotImplementedError

    def decode_all(self, cells: Iterable[object], style: CellStyle) -> list[float]:
        decode = self.decode
        return [decode(cell, style) for cell in cells]


class NumberDecoder(Decoder):
    def decode(self, cell: object, style: CellStyle) -> float:
        if type(cell) not in (str, float, int):
            cell = float(cell) if isinstance(cell, np.floating) else native(cell)
        if isinstance(cell, str):
            text = cell.strip()
            cell = plain_number(text, style)
            if cell is None:
                return nan if folded(text) in self.missing.folded or text.lower() == "nan" else BAD
        elif cell is None:
            return nan
        elif isinstance(cell, bool) or not isinstance(cell, int | float | Decimal):
            return BAD
        try:
            number = float(cell)
        except OverflowError:
            return BAD
        return nan if number in self.missing.numbers else number

    def without_markers(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """`numbers`, with NaN for those that stand for a missing value."""
        if not self.missing.numbers:
            return numbers
        return np.where(np.isin(numbers, list(self.missing.numbers)), nan, numbers)

    def complaint(self, cell: object) -> tuple[str, str]:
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
        self._exact = dict.fromkeys(missing.spellings, nan) | codes
        self._loose: dict[Hashable, float] = {}
        two_truths = sorted(TRUTH.get(name.casefold(), -1) for name in codes) == [0, 1]
        for name, code in codes.items():
            keys: list[Hashable] = [loose_category(name), exact_number(name)]
            if two_truths:
                truth = TRUTH[name.casefold()]
                keys += [Decimal(truth), *(word for word, meaning in TRUTH.items() if meaning == truth)]
            for key in keys:
                if key is not None and self._loose.setdefault(key, code) != code:
                    self._loose[key] = UNSEEN  # it could be either of two categories

    def decode(self, cell: object, style: CellStyle) -> float:
        if type(cell) is not str:
            cell = native(cell)
            if cell is None:
                return nan
        text = spelling(cell)
        if text is None:
            return BAD
        if (code := self._exact.get(text)) is not None:
            return code
        if (code := self._loose.get(loose_category(text))) is not None:
            return code
        number = exact_number(text, style) if isinstance(cell, str) else exact_number(text)
        if folded(text) in self.missing.folded or (
            number is not None and float(number) in self.missing.numbers
        ):
            return nan
        return self._loose.get(number, UNSEEN)

    def decode_all(self, cells: Iterable[object], style: CellStyle) -> list[float]:
        exact, decode = self._exact, self.decode
        return [exact[cell] if type(cell) is str and cell in exact else decode(cell, style) for cell in cells]

    def complaint(self, cell: object) -> tuple[str, str]:
        return "not_a_category", "text, a number or a truth value"


class DateDecoder(Decoder):
    """To microseconds since 1970."""

    def decode(self, cell: object, style: CellStyle) -> float:
        cell = native(cell)
        if cell is None:
            return nan
        if isinstance(cell, date):
            return microseconds(cell)
        text = spelling(cell)
        if text is None:
            return BAD
        if folded(text) in self.missing.folded:
            return nan
        moment = parse_date(text, style.date_order)
        return BAD if moment is None else moment

    def complaint(self, cell: object) -> tuple[str, str]:
        if isinstance(cell, str) and needs_order(cell.strip()):
            return (
                "ambiguous_date",
                "a date that reads only one way, such as 2025-04-03, or a stated date order",
            )
        return "not_a_date", "a date such as 2025-04-03"


def category_decoder(categories: Sequence[str], missing: Missing, rare: Sequence[str] = ()) -> Decoder:
    codes = dict.fromkeys(rare, float(RARE)) | {name: float(code) for code, name in enumerate(categories)}
    return CategoryDecoder(codes, missing)


def decoder_for(column: Column, missing: Missing) -> Decoder:
    match column:
        case NumberColumn():
            return NumberDecoder(missing)
        case CategoryColumn():
            return category_decoder(column.categories, missing, column.rare)
        case BooleanColumn():
            return category_decoder(("false", "true"), missing)
    return DateDecoder(missing)
