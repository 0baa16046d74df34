"""Cells by name to the float32 `features` matrix: the one way in, at fit, over HTTP and offline."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from itertools import chain, cycle, repeat
from operator import call, itemgetter
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.binding import Places, absent_error, absent_message, bind
from glasswood.columns.cells import PLAIN, CellStyle, Missing, from_arrow, native
from glasswood.columns.coded import MOST_DETAILS, Coded, Problem
from glasswood.columns.decoders import Decoder, NumberDecoder, TextDecoder, decoder_for
from glasswood.columns.encoder import Encoder, Texts
from glasswood.columns.frames import Cells, as_frame, is_rows
from glasswood.columns.kinds import Column, worded_columns
from glasswood.columns.sources import SourceFeatures
from glasswood.errors import InputError, quoted

_PLAIN_NUMBERS = frozenset({float, int, type(None)})
_FEW_ROWS = 24
"""Up to so many rows, going cell by cell is quicker than going by columns."""
_MOST_BINDINGS = 64
_LONGEST_BINDING = 100_000
"""Characters of names. With the count above, this bounds what callers can make a coder remember."""


class Coder:
    """Codes tables for one model. Safe to share between threads."""

    def __init__(
        self,
        columns: Sequence[Column],
        missing: Sequence[str],
        encoder: Encoder | None = None,
        *,
        check: Callable[[Coded], None] | None = None,
    ) -> None:
        """Without `encoder` it gives the source features alone, as training needs them.

        `check` sees everything that is coded, and may reject rows.
        """
        self._check = check
        self._encoder, self._worded = encoder, worded_columns(columns)
        self.columns = tuple(columns)
        self.names = tuple(column.name for column in columns)
        markers = Missing(missing)
        self.decoders = [decoder_for(column, markers) for column in columns]
        self._decodes = [decoder.decode for decoder in self.decoders]
        self._text_decoder = TextDecoder(markers)
        self._sources = SourceFeatures(columns)
        if encoder is not None and encoder.n_source != len(self._sources.features):
            raise ValueError("the encoder is of other columns")
        self._n_features = len(self._sources.features if encoder is None else encoder.features)
        self._only_numbers = not markers.numbers and all(isinstance(d, NumberDecoder) for d in self.decoders)
        self._in_order: Places = tuple(range(len(columns)))
        self._bindings: dict[tuple[str, ...], Places] = {}
        if encoder is not None:  # so that the first request does not wait for the kernels to be compiled
            self.code_rows([])

    def code(
        self,
        data: Any,
        *,
        names: Sequence[str] | None = None,
        allow_absent: bool = False,
        style: CellStyle = PLAIN,
    ) -> Coded:
        """Code an array, a data frame, an Arrow table or batch, a dict of columns or a list of rows.

        Columns are bound by name. A table with no names, and no `names`, is taken in the model's order.
        """
        if is_rows(data):
            return self.code_rows(data, names=names, allow_absent=allow_absent, style=style)
        frame = as_frame(data, names, self.names)
        if frame.names is not None:
            places = self.bind(frame.names, allow_absent=allow_absent or frame.rows == frame.width == 0)
        elif frame.width == len(self.names):
            places = self._in_order
        else:
            message = f"the table has {frame.width} unnamed columns, but the model reads {len(self.names)}"
            raise InputError(message, [{"code": "wrong_length"}])

        matrix = frame.matrix
        if matrix is not None and self._only_numbers and places == self._in_order:
            matrix = matrix[:, : len(places)]
            values = matrix.astype(np.float64, copy=False)
            return self._finish(values, lambda row, place: native(matrix[row, place]))

        columns = [None if place is None else frame.column(place) for place in places]
        by_column = np.empty((len(columns), frame.rows))
        texts = self._decode_columns(columns, by_column, style)
        return self._finish(by_column.T, lambda row, place: _cell_of(columns[place], row), style, None, texts)

    def code_rows(
        self,
        rows: Sequence[Any],
        *,
        names: Sequence[str] | None = None,
        allow_absent: bool = False,
        style: CellStyle = PLAIN,
    ) -> Coded:
        """Code parsed JSON: rows that are dicts, or lists in the order of `names` (else the model's).

        A column that no row has raises. One that only some rows lack is a problem of those rows.
        """
        width = len(self.names)
        bad_rows: dict[int, Problem] = {}
        cells = self._regular_cells(rows, names, allow_absent)
        if cells is None:
            cells = self._irregular_cells(rows, names, allow_absent, bad_rows)

        values = _plain_numbers(cells) if self._only_numbers else None
        if values is None and len(rows) <= _FEW_ROWS:
            values = np.fromiter(
                map(call, cycle(self._decodes), cells, repeat(style)), np.float64, len(cells)
            )
        if values is not None:
            values = values.reshape(len(rows), width)
            texts = [self._texts(cells[place::width], len(rows)) for place in self._worded]
        else:
            values = np.empty((width, len(rows))).T
            texts = self._decode_columns([cells[place::width] for place in range(width)], values.T, style)
        return self._finish(values, lambda row, place: cells[row * width + place], style, bad_rows, texts)

    def code_decoded(
        self, values: NDArray[np.float64], cell: Callable[[int, int], object], worded: Sequence[Cells] = ()
    ) -> Coded:
        """Code what `decoders` give, [rows, columns]. `worded` has the cells of each of `worded_columns`."""
        if values.dtype != np.float64 or values.shape[1:] != (len(self.names),):
            raise ValueError(f"expected float64 rows of {len(self.names)} values")
        return self._finish(values, cell, worded=[self._texts(cells, len(values)) for cells in worded])

    def bind(self, given: Sequence[str], *, allow_absent: bool = False) -> Places:
        """The place of each of the model's columns among the `given` names."""
        key = tuple(given)
        places = self._bindings.get(key)
        if places is None:
            given = [str(name) for name in key]
            places = bind(self.names, given)
            if sum(map(len, given)) + 50 * len(given) <= _LONGEST_BINDING:
                if len(self._bindings) >= _MOST_BINDINGS:
                    self._bindings.clear()
                self._bindings[key] = places
        if not allow_absent and None in places:
            raise absent_error(self.names, [str(name) for name in key], places)
        return places

    def _regular_cells(
        self, rows: Sequence[Any], names: Sequence[str] | None, allow_absent: bool
    ) -> list[Any] | None:
        """Row after row of cells in the model's order, if all rows have one shape and every column."""
        if len(rows) == 1 and type(rows[0]) is dict:  # the commonest request
            try:
                return list(map(rows[0].__getitem__, self.names))
            except KeyError:
                return None
        kinds = set(map(type, rows))
        keys: Sequence[Any] = self.names
        if kinds != {dict}:
            if not kinds or not kinds <= {list, tuple}:
                return None
            keys = self._in_order if names is None else self.bind(names, allow_absent=allow_absent)
            length = len(keys if names is None else names)
            if None in keys or set(map(len, rows)) != {length}:
                return None
            if keys == self._in_order and length == len(keys):
                return list(chain.from_iterable(rows))
        if not keys:
            return []
        try:
            picked = map(itemgetter(*keys), rows)
            return list(chain.from_iterable(picked) if len(keys) > 1 else picked)
        except KeyError:
            return None

    def _irregular_cells(
        self,
        rows: Sequence[Any],
        names: Sequence[str] | None,
        allow_absent: bool,
        bad_rows: dict[int, Problem],
    ) -> list[Any]:
        """The same for rows of any shapes. A row that cannot be read is all missing, and in `bad_rows`."""
        cells: list[Any] = []
        length = len(self.names if names is None else names)
        never_given = set(self._in_order)
        for number, row in enumerate(rows):
            places: Places = (None,) * len(self.names)
            if isinstance(row, dict):
                places = self.bind(tuple(row), allow_absent=True)
                if None in places and not allow_absent:
                    bad_rows[number] = self._absent(number, row, places, hint=len(bad_rows) < MOST_DETAILS)
                row = list(row.values())
            elif not isinstance(row, list | tuple):
                message = f"expected an object or an array of cells, got {quoted(row)}"
                bad_rows[number] = Problem("not_a_row", number, None, message)
            elif len(row) != length:
                bad_rows[number] = Problem(
                    "wrong_length", number, None, f"expected {length} cells, got {len(row)}"
                )
            else:
                places = self._in_order if names is None else self.bind(names, allow_absent=allow_absent)
            if never_given:
                never_given -= {column for column, place in enumerate(places) if place is not None}
            cells += [None if place is None else row[place] for place in places]
        if never_given and rows and isinstance(rows[0], dict) and not allow_absent:
            self.bind(tuple(rows[0]))
        return cells

    def _absent(self, number: int, row: dict[Any, Any], places: Places, *, hint: bool) -> Problem:
        name = self.names[places.index(None)]
        message = absent_message(self.names, [str(key) for key in row] if hint else [], places)
        return Problem("absent_column", number, name, message)

    def _decode_columns(
        self, columns: Sequence[Cells], values: NDArray[np.float64], style: CellStyle
    ) -> list[Texts]:
        """Fills [columns, rows], and gives the texts of the worded columns."""
        texts = []
        for place, (decoder, cells, own) in enumerate(zip(self.decoders, columns, values, strict=True)):
            is_text = isinstance(decoder, TextDecoder)
            if not is_text:
                _decode_into(own, decoder, cells, style)
            if place in self._worded:
                texts.append(self._texts(cells, len(own), own if is_text else None))
        return texts

    def _texts(self, cells: Cells, n_rows: int, lengths: NDArray[np.float64] | None = None) -> Texts:
        """It fills `lengths` on the way, as free text is slow to read twice."""
        places = None
        if cells is None:
            cells = [None] * n_rows
        elif not isinstance(cells, list):
            cells, places = _vectors().distinct(_vectors().as_arrow(cells))
        texts = list(map(self._text_decoder.text, cells))
        if lengths is not None:
            lengths[:] = self._text_decoder.lengths(cells, texts)[... if places is None else places]
        return texts, places

    def _finish(
        self,
        values: NDArray[np.float64],
        cell: Callable[[int, int], object],
        style: CellStyle = PLAIN,
        bad_rows: dict[int, Problem] | None = None,
        worded: Sequence[Texts] = (),
    ) -> Coded:
        """From what the decoders give, [rows, columns], which is left as it is."""
        features, texts = np.empty((len(values), self._n_features), np.float32), None
        bad_cells = np.isinf(values) if self._sources.fill(features, values) else None
        if self._encoder is not None:
            self._encoder.fill(features, worded)
        elif worded:
            by_row = (np.array(own, object)[... if rows is None else rows] for own, rows in worded)
            texts = np.column_stack(list(by_row))
        coded = Coded(features, cell, self.names, self.decoders, bad_cells, bad_rows, style, texts)
        if self._check is not None:
            self._check(coded)
        return coded


def decode_cells(decoder: Decoder, cells: Cells, style: CellStyle) -> NDArray[np.float64]:
    """What `decoder.decode` gives for each cell of one column."""
    values = np.empty(len(cells))
    _decode_into(values, decoder, cells, style)
    return values


def _decode_into(values: NDArray[np.float64], decoder: Decoder, cells: Cells, style: CellStyle) -> None:
    if cells is None:
        values[:] = np.nan
    elif isinstance(cells, list):
        if isinstance(decoder, NumberDecoder) and (numbers := _plain_numbers(cells)) is not None:
            values[:] = decoder.without_markers(numbers)
        else:
            values[:] = decoder.decode_all(cells, style)
    elif isinstance(decoder, NumberDecoder) and isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
        values[:] = decoder.without_markers(cells)
    else:
        _vectors().decode_column(values, decoder, cells, style)


@cache
def _vectors() -> ModuleType:
    """JSON and arrays of numbers never load Arrow."""
    return import_module("glasswood.columns.vectors")


def _plain_numbers(cells: list[Any]) -> NDArray[np.float64] | None:
    # The types are checked first because NumPy would also take True, and text by Python's rules.
    if not _PLAIN_NUMBERS.issuperset(map(type, cells)):
        return None
    try:
        return np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None


def _cell_of(cells: Cells, row: int) -> object:
    cell: Any = None if cells is None else cells[row]
    return from_arrow(cell) if hasattr(cell, "as_py") else native(cell)
