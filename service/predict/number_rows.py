"""A quick way in for the commonest bulk request: rows that hold exactly a model's columns, all numbers.

msgspec then reads each row into a struct, with no dict or key made. Whatever does not fit, a mistake
included, takes the general way, which also words the errors.
"""

from itertools import chain

import msgspec
import numpy as np

from glasswood.columns.kinds import NumberColumn
from glasswood.model import Model
from service.predict.json_input import MISFITS
from service.predict.request import Asked


class Envelope(Asked, kw_only=True):
    """The options, with the rows not yet read."""

    rows: msgspec.Raw


_decode_envelope = msgspec.json.Decoder(Envelope).decode


def read_envelope(body: bytes) -> Envelope | None:
    try:
        return _decode_envelope(body)
    except MISFITS:
        return None


class NumberRows:
    def __init__(self, model: Model) -> None:
        self._width = len(model.columns)
        self._decoder: msgspec.json.Decoder | None = None
        # msgspec matches only keys that JSON can spell without an escape.
        if all(
            isinstance(column, NumberColumn) and _is_plain(column.name) for column in model.manifest.columns
        ):
            names = {f"cell_{place}": name for place, name in enumerate(model.columns)}
            fields = [(field, float | None) for field in names]
            row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
            self._decoder = msgspec.json.Decoder(list[row])  # type: ignore[valid-type]

    def read(self, rows: msgspec.Raw) -> np.ndarray | None:
        """float64 [rows, columns] in the model's order, with NaN for null; None if they do not fit."""
        if self._decoder is None:
            return None
        try:
            structs = self._decoder.decode(rows)
        except MISFITS:
            return None
        cells = chain.from_iterable(map(msgspec.structs.astuple, structs))
        return np.fromiter(cells, np.float64, len(structs) * self._width).reshape(-1, self._width)


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {'"', "\\"}.intersection(name)
