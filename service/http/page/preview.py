"""The first rows of a table, with each cell written as a JSON request would have it."""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from glasswood.columns.binding import bind
from glasswood.columns.cells import CellStyle, Missing, native, spelling
from glasswood.columns.coder import decode_cells
from glasswood.columns.decoders import decoder_for
from glasswood.columns.kinds import Column, DateColumn, NumberColumn, features_of
from glasswood.columns.vectors import as_arrow, distinct
from glasswood.columns.words import LONGEST_TEXT
from glasswood.errors import InputError
from glasswood.predict.model import Model
from glasswood.tables import Batch, ReadOptions, open_table
from glasswood.tables.coding import check_columns, code_batch

MOST_ROWS = 1000
_MOST_CELLS = 100_000
_LONGEST_NAME = 40
"""Characters. Only a bad cell or an unseen category is shown as it was given."""


class Row(msgspec.Struct):
    cells: list[str]
    """In the model's order of columns; empty where missing."""
    name: str
    """The row's first cell that the model does not read, which is often an id."""
    actual: str
    """Its target, if the table has one."""
    error: str | None


class Preview(msgspec.Struct):
    rows: list[Row]
    total: int
    notes: list[str]


def preview(body: bytes, reading: ReadOptions, model: Model, most_bytes: int, most_rows: int) -> Preview:
    manifest, shown = model.manifest, min(MOST_ROWS, most_rows, max(_MOST_CELLS // len(model.columns), 1))
    rows: list[Row] = []
    total = 0
    try:
        with open_table(body, reading, manifest.columns, most_bytes=most_bytes) as table:
            check_columns(table, model.coder, None, allow_absent=False)
            for batch in table.batches():
                total += len(batch)
                if len(rows) < shown:
                    rows += _rows(batch.slice(0, shown - len(rows)), model)
    except InputError as error:
        # The page puts the file's name first.
        raise InputError(
            str(error).removeprefix("the body: ").replace("the body ", "it ", 1), error.details
        ) from None
    return Preview(rows, total, table.notes)


def _rows(batch: Batch, model: Model) -> list[Row]:
    manifest, names = model.manifest, batch.cells.column_names
    places = [place for place in model.coder.bind(names) if place is not None]
    (target,) = bind([manifest.target], names) if manifest.target else (None,)
    spare = next((place for place in range(len(names)) if place not in (*places, target)), None)

    def texts(place: int | None) -> list[str]:
        if place is None:
            return [""] * len(batch)
        cells, places = distinct(as_arrow(batch.cells.column(place)))
        spelled = [(spelling(native(cell)) or "")[:LONGEST_TEXT] for cell in cells]
        return [spelled[place] for place in places]

    missing, columns = Missing(manifest.missing), []
    for column, place in zip(manifest.columns, places, strict=True):
        values = decode_cells(decoder_for(column, missing), batch.cells.column(place), batch.style).tolist()
        columns.append(_plain(column, values, texts(place)))
    rows = list(map(list, zip(*columns, strict=True)))
    errors = _errors(batch, rows, model)
    return [
        Row(cells, name[:_LONGEST_NAME], actual[:_LONGEST_NAME], errors.get(row))
        for row, (cells, name, actual) in enumerate(zip(rows, texts(spare), texts(target), strict=True))
    ]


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
            return moment.removesuffix(".000000").removesuffix("T00:00:00")
        return categories[int(value)] if 0 <= value < len(categories) else text

    return list(map(plain, values, given))
