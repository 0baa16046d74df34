"""One column's cells, read every way that they might be meant."""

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
from glasswood.columns.dates import has_order, parse_date, zone_named
from glasswood.columns.decoders import DateDecoder, NumberDecoder, TimeDecoder
from glasswood.columns.frames import Cells
from glasswood.columns.kinds import NumberColumn
from glasswood.errors import InputError, quoted
from training.columns.advice import BY_FLAGS, Advice
from training.columns.units import Units, find_units

Kind = Literal["text", "number", "category", "boolean", "date", "time"]

_SLIP = 0.1
_SAMPLE = 200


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
        self.rows, self.advice, self._typed = rows, advice, typed

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite where neither a number nor an amount in the column's unit."""
        if self.units.column is None:
            return self.bare_numbers
        return decode_cells(NumberDecoder(self.missing, self.units.column), self.cells, self._amount_style)

    @property
    def _amount_style(self) -> CellStyle:
        """Amounts keep the marks that `find_units` found, which took the file's into account."""
        return replace(self.style, basis="assumed")

    @cached_property
    def bare_numbers(self) -> NDArray[np.float64]:
        """Like `numbers`, but an amount with a unit is not one."""
        return decode_cells(NumberDecoder(self.missing), self.cells, self.style)

    @cached_property
    def all_bare_numbers(self) -> bool:
        first = decode_cells(NumberDecoder(self.missing), self.cells[:_SAMPLE], self.style)  # often enough
        return not np.isinf(first).any() and not np.isinf(self.bare_numbers).any()

    @cached_property
    def units(self) -> Units:
        if self.declared == "number" or self.all_bare_numbers:
            return Units()
        return find_units(self.name, self.counts, self.missing, self.style, self.advice)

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

    def spelling_at(self, row: int) -> str | None:
        texts, places = self.spelled
        return texts[places[row]]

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

        from glasswood.columns.arrow_types import is_moment, is_number

        if pa.types.is_dictionary(self.cells.type):
            return "category"
        if pa.types.is_time(self.cells.type):
            return "time"
        if pa.types.is_decimal(self.cells.type):
            return "number"
        if pa.types.is_boolean(self.cells.type):
            return "boolean"
        return "number" if is_number(self.cells.type) else "date" if is_moment(self.cells.type) else None

    @property
    def is_typed_text(self) -> bool:
        if not self._typed or isinstance(self.cells, list | np.ndarray):
            return False

        from glasswood.columns.arrow_types import is_text

        return is_text(self.cells.type)

    def _spell(self, cell: object) -> str | None:
        cell = native(cell)
        text = None if cell is None else spelling(cell)
        if text is None or text in self.missing.spellings:
            return None
        number = exact_number(text, self.style) if self.missing.numbers else None
        return None if number is not None and float(number) in self.missing.numbers else text
