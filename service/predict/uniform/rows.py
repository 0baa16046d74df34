"""Finds the cells of a JSON body whose rows are all laid out like its first, as a program writes them.

No Python object is made for a cell. A body that does not fit, a wrong one included, takes the general way,
which also words the errors.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from glasswood.columns.binding import find_column
from glasswood.columns.frames import Cells
from glasswood.jit.functions import Kernel
from glasswood.jsontext import JsonError, decode_json
from service.predict.text_loops import PADDING
from service.predict.uniform.kernels import list_cells, split_cells
from service.sent import Sent

_HEAD_BYTES = 1 << 16
"""The first row must end within so many bytes of the body, and what follows the last be no longer."""
_LONGEST_BODY = 2**31 - 2 * _HEAD_BYTES

_SPACE, _STRING = rb"[ \t\r\n]*+", rb'"(?:[^"\\]++|\\.)*+"'
_CELL = rb'%b(%b|[^\s",\[\]{}]++)%b' % (_SPACE, _STRING, _SPACE)
_ROWS = re.compile(rb'"rows"%b:%b(\[)%b[{\[]' % (_SPACE, _SPACE, _SPACE))
_MEMBER = re.compile(rb"%b%b%b:%b([,}])" % (_SPACE, _STRING, _SPACE, _CELL))
_ELEMENT = re.compile(rb"%b([,\]])" % _CELL)
_COMMA, _END = re.compile(rb"%b,%b" % (_SPACE, _SPACE)), re.compile(rb"%b\]" % _SPACE)


@cache
def kernels() -> tuple[Kernel, Kernel]:
    return Kernel(split_cells), Kernel(list_cells)


def decode_leniently(text: bytes) -> Any:
    """As in the general way, which takes NaN and Infinity. Raises ValueError."""
    try:
        return decode_json(text)
    except JsonError:
        return json.loads(text.decode(errors="surrogatepass"))


class UniformRows(Sent):
    """Only the layout is known to be sound. A cell is checked when it is read."""

    def __init__(
        self, text: bytes, spans: np.ndarray, edges: tuple[bytes, bytes], keys: Sequence[str] | None
    ) -> None:
        """`spans` is [rows, cells, 2]. `edges` come before a row's first cell and after its last."""
        super().__init__(None, keys or ())
        self.text, self.spans, self._edges = np.frombuffer(text, np.uint8), spans, edges
        self.has_keys = keys is not None

    def __len__(self) -> int:
        return len(self.spans)

    def cell(self, row: int, place: int) -> object:
        return decode_leniently(self.text[slice(*self.spans[row, place])].tobytes())

    def cells(self, place: int, rows: np.ndarray | slice = slice(None)) -> list[Any]:
        """Of at least one row."""
        spans = np.ascontiguousarray(self.spans[rows, place])
        size = int(spans[:, 1].sum() - spans[:, 0].sum()) + len(spans)
        listed = np.empty(size + len(PADDING), np.uint8)
        kernels()[1](len(spans), self.text, spans, listed)
        return decode_leniently(b"[%b]" % listed[: size - 1].tobytes())

    def rows(self, start: int, stop: int) -> list[Any]:
        inner = self.text[self.spans[start, 0, 0] : self.spans[stop - 1, -1, 1]]
        return decode_leniently(b"[%b%b%b]" % (self._edges[0], inner.tobytes(), self._edges[1]))

    def kept(self, keep: Sequence[str]) -> dict[str, Cells]:
        return {name: self.cells(find_column(name, self.names, "keep")) for name in keep}


def split_rows(body: bytes, most_rows: int) -> tuple[bytes, UniformRows] | None:
    """The body with no rows in it, and its rows."""
    found = _ROWS.search(body, 0, _HEAD_BYTES)
    if found is None or len(body) > _LONGEST_BODY or not (layout := _first_row(body, found.end() - 1)):
        return None
    (cells, row_end), row_start, head = layout, found.end() - 1, body[: found.start(1)] + b"[]"
    try:
        first = decode_leniently(body[row_start:row_end])
        decode_json(head + b"}")  # so these are the request's own rows, and not something within it
    except ValueError:
        return None
    if len(first) != len(cells) or not (comma := _COMMA.match(body, row_end, _HEAD_BYTES)):
        return None
    opening, closing = body[row_start : cells[0][0]], body[cells[-1][1] : row_end]
    gaps = [body[before[1] : after[0]] for before, after in pairwise(cells)] + [closing + comma[0] + opening]
    gap_ends = np.fromiter(accumulate(map(len, gaps), initial=0), np.int64)

    text, most_rows = body + PADDING, min(most_rows, len(body) // (int(gap_ends[-1]) + len(cells)) + 1)
    spans = np.empty((most_rows, len(cells), 2), np.int32)
    padded = (np.frombuffer(each, np.uint8) for each in (text, b"".join([*gaps, PADDING])))
    n_rows = kernels()[0](most_rows, next(padded), cells[0][0], next(padded), gap_ends, len(cells), spans)
    if not n_rows:
        return None
    last = int(spans[n_rows - 1, -1, 1])
    end = body.startswith(closing, last) and _END.match(body, last + len(closing))
    if not end or len(body) - end.end() > _HEAD_BYTES:
        return None
    tail = body[end.end() :]
    try:
        if "rows" in decode_json(b'{"":0' + tail):  # of two, the later counts
            return None
    except JsonError:
        return None
    keys = list(first) if isinstance(first, dict) else None
    return head + tail, UniformRows(text, spans[:n_rows], (opening, closing), keys)


def _first_row(body: bytes, start: int) -> tuple[list[tuple[int, int]], int] | None:
    """Its cells' spans, and its end."""
    pattern, cells, at = _MEMBER if body.startswith(b"{", start) else _ELEMENT, [], start + 1
    while found := pattern.match(body, at, _HEAD_BYTES):
        cells.append(found.span(1))
        at = found.end()
        if found[2] != b",":
            return cells, at
    return None
