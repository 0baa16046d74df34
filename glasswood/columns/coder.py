"""Cells by name to the float32 `features` matrix: the one way in, at fit, over HTTP and offline."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.binding import Places, absent_error, absent_message, bind
from glasswood.columns.cells import PLAIN, CellStyle, Missing, from_arrow, native
from glasswood.columns.coded import MOST_DETAILS, Coded, Problem
from glasswood.columns.dates import calendar_field
from glasswood.columns.decoders import Decoder, NumberDecoder, TextDecoder, decoder_for
from glasswood.columns.encoder import Encoder
from glasswood.columns.frames import Cells, as_frame, is_rows
from glasswood.columns.kinds import RARE, Column, features_of, worded_columns
from glasswood.errors import InputError, quoted

_LARGEST = 3e38
"""Finite numbers are clamped to this, just inside float32's range."""

_PLAIN_NUMBERS = frozenset({float, int, type(None)})
_MOST_BINDINGS = 64
_LONGEST_BINDING = 100_000
"""Characters of names. With the count above, this bounds what callers can make a coder remember."""


class Coder:
    """Codes tables for one model. Safe to share between threads."""

    def __init__(
        self, columns: Sequence[Column], missing: Sequence[str], encoder: Encoder | None = None
    ) -> None:
        """Without `encoder` it gives the source features alone, as training needs them."""
        self._encoder, self._worded = encoder, worded_columns(columns)
        self.columns = tuple(columns)
        self.names = tuple(column.name for column in columns)
        markers = Missing(missing)
        self._decoders = [decoder_for(column, markers) for column in columns]
        self._text_decoder = TextDecoder(markers)
        self._features = [feature for feature in features_of(columns) if not feature.is_encoded]
        self._sources = [feature.column for feature in self._features]
        self._fields = [(place, each.field) for place, each in enumerate(self._features) if each.field]
        self._codes = np.flatnonzero([feature.role == "level" for feature in self._features]) - 1
        self._n_categories = np.array([len(self._features[place].categories or ()) for place in self._codes])
        offsets = np.array([feature.offset for feature in self._features])
        self._offsets = offsets if offsets.any() else None
        self._only_numbers = not markers.numbers and all(isinstance(d, NumberDecoder) for d in self._decoders)
        self._in_order: Places = tuple(range(len(columns)))
        self._bindings: dict[tuple[str, ...], Places] = {}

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
            values = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
            return self._finish(values, lambda row, place: native(matrix[row, place]))

        columns = [None if place is None else frame.column(place) for place in places]
        by_column = np.empty((len(columns), frame.rows))
        for decoder, cells, decoded in zip(self._decoders, columns, by_column, strict=True):
            decoded[:] = np.nan if cells is None else decode_cells(decoder, cells, style)
        texts = self._texts([columns[place] for place in self._worded], frame.rows)
        return self._finish(by_column.T, lambda row, place: _cell_of(columns[place], row), style, texts=texts)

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
        if values is not None:
            values = values.reshape(len(rows), width)
        elif len(rows) == 1:
            values = np.array(
                [[d.decode(cell, style) for d, cell in zip(self._decoders, cells, strict=True)]]
            )
        else:
            values = np.empty((len(rows), width))
            for place, decoder in enumerate(self._decoders):
                values[:, place] = decode_cells(decoder, cells[place::width], style)
        texts = self._texts([cells[place::width] for place in self._worded], len(rows))
        return self._finish(values, lambda row, place: cells[row * width + place], style, bad_rows, texts)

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

    def _texts(self, columns: Sequence[Cells], n_rows: int) -> NDArray[np.object_] | None:
        if not columns:
            return None
        texts = np.full((n_rows, len(columns)), None)
        for own, cells in zip(texts.T, columns, strict=True):
            if isinstance(cells, list):
                own[:] = list(map(self._text_decoder.text, cells))
            elif cells is not None:
                from glasswood.columns.vectors import as_arrow, distinct

                values, places = distinct(as_arrow(cells))
                own[:] = np.array(list(map(self._text_decoder.text, values)), object)[places]
        return texts

    def _finish(
        self,
        values: NDArray[Any],
        cell: Callable[[int, int], object],
        style: CellStyle = PLAIN,
        bad_rows: dict[int, Problem] | None = None,
        texts: NDArray[np.object_] | None = None,
    ) -> Coded:
        """From what the decoders give, [rows, columns], which is left as it is."""
        bad_cells = None
        extreme = np.count_nonzero(np.abs(values) > _LARGEST)
        if extreme:
            infinite = np.isinf(values)
            bad_cells = infinite if infinite.any() else None
            values = np.where(infinite, np.nan, values.clip(-_LARGEST, _LARGEST))
        if self._fields or len(self._codes):
            values = values[:, self._sources]
            for place, field in self._fields:
                values[:, place] = calendar_field(values[:, place], field)
            levels = values[:, self._codes]
            values[:, self._codes] = np.where(levels >= self._n_categories, RARE, levels)
        if self._offsets is not None:
            values = values - self._offsets
        features = values.astype(np.float32, order="C")
        if self._encoder is not None:
            features, texts = self._encoder.encode(features, texts), None
        return Coded(features, cell, self.names, self._decoders, bad_cells, bad_rows, style, texts)


def decode_cells(decoder: Decoder, cells: Cells, style: CellStyle) -> NDArray[np.float64]:
    """What `decoder.decode` gives for each cell of one column."""
    if isinstance(decoder, NumberDecoder):
        numbers = None
        if isinstance(cells, list):
            numbers = _plain_numbers(cells)
        elif isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
            numbers = cells.astype(np.float64, copy=False)
        if numbers is not None:
            return decoder.without_markers(numbers)
    if isinstance(cells, list):
        return np.array(decoder.decode_all(cells, style), np.float64)

    from glasswood.columns.vectors import decode_vector  # JSON and arrays of numbers never load Arrow

    return decode_vector(decoder, cells, style)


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
