"""Fills a template with each row's numbers in a compiled loop, so that no object is made for a number."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
import orjson

from glasswood.jit.control import Variable, span
from glasswood.jit.functions import Bytes, Int, Kernel, Longs
from glasswood.jit.values import Value
from service.predict.text_loops import PADDING, copy, find


def filled_rows(template: bytes, tables: Sequence[np.ndarray], sources: Sequence[int]) -> list[bytes]:
    """Each `%b` takes the next number of the table that `sources` names for it. It must use them all."""
    literals, n_rows = (template + b"\n").split(b"%b"), len(tables[0])
    sizes = [table.size for table in tables]
    if len(literals) != len(sources) + 1 or sizes != (n_rows * np.bincount(sources)).tolist():
        raise ValueError("the template does not fit the tables")
    texts = [orjson.dumps(table.ravel(), option=orjson.OPT_SERIALIZE_NUMPY) for table in tables]
    cursors = np.fromiter(accumulate(map(len, texts), initial=1), np.int64)
    ends = np.fromiter(accumulate(map(len, literals), initial=0), np.int64)
    out = np.empty(cursors[-1] + n_rows * ends[-1] + len(PADDING), np.uint8)
    numbers, fixed = (np.frombuffer(b"".join([*own, PADDING]), np.uint8) for own in (texts, literals))
    size = filling_kernel()(
        n_rows, fixed, ends, np.array(sources, np.int64), len(sources), numbers, cursors, out
    )
    return out[: size - 1].tobytes().split(b"\n")


@cache
def filling_kernel() -> Kernel:
    return Kernel(_fill)


def _fill(
    n_rows: Int,
    fixed: Bytes,
    ends: Longs,
    sources: Longs,
    n_gaps: Int,
    numbers: Bytes,
    cursors: Longs,
    out: Bytes,
) -> Value:
    size = Variable(0)
    for _ in span(0, n_rows):
        for gap in span(0, n_gaps):
            size.value += copy(fixed, ends[gap], ends[gap + 1], out + size.value)
            start = cursors[sources[gap]]
            end = find(numbers, start, b",]")
            size.value += copy(numbers, start, end, out + size.value)
            cursors[sources[gap]] = end + 1
        size.value += copy(fixed, ends[n_gaps], ends[n_gaps + 1], out + size.value)
    return size.value
