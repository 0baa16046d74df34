"""Rows that a spreadsheet's user leaves in a table but does not mean as data: empty ones, and totals."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glasswood.errors import quoted
from glasswood.tables.batch import Batch, Reading

_FEWEST_ROWS = 3
_MOST_JOINED = 16 << 20
_TOTALS = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)


def tidied(batches: Iterator[Batch], reading: Reading) -> Iterator[Batch]:
    skipped = 0
    last = None
    for batch in batches:
        kept = batch if reading.options.keep_empty_rows else _without_empty_rows(batch)
        skipped += len(batch) - len(kept)
        if last is not None and 0 < len(kept) < _FEWEST_ROWS and last.cells.nbytes < _MOST_JOINED:
            # Totals are told by the rows above them.
            faults = last.faults | {len(last) + row: fault for row, fault in kept.faults.items()}
            kept, last = Batch(pa.concat_tables([last.cells, kept.cells]), faults), None
        if len(kept):
            if last is not None:
                yield last
            last = kept
    if skipped:
        reading.note(f"skipped {skipped:,} empty row{'s' * (skipped > 1)}", "keep_empty_rows")
    if last is not None:
        totals = reading.options.totals_row
        if totals is None and (word := _totals_word(last.cells)) and word not in reading.known_words:
            reading.note(f"skipped the last row, {quoted(word)}, as totals", "no_totals_row")
            totals = True
        yield _keep(last, np.arange(len(last)) < len(last) - 1) if totals else last


def _without_empty_rows(batch: Batch) -> Batch:
    if batch.cells.num_columns == 1:  # there, an empty cell is how a missing value is written
        return batch
    empty = np.ones(len(batch), bool)
    empty[list(batch.faults)] = False
    for column in batch.cells.itercolumns():
        empty &= pc.binary_length(pc.ascii_trim_whitespace(column)).to_numpy() == 0
        if not empty.any():
            return batch
    return _keep(batch, ~empty)


def _keep(batch: Batch, mask: np.ndarray) -> Batch:
    places = np.cumsum(mask) - 1
    faults = {int(places[row]): fault for row, fault in batch.faults.items() if mask[row]}
    return Batch(batch.cells.filter(pa.array(mask)), faults)


def _totals_word(cells: pa.Table) -> str | None:
    """The word that opens the last row, if it says totals, only figures follow, and no other row has it."""
    for place, column in enumerate(cells.itercolumns()):
        if word := column[-1].as_py().strip():
            if (
                len(column) < _FEWEST_ROWS
                or not _TOTALS.fullmatch(word)
                or pc.sum(pc.equal(column, column[-1])).as_py() > 1
            ):
                return None
            others = (other[-1].as_py() for other in cells.columns[place + 1 :])
            return None if any(re.search(r"[^\W\deE]", text) for text in others) else word
    return None
