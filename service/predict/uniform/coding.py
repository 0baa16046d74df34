"""Codes uniform rows. A kernel reads short numbers and known names, and the decoders read the rest."""

import json
from contextlib import suppress
from itertools import accumulate

import numpy as np

from glasswood.columns.cells import PLAIN
from glasswood.columns.coded import Coded
from glasswood.columns.coder import Coder, decode_cells
from glasswood.columns.decoders import Decoder, NumberDecoder
from glasswood.columns.kernels.hashing import hash_table
from glasswood.columns.kinds import CategoryColumn, Column, worded_columns
from glasswood.jit.functions import Kernel
from service.predict.text_loops import PADDING
from service.predict.uniform.kernels import MOST_DIGITS, hash_cells, read_cells
from service.predict.uniform.rows import UniformRows, decode_leniently, kernels

_MOST_KNOWN = 5000
"""Names of one column. More would slow the model's loading."""
_COMMON_CELLS = "null", "NaN", '""', "true", "false"


class UniformCoder:
    """Safe to share between threads."""

    def __init__(self, coder: Coder) -> None:
        kernels()  # compiled now, so that no request waits for it
        self._coder, self._worded = coder, worded_columns(coder.columns)
        is_number = [isinstance(decoder, NumberDecoder) for decoder in coder.decoders]
        powers = [float(10**count) for count in range(MOST_DIGITS + 1)]
        self._read = Kernel(read_cells, _known_cells(coder), is_number, len(is_number), powers)
        self._with_markers = [
            (column, decoder)
            for column, decoder in enumerate(coder.decoders)
            if isinstance(decoder, NumberDecoder) and decoder.missing.numbers
        ]

    def code(self, rows: UniformRows, allow_absent: bool) -> Coded | None:
        """None if the rows do not fit the model, or a cell is not JSON."""
        width = rows.spans.shape[1]
        with suppress(ValueError):
            places = self._coder.bind(rows.names, allow_absent=allow_absent)
            if len(rows.names) == width:
                for unread in set(range(width)).difference(places):
                    rows.cells(unread)
                return self._code(rows, [-1 if place is None else place for place in places])
        return None

    def _code(self, rows: UniformRows, places: list[int]) -> Coded:
        coder, (n_rows, width, _) = self._coder, rows.spans.shape
        values, n_left = np.empty((n_rows, len(places))), np.zeros(len(places), np.int64)
        self._read(n_rows, rows.text, rows.spans, width, np.array(places, np.int64), values, n_left)
        for column, decoder in self._with_markers:
            is_read = values[:, column] != np.inf
            values[is_read, column] = decoder.without_markers(values[is_read, column])
        for column in n_left.nonzero()[0].tolist():
            left = (values[:, column] == np.inf).nonzero()[0]
            values[left, column] = decode_cells(
                coder.decoders[column], rows.cells(places[column], left), PLAIN
            )
        worded = [None if places[column] < 0 else rows.cells(places[column]) for column in self._worded]
        return coder.code_decoded(
            values, lambda row, column: None if places[column] < 0 else rows.cell(row, places[column]), worded
        )


def _known_cells(coder: Coder) -> np.ndarray:
    """A table from the hashes of cells' JSON to the bits of what their decoders give."""
    by_column = map(_decoded_cells, coder.columns, coder.decoders)
    found = [(column, *pair) for column, own in enumerate(by_column) for pair in own.items()]
    columns, texts, values = zip(*found, strict=True)
    ends, hashes = (
        np.fromiter(accumulate(map(len, texts), initial=0), np.int64),
        np.empty(len(texts), np.int64),
    )
    text = np.frombuffer(b"".join([*texts, PADDING]), np.uint8)
    Kernel(hash_cells)(len(texts), text, ends, np.array(columns, np.int64), hashes)
    return hash_table(hashes, np.array(values, np.float64).view(np.int64))


def _decoded_cells(column: Column, decoder: Decoder) -> dict[bytes, float]:
    names = (column.categories + column.rare)[:_MOST_KNOWN] if isinstance(column, CategoryColumn) else ()
    texts = {json.dumps(name, ensure_ascii=is_ascii) for name in names for is_ascii in (False, True)}
    texts.update(_COMMON_CELLS, (str(int(name)) for name in names if len(name) < 20 and name.isdecimal()))
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    return {text: decoder.decode(decode_leniently(text), PLAIN) for text in encoded}
