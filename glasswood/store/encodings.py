"""encodings.npz: the tables of categories and words. Its `index` lists each encoding's n-grams, if any."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.encoder import Encoder, Learned, MeanTable, encodings_of
from glasswood.columns.encodings import DaysSince, Encoding, Key, TargetMean, TextScore
from glasswood.columns.kinds import Column, DateColumn, worded_columns
from glasswood.columns.words import TextModel
from glasswood.errors import ModelError, quoted
from glasswood.store.arrays import Arrays, pack_arrays

ENCODINGS_FILE = "encodings.npz"


def dump_encodings(encoder: Encoder) -> bytes:
    index, arrays = [], dict[str, np.ndarray]()
    for number, table in enumerate(encoder.learned):
        index.append(table.grams if isinstance(table, TextModel) else ())
        if isinstance(table, TextModel):
            arrays |= {f"{number}.weights": table.weights, f"{number}.intercept": table.intercept}
        elif table is not None:
            arrays |= {f"{number}.cells": table.cells, f"{number}.values": table.values}
    return pack_arrays(index, arrays)


def load_encodings(content: bytes, columns: Sequence[Column]) -> Encoder:
    arrays, entries = Arrays(content), list(encodings_of(columns))
    index = arrays.index(list[tuple[str, ...]])
    if len(index) != len(entries):
        raise ModelError(f"it holds {len(index)} encodings, and the columns list {len(entries)}")
    learned: list[Learned] = []
    for number, ((_, encoding, places), grams) in enumerate(zip(entries, index, strict=True)):
        width = places.stop - places.start
        if isinstance(encoding, TargetMean):
            cells = arrays.read(f"{number}.cells", np.int32, (None, len(encoding.by)))
            learned.append(
                MeanTable(cells, arrays.read(f"{number}.values", np.float32, (len(cells) + 1, width)))
            )
        elif isinstance(encoding, TextScore):
            weights = arrays.read(f"{number}.weights", np.float32, (len(grams), width - 1))
            learned.append(
                TextModel(grams, weights, arrays.read(f"{number}.intercept", np.float32, (width - 1,)))
            )
        else:
            learned.append(None)
    return Encoder(columns, learned)


def check_encodings(columns: Sequence[Column]) -> None:
    """Refuse those that read what the columns do not have."""
    fields = {
        (column.name, field)
        for column in columns
        for field in (column.fields if isinstance(column, DateColumn) else [None])
    }
    means = [each for column in columns for each in column.encodings if isinstance(each, TargetMean)]

    def fits(place: int, encoding: Encoding) -> bool:
        if isinstance(encoding, TextScore):
            return place in worded_columns(columns)
        if isinstance(encoding, DaysSince):
            keys: Sequence[Key] = Key(encoding.start, "days"), Key(columns[place].name, "days")
        elif len(set(encoding.classes)) != len(set(means[0].classes)):
            return False
        else:
            keys = encoding.by
        return all((key.column, key.field) in fields and list(key.edges) == sorted(key.edges) for key in keys)

    for place, column in enumerate(columns):
        if not all(fits(place, encoding) for encoding in column.encodings):
            raise ModelError(f"an encoding of column {quoted(column.name)} does not fit the columns")
