"""A quick way in for the commonest bulk request: rows that hold exactly a model's columns, all numbers.

msgspec then reads each row into a struct, with no dict or key made. Whatever does not fit, a mistake
included, takes the general way, which also words the errors.
"""

from itertools import chain

import msgspec
import numpy as np

from glasswood.columns.coded import Coded
from glasswood.columns.kinds import NumberColumn
from glasswood.jsontext import JsonError, decode_json
from glasswood.predict.model import Model
from service.predict.request import HttpOptions


class Envelope(HttpOptions, kw_only=True):
    """The options, with the rows not yet read."""

    rows: msgspec.Raw


def read_envelope(body: bytes) -> Envelope | None:
    try:
        return decode_json(body, Envelope)
    except JsonError:
        return None


class NumberRows:
    def __init__(self, model: Model) -> None:
        self._coder, self._width = model.coder, len(model.columns)
        self._shape: object = None
        # msgspec matches only keys that JSON can spell without an escape.
        if all(
            isinstance(column, NumberColumn) and _is_plain(column.name) for column in model.manifest.columns
        ):
            names = {f"cell_{place}": name for place, name in enumerate(model.columns)}
            fields = [(field, int | float | None) for field in names]
            row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
            self._shape = list[row]  # type: ignore[valid-type]

    def code(self, rows: msgspec.Raw) -> Coded | None:
        """None if the rows do not fit."""
        if self._shape is None:
            return None
        try:
            structs = decode_json(rows, self._shape)
            cells = chain.from_iterable(map(msgspec.structs.astuple, structs))
            numbers = np.fromiter(cells, np.float64, len(structs) * self._width)
        except (JsonError, OverflowError):
            return None
        coded = self._coder.code(numbers.reshape(-1, self._width))
        coded.cell = lambda row, place: getattr(structs[row], f"cell_{place}")  # a warning quotes 7, not 7.0
        return coded


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {'"', "\\"}.intersection(name)
