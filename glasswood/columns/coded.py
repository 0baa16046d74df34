"""Rows as a model reads them, with what was wrong in them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import PLAIN, CellStyle
from glasswood.columns.decoders import Decoder
from glasswood.errors import InputError, quoted

MOST_DETAILS = 20
"""Problems in one error, and bad rows whose every bad cell is told."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a row cannot be answered."""

    code: str
    row: int
    column: str | None
    """None if the row as a whole is at fault."""
    message: str
    """Without the row's number: `column 'mass': expected a number, got 'heavy'`."""

    def detail(self) -> dict[str, object]:
        return {"code": self.code, "row": self.row, "column": self.column}

    def sentence(self) -> str:
        """The message, after the row's number."""
        return f"row {self.row}{':' if self.column is None else ','} {self.message}"


@dataclass(slots=True)
class Coded:
    features: NDArray[np.float32]
    """[rows, features], C-contiguous. NaN for a missing cell, and for a bad one."""
    cell: Callable[[int, int], object]
    """The value that was given, by row and by the column's place in the model."""
    _names: Sequence[str] = ()
    _decoders: Sequence[Decoder] = ()
    _bad_cells: NDArray[np.bool_] | None = None
    _bad_rows: dict[int, Problem] | None = None
    _style: CellStyle = PLAIN
    texts: NDArray[np.object_] | None = None
    """[rows, worded columns], from a coder that has no encoder to give them to."""
    _problems: list[Problem] | None = None

    @property
    def problems(self) -> list[Problem]:
        """In row order. Every bad row has one; past the first few rows, only for its first bad cell."""
        if self._problems is None:
            self._problems = list(self._find_problems()) if self.has_problems else []
        return self._problems

    @property
    def has_problems(self) -> bool:
        """Unlike `problems`, this words no message."""
        return self._bad_cells is not None or bool(self._bad_rows)

    def reject(self, problems: Iterable[Problem]) -> None:
        """Mark whole rows as bad, for reasons that their cells do not show."""
        for problem in problems:
            self._bad_rows = self._bad_rows or {}
            self._bad_rows[problem.row] = problem
            self.features[problem.row] = np.nan
            self._problems = None

    def rows(self, start: int, stop: int) -> "Coded":
        """These rows alone, numbered from 0."""
        bad_cells = None if self._bad_cells is None else self._bad_cells[start:stop]
        whole = self._bad_rows or {}
        return Coded(
            self.features[start:stop],
            lambda row, place: self.cell(start + row, place),
            self._names,
            self._decoders,
            bad_cells if bad_cells is not None and bad_cells.any() else None,
            {row - start: replace(whole[row], row=row - start) for row in whole.keys() & range(start, stop)},
            self._style,
        )

    def bad_row_mask(self) -> NDArray[np.bool_]:
        bad = np.zeros(len(self.features), bool)
        if self._bad_cells is not None:
            bad |= self._bad_cells.any(axis=1)
        bad[list(self._bad_rows or ())] = True
        return bad

    def raise_first(self) -> None:
        """Raise an `InputError` that tells the first problem and details the first few, if there is any."""
        if self.has_problems:
            first = list(islice(self._find_problems(), MOST_DETAILS))
            raise InputError(first[0].sentence(), [problem.detail() for problem in first])

    def _find_problems(self) -> Iterator[Problem]:
        whole, bad = self._bad_rows or {}, self._bad_cells
        rows = set(whole) if bad is None else {*whole, *np.flatnonzero(bad.any(axis=1)).tolist()}
        for count, row in enumerate(sorted(rows)):
            if row in whole:
                yield whole[row]
            elif bad is not None:
                places = (
                    np.flatnonzero(bad[row])[:MOST_DETAILS] if count < MOST_DETAILS else [bad[row].argmax()]
                )
                yield from (self._problem(row, int(place)) for place in places)

    def _problem(self, row: int, place: int) -> Problem:
        cell, name = self.cell(row, place), self._names[place]
        code, expected = self._decoders[place].complaint(cell, self._style)
        huge = isinstance(cell, int) and cell.bit_length() > 1024  # Python refuses to print the longest
        got = "a huge integer" if huge else quoted(cell)
        return Problem(code, row, name, f"column {quoted(name)}: expected {expected}, got {got}")
