"""One column's cells, read every way that they might be meant."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import CellStyle, Missing, exact_number, loose_category, native, spelling
from glasswood.columns.coder import decode_cells
from glasswood.columns.dates import needs_order, parse_date
from glasswood.columns.decoders import DateDecoder, NumberDecoder
from glasswood.columns.frames import Cells
from glasswood.errors import InputError, quoted

Kind = Literal["number", "category", "boolean", "date"]

FEW_NUMBERS = 10
"""Up to this many different numbers beside words, as in `1`, `2`, `3+`, make a category."""

_FEW_WORDS = 3
_MOSTLY = 0.9
_SLIP = 0.1
_SAMPLE = 200
_PADDED_CODE = re.compile("0[0-9]{2,}")
_AMOUNT = re.compile(r"[-+(]?(?:[$€£¥₹] ?-?\d[\d.,' ]*|\d[\d.,'\s]*[$€£¥₹%-]|\d+[.,]\d[\d.,]*)\)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?(\D{1,10})")


class Advice(NamedTuple):
    """How to mend a column whose kind is in doubt. The command has flags for that, and Python has not."""

    date_order: str
    amounts: str
    missing: str
    categories: str


BY_FLAGS = Advice(
    date_order="give --date-order dmy or mdy",
    amounts="remove any unit, give --decimal or --thousands",
    missing="name it with --na",
    categories="make the column --categorical",
)
IN_PYTHON = Advice(
    date_order="give the column a date type",
    amounts="convert them to numbers",
    missing="replace it with None",
    categories="give the column a categorical type",
)


def _are_amounts(words: list[str]) -> bool:
    """Whether all are numbers with a currency sign or foreign marks, or all have one and the same unit."""
    units = {found and found[1] for found in map(_WITH_UNIT.fullmatch, words)}
    return all(map(_AMOUNT.fullmatch, words)) or (len(units) == 1 and None not in units)


class Survey:
    def __init__(
        self,
        name: str,
        cells: Cells,
        missing: Missing,
        style: CellStyle,
        rows: NDArray[np.intp] | None = None,
        advice: Advice = BY_FLAGS,
    ) -> None:
        """`rows` are the cells' places in their file, for messages, if some rows were left out."""
        self.name, self.cells, self.missing, self.style = name, cells, missing, style
        self._rows, self._advice = rows, advice

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite where not a number."""
        return decode_cells(NumberDecoder(self.missing), self.cells, self.style)

    @cached_property
    def moments(self) -> NDArray[np.float64]:
        """Microseconds since 1970; NaN where missing, and infinite where not a date."""
        return decode_cells(DateDecoder(self.missing), self.cells, self.style)

    @cached_property
    def spelled(self) -> tuple[list[str | None], NDArray[np.intp]]:
        """Spellings, with None for missing, and each cell's place among them."""
        if isinstance(self.cells, list):
            found: dict[str | None, int] = {}
            places = [found.setdefault(self._spell(cell), len(found)) for cell in self.cells]
            return list(found), np.array(places, np.intp)

        from glasswood.columns.vectors import as_arrow, distinct

        values, indices = distinct(as_arrow(self.cells))
        return [self._spell(value) for value in values], indices

    @cached_property
    def counts(self) -> Counter[str]:
        """Rows of each spelling that is not missing."""
        texts, places = self.spelled
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(places, minlength=len(texts)).tolist(), strict=True):
            if text is not None and count:
                counts[text] += count
        return counts

    @property
    def present(self) -> NDArray[np.bool_]:
        if self.declared == "number":
            return ~np.isnan(self.numbers)
        texts, places = self.spelled
        return np.array([text is not None for text in texts], bool)[places]

    @cached_property
    def merged_counts(self) -> Counter[str]:
        """`counts`, with a slip of the pen counted as the usual spelling, as the decoder will read it."""
        counts = self.counts.copy()
        for usual, *others in self._case_twins:
            if self._are_slips(usual, others):
                counts[usual] += sum(counts.pop(other) for other in others)
        return counts

    def spelling_remarks(self) -> list[str]:
        return [
            f"column {quoted(self.name)} has both {quoted(usual)} and {quoted(others[0])}, which are read as "
            + ("the same" if self._are_slips(usual, others) else "different")
            for usual, *others in self._case_twins[:3]
        ]

    @cached_property
    def _case_twins(self) -> list[list[str]]:
        """Spellings that differ only in letter case or punctuation, the commonest first."""
        families = defaultdict(list)
        for text, _ in self.counts.most_common():
            families[loose_category(text)].append(text)
        return [family for family in families.values() if len(family) > 1]

    def _are_slips(self, usual: str, others: list[str]) -> bool:
        return self.counts[others[0]] <= _SLIP * self.counts[usual]

    @cached_property
    def declared(self) -> Kind | None:
        """The kind that the cells' own type states, if any."""
        if isinstance(self.cells, list):
            return None
        if isinstance(self.cells, np.ndarray):
            by_letter: dict[str, Kind] = {"b": "boolean", "M": "date"}
            return by_letter.get(self.cells.dtype.kind, "number")

        import pyarrow as pa

        from glasswood.columns.vectors import is_moment, is_number

        if pa.types.is_dictionary(self.cells.type):
            return "category"
        return "number" if is_number(self.cells.type) else "date" if is_moment(self.cells.type) else None

    def kind(self) -> tuple[Kind, str | None]:
        """The column's kind, and any doubt about it. Raises for numbers or dates among a few words."""
        if self.declared:
            return self.declared, None
        if not np.isinf(self.numbers).any():
            return "category" if self._has_padded_codes() else "number", None
        if {text.casefold() for text in self.counts} <= {"true", "false"}:
            return "boolean", None
        if self._holds_dates():
            return "date", None
        return "category", self._doubt_about_numbers()

    def _spell(self, cell: object) -> str | None:
        cell = native(cell)
        text = None if cell is None else spelling(cell)
        if text is None or text in self.missing.spellings:
            return None
        number = exact_number(text, self.style) if self.missing.numbers else None
        return None if number is not None and float(number) in self.missing.numbers else text

    def _has_padded_codes(self) -> bool:
        """Whole numbers with leading zeros, such as postcodes. Two digits, as in hours, are still numbers."""
        known = self.numbers[~np.isnan(self.numbers)]
        if not len(known) or (known != np.floor(known)).any() or known.min() < 0:
            return False
        return any(map(_PADDED_CODE.fullmatch, self.counts))

    def _holds_dates(self) -> bool:
        sample = self.counts.most_common(_SAMPLE)
        dates = sum(
            exact_number(text) is None and (parse_date(text, "dmy"), parse_date(text, "mdy")) != (None, None)
            for text, _ in sample
        )
        if dates <= len(sample) / 2:
            return False
        odd = np.flatnonzero(np.isinf(self.moments))
        if not len(odd):
            return True
        texts, places = self.spelled
        if needs_order(text := texts[places[odd[0]]] or ""):
            raise InputError(
                f"column {quoted(self.name)} has the date {quoted(text)}, whose day and month could be "
                f"either way round; {self._advice.date_order}, or write dates as 2025-04-03",
                [{"code": "ambiguous_date", "row": int(odd[0]), "column": self.name}],
            )
        raise self._strays("date", odd)

    def _doubt_about_numbers(self) -> str | None:
        odd = np.flatnonzero(np.isinf(self.numbers))
        numbers = self.numbers[np.isfinite(self.numbers)]
        texts, places = self.spelled
        words = [texts[place] or "" for place in np.unique(places[odd])]
        mostly = len(numbers) >= _MOSTLY * (len(numbers) + len(odd))
        if len(np.unique(numbers)) > FEW_NUMBERS and (mostly or len(words) <= _FEW_WORDS):
            raise self._strays("number", odd)
        if len(words) > FEW_NUMBERS and _are_amounts(words[:_SAMPLE]):
            raise InputError(
                f"column {quoted(self.name)} holds amounts such as {quoted(words[0])}, which are not plain "
                f"numbers; {self._advice.amounts}, or {self._advice.categories}",
                [{"code": "not_a_number", "row": int(odd[0]), "column": self.name}],
            )
        if not mostly:
            return None
        return (
            f"column {quoted(self.name)} is read as categories because of {quoted(words[0])} among its "
            f"numbers; if that means missing, {self._advice.missing}"
        )

    def _strays(self, kind: Kind, odd: NDArray[np.intp]) -> InputError:
        texts, places = self.spelled
        row = int(odd[0])
        cell = self.cells[row] if texts[places[row]] is None else texts[places[row]]
        row = row if self._rows is None else int(self._rows[row])
        others = f" (and {len(odd) - 1:,} more rows have no {kind})" if len(odd) > 1 else ""
        return InputError(
            f"column {quoted(self.name)} holds {kind}s, but row {row} (from 0) has {quoted(cell)}{others}; "
            f"mend it, {self._advice.missing} if it means missing, or {self._advice.categories}",
            [{"code": f"not_a_{kind}", "row": row, "column": self.name}],
        )
