"""A file read for a model that exists already: with its columns, its target and its classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from glasswood.columns.amounts import tally_amounts
from glasswood.columns.arrow_types import is_text
from glasswood.columns.binding import find_column
from glasswood.columns.cells import Missing, from_arrow, native, spelling
from glasswood.columns.coder import Coder, decode_cells
from glasswood.columns.decoders import Decoder, NumberDecoder, category_decoder
from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import UNSEEN, Column, Label, NumberColumn
from glasswood.columns.vectors import as_arrow, distinct
from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Batch
from glasswood.tables.coding import check_columns
from glasswood.tables.options import ReadOptions
from glasswood.tables.storage import Source
from glasswood.tables.table import open_table


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label."""

    name: str
    features: np.ndarray
    """float32 [rows, features]."""
    targets: np.ndarray
    """int64 places among the classes, or float64 values."""
    weights: np.ndarray
    notes: list[str]
    texts: np.ndarray | None = None
    """As `Coded` has them."""
    kept: dict[str, np.ndarray] = field(default_factory=dict)
    """The cells of further columns, as `spelled_cells` gives them."""


def read_labelled(
    source: Source,
    options: ReadOptions,
    *,
    columns: Sequence[Column],
    missing: Sequence[str],
    target: str,
    classes: Sequence[Label],
    weight: str | None = None,
    allow_absent: bool = False,
    encoder: Encoder | None = None,
    keep: Sequence[str] = (),
) -> Labelled:
    """`classes` is empty for regression. A bad row raises, since scores without it would mislead."""
    coder, markers = Coder(columns, missing, encoder), Missing(missing)
    expected: list[Column | str] = [*columns, target if classes else NumberColumn(target)]
    spellings = [spelling(label) or "" for label in classes]
    decoder = category_decoder(spellings, markers) if classes else NumberDecoder(markers)
    pieces, texts = [], []
    kept: dict[str, list[np.ndarray]] = {name: [] for name in keep}
    expected += [name for name in kept if name not in (*coder.names, target, weight)]
    with open_table(source, options, expected + ([NumberColumn(weight)] if weight else [])) as table:
        check_columns(table, coder, target, allow_absent=allow_absent)
        find_column(target, table.names, f"the labels in {table.name}")
        start = 0
        for batch in table.batches([*coder.names, target, weight or target, *kept]):
            try:
                batch.raise_first()
                if not classes and not start:
                    decoder = _value_decoder(batch, target, markers)
                targets = _targets(batch, target, classes, decoder, start)
                has_label = ~np.isnan(targets)
                coded = coder.code(batch.cells, allow_absent=allow_absent, style=batch.style)
                if coded.has_problems and (
                    bad := next((p for p in coded.problems if has_label[p.row]), None)
                ):
                    raise InputError(f"row {start + bad.row} (from 0), {bad.message}")
                weights = read_weights(batch, weight, markers, has_label, start)
            except InputError as error:
                raise InputError(f"{table.name}: {error}", error.details) from None
            pieces.append((coded.features[has_label], targets[has_label], weights[has_label]))
            texts += [] if coded.texts is None else [coded.texts[has_label]]
            for name, cells in kept.items():
                column = batch.cells.column(find_column(name, batch.cells.column_names, table.name))
                cells.append(spelled_cells(column, markers)[has_label])
            start += len(batch)
    if not sum(len(piece[1]) for piece in pieces):
        raise InputError(f"{table.name} has no rows with a value of {quoted(target)}")
    features, targets, weights = map(np.concatenate, zip(*pieces, strict=True))
    if not weights.any():
        raise InputError(f"{table.name}: every weight is zero")
    if start > len(targets):
        table.notes.append(unlabelled_note(start - len(targets), target))
    return Labelled(
        table.name,
        features,
        targets.astype(np.int64) if classes else targets,
        weights,
        table.notes,
        np.concatenate(texts) if texts else None,
        {name: np.concatenate(cells) for name, cells in kept.items()},
    )


def spelled_cells(cells: pa.ChunkedArray, markers: Missing) -> np.ndarray:
    """Each cell as text, whatever the file's format. None where it is missing, or a list or the like."""
    values, places = distinct(as_arrow(cells))
    texts = (spelling(native(value)) for value in values)
    return np.array([None if text in markers.spellings else text for text in texts], object)[places]


def unlabelled_note(count: int, target: str) -> str:
    return f"skipped {count:,} row{'s' * (count > 1)} with no value of {quoted(target)}"


def read_weights(
    batch: Batch, name: str | None, markers: Missing, used: np.ndarray, start: int = 0
) -> np.ndarray:
    """Each row's weight, checked where `used`; 1 if no column is named."""
    if name is None:
        return np.ones(len(batch))
    cells = batch.cells.column(find_column(name, batch.cells.column_names, "--weight"))
    weights = decode_cells(NumberDecoder(markers), cells, batch.style)
    bad = np.flatnonzero(used & ~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise InputError(
            f"row {start + bad[0]} (from 0), column {quoted(name)}: a weight must be a number, 0 or more, "
            f"got {quoted(from_arrow(cells[bad[0]]))}"
        )
    return weights


def _value_decoder(batch: Batch, name: str, markers: Missing) -> Decoder:
    """For a regression's labels, which may be amounts in the one unit that most of these rows have."""
    cells = batch.cells.column(find_column(name, batch.cells.column_names, "the labels"))
    plain = NumberDecoder(markers)
    if not is_text(cells.type) or not np.isinf(decode_cells(plain, cells, batch.style)).any():
        return plain
    amounts = tally_amounts(Counter(text.strip() for text in cells.drop_null().to_pylist()))
    styles = amounts.styles(batch.style)
    if len(styles) != 1 or amounts.units[amounts.unit] < amounts.units[""]:
        return plain
    return NumberDecoder(markers, amounts.column(name, styles[0]))


def _targets(batch: Batch, name: str, classes: Sequence[Label], decoder: Decoder, start: int) -> np.ndarray:
    """NaN for a row with no label."""
    cells = batch.cells.column(find_column(name, batch.cells.column_names, "the labels"))
    targets = decode_cells(decoder, cells, batch.style)
    bad = np.flatnonzero(np.isinf(targets) | ((targets == UNSEEN) & bool(classes)))
    if len(bad):
        wanted = f"one of the classes {quoted(list(classes), 120)}" if classes else "a number"
        got = quoted(from_arrow(cells[bad[0]]))
        raise InputError(
            f"row {start + bad[0]} (from 0), column {quoted(name)}: expected {wanted}, got {got}"
        )
    return targets
