"""Target means: each row's keys are numbered, hashed and looked up."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.encodings import MOST_KEYS, Key
from glasswood.columns.kernels.hashing import HashTable, hash_table
from glasswood.columns.kinds import UNSEEN
from glasswood.columns.lookups import FACTORS, Lookup
from glasswood.jit.control import Variable, span, when
from glasswood.jit.functions import Floats, Int, Kernel, Longs, local
from glasswood.jit.maths import greater, lesser, where
from glasswood.jit.values import F32, I32, I64, call, constant

_EDGES_AT_ONCE = 32
_KEY_WORDS, _MEAN_WORDS = 3, 3 + MOST_KEYS
_FITS_A_SLOT = 2
"""A mean and a count take the place of an entry's number, which saves a trip to memory."""


def means_kernel(keys: Sequence[tuple[Key, int]], lookups: Sequence[Lookup]) -> Kernel:
    """Called with float32 [rows, features], and the count of features."""
    edges = [_single_edges(key.edges) for key, _ in keys]
    ends = np.cumsum([0, *map(len, edges)])
    by_key = np.column_stack([[place for _, place in keys], ends[:-1], ends[1:]])
    values = np.concatenate([lookup.values for lookup in lookups], dtype=np.float32)
    width = values.shape[1]
    entries = values.view(np.int64)[:, 0] if width == _FITS_A_SLOT else np.arange(len(values))
    tables, by_mean, n_words = [], [], 0
    for lookup in lookups:
        own, entries = np.split(entries, [len(lookup.values)])
        tables.append(hash_table(lookup.hashes, own[:-1]))
        spare = [len(keys)] * (MOST_KEYS - len(lookup.keys))  # the number there is 0
        by_mean.append([n_words, own[-1], lookup.places.start, *lookup.keys, *spare])
        n_words += tables[-1].size
    constants = (
        by_key,
        len(keys),
        np.concatenate(edges),
        by_mean,
        len(lookups),
        np.concatenate(tables),
        values,
    )
    return Kernel(_fill_means, *constants, width=width)


def _single_edges(edges: Sequence[float]) -> np.ndarray:
    """Rounded down, so that the same float32 values lie above each; and padded to whole vectors."""
    with np.errstate(over="ignore"):
        single = np.array(edges, np.float32)
    single = np.where(single > np.array(edges), np.nextafter(single, np.float32(-np.inf)), single)
    return np.pad(single, (0, -len(edges) % _EDGES_AT_ONCE), constant_values=np.inf)


def _fill_means(
    by_key: Longs,
    n_keys: Int,
    edges: Floats,
    by_mean: Longs,
    n_means: Int,
    tables: Longs,
    values: Floats,
    n_rows: Int,
    coded: Floats,
    n_features: Int,
    *,
    width: int,
) -> None:
    numbers = local(I64, n_keys + 1)
    numbers[n_keys] = 0
    for row in span(0, n_rows):
        features = coded + row * n_features
        for key in span(0, n_keys):
            own = by_key + key * _KEY_WORDS
            value, first, end = features[own[0]], own[1], own[2]
            number = Variable(1)
            with when(first.equals(end)):
                number.value = (lesser(greater(value, UNSEEN), 2**30) + 1 - UNSEEN).to(I64)
            for some in span(first, end, _EDGES_AT_ONCE):
                below = (edges.load(some, _EDGES_AT_ONCE) < value).bits_as(I32)
                number.value += call("llvm.ctpop.i32", I32, below.emitted)
            numbers[key] = where(value.is_nan(), 0, number.value)
        for mean in span(0, n_means):
            own = by_mean + mean * _MEAN_WORDS
            parts = (numbers[own[3 + n]] * factor for n, factor in enumerate(FACTORS.tolist()))
            entry = HashTable(tables + own[0]).get(sum(parts, constant(0)), own[1])
            found = entry.bits_as(F32, width) if width == _FITS_A_SLOT else values.load(entry * width, width)
            features[own[2]] = found
