"""The prediction log's columns. Their types follow from the model alone, however the rows were sent."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from glasswood.columns.binding import Places
from glasswood.columns.cells import CellStyle, Missing, folded, native, spelling
from glasswood.columns.coder import Coder, decode_cells
from glasswood.columns.decoders import Decoder, decoder_for
from glasswood.columns.frames import Cells, as_frame
from glasswood.columns.kinds import DateColumn, NumberColumn
from glasswood.columns.vectors import as_arrow, distinct
from glasswood.predict.arrow import result_table
from glasswood.predict.model import Model
from glasswood.predict.result import Result
from service.recording.blocks import Block

_OWN_PREFIX = "glasswood_"
_FOLDER_KEYS = "model", "day"
_LATEST_MOMENT = 2.0**62


class LogColumns:
    """For one version. It holds no reference to the model, so that a replaced one is freed."""

    def __init__(self, model: Model) -> None:
        self._coder, self._inputs = model.coder, frozenset(map(folded, model.columns))
        self._version, no_markers = model.version, Missing(())
        self._decoders = [
            decoder_for(column, no_markers) if isinstance(column, NumberColumn | DateColumn) else None
            for column in model.manifest.columns
        ]

    def own_name(self, name: str) -> str:
        """An input keeps its name, so that `score` can read the log. DuckDB ignores letter case."""
        return _OWN_PREFIX + name if folded(name) in self._inputs else name

    def table(self, block: Block, result: Result, *, is_shadow: bool) -> pa.Table:
        n_rows = len(result)
        request = {
            "time": pa.array((block.times * 1e6).astype(np.int64), pa.timestamp("us", "UTC")),
            "request_id": pa.array(block.request_ids, pa.string()).take(block.request_numbers),
            "row": pa.array(block.places, pa.int32()),
            "version": pa.repeat(pa.scalar(self._version, pa.int32()), n_rows),
            "shadow": pa.repeat(is_shadow, n_rows),
        }
        answer = _answer_columns(result)
        taken = {*_FOLDER_KEYS, *request, *map(folded, answer)}
        keep, kept = block.result.keep or {}, {}
        taken_names = self._inputs.union(taken, map(folded, keep))
        for name, cells in keep.items():
            if folded(name) in self._inputs:
                continue
            if folded(name) in taken or folded(name).startswith(_OWN_PREFIX):
                while folded(name) in taken_names:
                    name = f"input_{name}"
            kept[name] = _texts(cells)
        request, answer = ({self.own_name(name): own[name] for name in own} for own in (request, answer))
        return pa.table(request | kept | self._input_columns(block) | answer)

    def _input_columns(self, block: Block) -> dict[str, pa.Array]:
        sent, columns = block.like.sent, {}
        by_column = _by_column(block.rows, sent.names, self._coder)
        for column, decoder, cells in zip(self._coder.columns, self._decoders, by_column, strict=True):
            if decoder is None:
                columns[column.name] = _texts(cells)
            elif isinstance(column, DateColumn):
                columns[column.name] = _moments(decoder, cells, sent.style)
            else:
                numbers = decode_cells(decoder, cells, sent.style)
                columns[column.name] = pa.array(numbers, mask=~np.isfinite(numbers))
        return columns


def _answer_columns(result: Result) -> dict[str, Any]:
    table = result_table(replace(result, keep=None))
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if result.classes:
        return columns
    no_bounds = dict.fromkeys(("lower", "upper"), pa.nulls(len(result), pa.float32()))
    return {"prediction": None} | no_bounds | columns


def _by_column(rows: Any, names: Sequence[str], coder: Coder) -> list[Cells]:
    """The cells of each of the model's columns; None where a row has none."""
    if not isinstance(rows, list):
        frame = as_frame(rows)
        places = coder.bind(frame.names or (), allow_absent=True)
        return [[None] * frame.rows if place is None else frame.column(place) for place in places]
    if len(coder.names) > 1:
        with suppress(KeyError, TypeError):
            return list(map(list, zip(*map(itemgetter(*coder.names), rows), strict=True)))
    of_arrays: Places = ()  # not bound until an array needs it, as `names` may be ambiguous if none does
    picked = []
    for row in rows:
        if isinstance(row, dict):
            places, row = coder.bind(tuple(row), allow_absent=True), list(row.values())
        elif isinstance(row, list | tuple) and len(row) == len(names):
            places = of_arrays = of_arrays or coder.bind(names, allow_absent=True)
        else:
            places = (None,) * len(coder.names)
        picked.append([None if place is None else row[place] for place in places])
    return list(map(list, zip(*picked, strict=True)))


def _moments(decoder: Decoder, cells: Cells, style: CellStyle) -> pa.Array:
    moments = decode_cells(decoder, cells, style)
    is_known = np.abs(moments) < _LATEST_MOMENT
    return pa.array(np.where(is_known, moments, 0).astype(np.int64), pa.timestamp("us"), mask=~is_known)


def _texts(cells: Cells) -> pa.Array:
    """An empty cell is null, as CSV has no other way to say so."""
    if not isinstance(cells, list):
        values, places = distinct(as_arrow(cells))
        return _texts(values).take(places)
    if "" not in cells:
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(cells, pa.string())
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: object) -> str | None:
    if (cell := native(cell)) in (None, ""):
        return None
    text = cell if isinstance(cell, str) else spelling(cell) or json.dumps(cell, default=str)
    return text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair
