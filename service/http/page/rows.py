"""The rows of a file, with each cell written as a JSON request would have it."""

import math

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from glasswood.columns.binding import bind
from glasswood.columns.cells import CellStyle, Missing, native, spelling
from glasswood.columns.coder import decode_cells
from glasswood.columns.decoders import decoder_for
from glasswood.columns.kinds import Column, DateColumn, NumberColumn, features_of
from glasswood.columns.tokens import LONGEST_TEXT
from glasswood.columns.vectors import as_arrow, distinct
from glasswood.errors import InputError
from glasswood.predict.model import Model
from glasswood.tables import Batch, ReadOptions, open_table
from glasswood.tables.coding import check_columns, code_batch
from service.http.page import workbooks

MOST_CELLS = 20_000_000
"""Of a whole file, which the browser has to hold."""
_CELLS_AT_ONCE = 500_000
_WORKBOOK_MEMORY = 16  # times the limit on a body
_LEAST_WORKBOOK_MEMORY = 128 << 20


class Row(msgspec.Struct):
    cells: list[str]
    """In the model's order of columns; empty where missing."""
    others: list[str]
    error: str | None


class Stretch(msgspec.Struct):
    """As many of a file's rows as one answer should hold."""

    rows: list[Row]
    total: int
    others: list[str]
    """The names of the columns that the model does not read."""
    target: int | None
    """Its place among those, if the file has it."""
    notes: list[str]


def read_rows(body: bytes, reading: ReadOptions, model: Model, start: int, most_bytes: int) -> Stretch:
    """The rows from `start` on. The server keeps no file, so the page sends it again for the next stretch."""
    bound: int | None = most_bytes
    if workbooks.is_workbook(body):
        if not workbooks.fits(body, max(_WORKBOOK_MEMORY * most_bytes, _LEAST_WORKBOOK_MEMORY)):
            raise _too_large("the workbook takes too much memory or time to read here")
        bound = None
    rows: list[Row] = []
    total = 0
    try:
        with open_table(body, reading, model.manifest.columns, most_bytes=bound) as table:
            check_columns(table, model.coder, None, allow_absent=False)
            read, width = set(model.coder.bind(table.names)), len(table.names)
            others = [name for place, name in enumerate(table.names) if place not in read]
            stop = start + _CELLS_AT_ONCE // width
            for batch in table.batches():
                first, last = max(start - total, 0), min(stop - total, len(batch))
                if first < last:
                    rows += _rows(batch.slice(first, last - first), model, others)
                total += len(batch)
                if total * width > MOST_CELLS:
                    raise _too_large(f"it has more than the {MOST_CELLS:,} cells that the page can hold")
    except InputError as error:
        # The page puts the file's name first.
        raise InputError(
            str(error).removeprefix("the body: ").replace("the body ", "it ", 1), error.details
        ) from None
    (target,) = bind([model.manifest.target], others) if model.manifest.target else (None,)
    return Stretch(rows, total, others, target, table.notes)


def _too_large(why: str) -> InputError:
    return InputError(f"{why}; use `glasswood score`", [{"code": "too_large"}])


def _rows(batch: Batch, model: Model, others: list[str]) -> list[Row]:
    manifest, missing, columns = model.manifest, Missing(model.manifest.missing), []
    for column, place in zip(manifest.columns, model.coder.bind(batch.cells.column_names), strict=True):
        cells = batch.cells.column(place)
        values = decode_cells(decoder_for(column, missing), cells, batch.style).tolist()
        columns.append(_plain(column, values, _texts(cells)))
    rows = list(map(list, zip(*columns, strict=True)))
    errors, spare = _errors(batch, rows, model), [_texts(batch.cells.column(name)) for name in others]
    return [Row(cells, [own[row] for own in spare], errors.get(row)) for row, cells in enumerate(rows)]


def _texts(column: pa.ChunkedArray) -> list[str]:
    cells, places = distinct(as_arrow(column))
    spelled = [(spelling(native(cell)) or "")[:LONGEST_TEXT] for cell in cells]
    return [spelled[place] for place in places]


def _errors(batch: Batch, rows: list[list[str]], model: Model) -> dict[int, str]:
    """Also for a row that the form would read otherwise, such as a code `2.0` among decimal commas."""
    in_file, in_form = (
        code_batch(batch, model.coder, allow_absent=False),
        model.coder.code_rows(rows, style=CellStyle()),
    )
    is_same = np.isclose(in_file.features, in_form.features, rtol=0, atol=0, equal_nan=True).all(axis=1)
    changed = np.flatnonzero(~is_same | in_form.bad_row_mask()).tolist()
    errors = dict.fromkeys(changed, "the form cannot hold this row as it is; use `glasswood score`")
    return errors | {problem.row: problem.message for problem in reversed(in_file.problems)}


def _plain(column: Column, values: list[float], given: list[str]) -> list[str]:
    """One column's cells without the file's own way of writing numbers and dates. `values` are decoded."""
    categories = features_of([replace(column, encodings=())])[0].categories or ()

    def plain(value: float, text: str) -> str:
        if not math.isfinite(value):
            return "" if math.isnan(value) else text
        if isinstance(column, NumberColumn):
            return repr(value).removesuffix(".0")
        if isinstance(column, DateColumn):
            moment = str(np.datetime64(int(value), "us")) if abs(value) < 2**63 else text
            return moment.removesuffix(".000000").removesuffix("T00:00:00").replace("T", " ")
        return categories[int(value)] if 0 <= value < len(categories) else text

    return list(map(plain, values, given))
