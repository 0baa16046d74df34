"""One column's cells, read every way that they might be meant."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import (
    CellStyle,
    DateOrder,
    Missing,
    exact_number,
    loose_category,
    native,
    spelling,
)
from glasswood.columns.coder import decode_cells
from glasswood.columns.dates import has_order, needs_order, parse_date, parse_time, zone_named
from glasswood.columns.decoders import DateDecoder, NumberDecoder, TimeDecoder
from glasswood.columns.frames import Cells
from glasswood.columns.kinds import NumberColumn
from glasswood.errors import InputError, quoted
from training.columns.advice import BY_FLAGS, Advice
from training.columns.units import FEW_NUMBERS, Units, find_units

Kind = Literal["text", "number", "category", "boolean", "date", "time"]

_FEW_WORDS = 3
_MOSTLY = 0.9
_SLIP = 0.1
_SAMPLE = 200
_MISSING_CODES = {-float("9" * digits) for digits in range(1, 8)}
_PADDED_CODE = re.compile("0[0-9]{2,}")
_MARKED_NUMBER = re.compile(r"[-+]?\d+[.,][\d.,]+")


class Survey:
    def __init__(
        self,
        name: str,
        cells: Cells,
        missing: Missing,
        style: CellStyle,
        rows: NDArray[np.intp] | None = None,
        advice: Advice = BY_FLAGS,
        *,
        typed: bool = False,
    ) -> None:
        """`rows` are the cells' places in their file, for messages, if some rows were left out.

        `typed`: whether the source has types, so that digits in a column of strings are meant as text.
        """
        if not isinstance(cells, list | np.ndarray):
            from glasswood.columns.vectors import as_arrow

            cells = as_arrow(cells)
        self.name, self.cells, self.missing, self.style = name, cells, missing, style
        self._rows, self._advice, self._typed = rows, advice, typed

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite where neither a number nor an amount in the column's unit."""
        if self.units.column is None:
            return self._bare_numbers
        return decode_cells(NumberDecoder(self.missing, self.units.column), self.cells, self._amount_style)

    @property
    def _amount_style(self) -> CellStyle:
        """Amounts keep the marks that `find_units` found, which took the file's into account."""
        return replace(self.style, basis="assumed")

    @cached_property
    def _bare_numbers(self) -> NDArray[np.float64]:
        return decode_cells(NumberDecoder(self.missing), self.cells, self.style)

    @cached_property
    def _all_bare_numbers(self) -> bool:
        first = decode_cells(NumberDecoder(self.missing), self.cells[:_SAMPLE], self.style)  # often enough
        return not np.isinf(first).any() and not np.isinf(self._bare_numbers).any()

    @cached_property
    def units(self) -> Units:
        if self.declared == "number" or self._all_bare_numbers:
            return Units()
        return find_units(self.name, self.counts, self.missing, self.style, self._advice)

    @cached_property
    def number_column(self) -> NumberColumn:
        """With what the model must remember to read these numbers again. It has no offset yet."""
        if self.units.column is not None:
            return self.units.column
        decimal, thousands = self.style.decimal, self.style.thousands
        if self.declared == "number" or self.style.basis != "known":
            return NumberColumn(self.name)
        if thousands and not self.missing.numbers and not (np.abs(self.numbers) >= 1000).any():
            thousands = None  # so that a later 1.234 is not taken for a thousand times the usual
        return NumberColumn(self.name, 0.0, None, decimal, thousands)  # type: ignore[arg-type]

    @cached_property
    def moments(self) -> NDArray[np.float64]:
        """Microseconds since 1970; NaN where missing, and infinite where not a date."""
        return decode_cells(
            DateDecoder(self.missing, self.date_order, self.time_zone), self.cells, self.style
        )

    @cached_property
    def date_order(self) -> DateOrder | None:
        """The file's, or else the one that this column's own dates show; None if they need none."""
        if self.declared == "date":
            return None
        days = [day for day in {text.partition(" ")[0].rstrip(",") for text in self.counts} if has_order(day)]
        if not days or self.style.date_order:
            return self.style.date_order if days else None
        orders: tuple[DateOrder, ...] = ("dmy", "mdy")
        fitting = [order for order in orders if all(parse_date(day, order) for day in days)]
        return fitting[0] if len(fitting) == 1 else None

    @cached_property
    def time_zone(self) -> str | None:
        """That of the column's type, or the commonest offset in its text; None for UTC or none."""
        if self.declared == "date":
            name = getattr(getattr(self.cells, "type", None), "tz", None)
            try:
                return None if name == "UTC" or not zone_named(name) else name
            except ValueError as error:
                raise InputError(f"column {quoted(self.name)}: {error}") from None
        texts = islice(self.counts, 0, None, len(self.counts) // (10 * _SAMPLE) + 1)
        moments = filter(None, (parse_date(text, "dmy") or parse_date(text, "mdy") for text in texts))
        offsets = Counter(f"{moment:%z}" for moment in moments if moment.tzinfo)
        usual = max(sorted(offsets), key=offsets.__getitem__, default="+0000")
        return None if usual == "+0000" else f"{usual[:3]}:{usual[3:5]}"

    @cached_property
    def hours(self) -> NDArray[np.float64]:
        """Since midnight; NaN where missing, and infinite where not a time of day."""
        return decode_cells(TimeDecoder(self.missing), self.cells, self.style)

    @cached_property
    def spelled(self) -> tuple[list[str | None], NDArray[np.intp]]:
        """Spellings, with None for missing, and each cell's place among them."""
        if isinstance(self.cells, list):
            found: dict[str | None, int] = {}
            places = [found.setdefault(self._spell(cell), len(found)) for cell in self.cells]
            return list(found), np.array(places, np.intp)

        import pyarrow as pa

        from glasswood.columns.vectors import as_arrow, distinct

        cells = as_arrow(self.cells)
        if pa.types.is_nested(cells.type):
            kind = quoted(str(cells.type))
            raise InputError(f"column {quoted(self.name)} holds lists or records ({kind}); unpack or drop it")
        values, indices = distinct(cells)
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
        if pa.types.is_time(self.cells.type):
            return "time"
        if pa.types.is_decimal(self.cells.type):
            return "number"
        if pa.types.is_boolean(self.cells.type):
            return "boolean"
        return "number" if is_number(self.cells.type) else "date" if is_moment(self.cells.type) else None

    def kind(self) -> tuple[Kind, str | None]:
        """The column's kind, and any warning about it. Raises for numbers or dates among a few words."""
        if self.declared:
            return self.declared, self._warning_about_a_code() if self.declared == "number" else None
        if self._is_coded_text():
            return "category", None
        if self._all_bare_numbers:
            if self._has_padded_codes():
                return "category", None
            if not (self._is_typed_text and self.counts):
                return "number", self._warning_about_a_code()
            read = f"column {quoted(self.name)} is text, but is read as numbers"
            return "number", f"{read}; if they are codes, {self._advice.categories}"
        if {text.casefold() for text in self.counts} <= {"true", "false"}:
            return "boolean", None
        if self._holds_dates():
            return "date", None
        if self._mostly_times():
            return self._kind_of_times()
        if self.units.column or self.units.warning:
            return "number" if self.units.column else "category", self.units.warning
        return "category", self._warning_about_numbers()

    def _warning_about_a_code(self) -> str | None:
        """For -9 or the like, which surveys write for no answer, as a column's only negative number."""
        negative = self._bare_numbers[self._bare_numbers < 0]
        if not len(negative) or negative.min() != negative.max() or negative[0] not in _MISSING_CODES:
            return None
        rows = f"{len(negative):,} row{'s' * (len(negative) > 1)}"
        return (
            f"column {quoted(self.name)} has {negative[0]:.0f} in {rows} "
            f"and no other negative number; if that means missing, {self._advice.missing}"
        )

    @property
    def _is_typed_text(self) -> bool:
        if not self._typed or isinstance(self.cells, list | np.ndarray):
            return False

        from glasswood.columns.vectors import is_text

        return is_text(self.cells.type)

    def _is_coded_text(self) -> bool:
        """Whether the column's type says text, and most of its cells are bare digits and none a fraction."""
        if not self._is_typed_text or sum(map(str.isdecimal, self.counts)) <= len(self.counts) / 2:
            return False
        known = self._bare_numbers[np.isfinite(self._bare_numbers)]
        return bool((known == np.floor(known)).all())

    def _mostly_times(self) -> bool:
        sample = list(islice(self.counts, _SAMPLE))
        return sum(parse_time(text) is not None for text in sample) > len(sample) / 2

    def _kind_of_times(self) -> tuple[Kind, str | None]:
        odd = np.flatnonzero(np.isinf(self.hours))
        if not len(odd):
            return "time", None
        texts, places = self.spelled
        return "category", (
            f"column {quoted(self.name)} is not read as times of day because of "
            f"{quoted(texts[places[odd[0]]])}; if that means missing, {self._advice.missing}"
        )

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

    def _warning_about_numbers(self) -> str | None:
        odd = np.flatnonzero(np.isinf(self.numbers))
        numbers = self.numbers[np.isfinite(self.numbers)]
        texts, places = self.spelled
        words = [texts[place] or "" for place in np.unique(places[odd])]
        mostly = len(numbers) >= _MOSTLY * (len(numbers) + len(odd))
        if len(np.unique(numbers)) > FEW_NUMBERS and (mostly or len(words) <= _FEW_WORDS):
            raise self._strays("number", odd)
        if len(words) > FEW_NUMBERS and all(map(_MARKED_NUMBER.fullmatch, words[:_SAMPLE])):
            raise InputError(
                f"column {quoted(self.name)} holds amounts such as {quoted(words[0])}, which are not plain "
                f"numbers; {self._advice.marks}, or {self._advice.categories}",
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
