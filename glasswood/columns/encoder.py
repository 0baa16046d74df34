"""Computes the features of a model's encodings, which follow its source features in the matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glasswood.columns.encodings import DaysSince, Encoding, Key, TargetMean
from glasswood.columns.kernels import can_compile
from glasswood.columns.kinds import RARE, UNSEEN, Column, Feature, features_of, worded_columns
from glasswood.columns.lookups import Lookup, key_hashes
from glasswood.columns.words import TextModel

if TYPE_CHECKING:
    from glasswood.jit.functions import Kernel

Texts = tuple[Sequence[str | None], np.ndarray | None]
"""A column's texts; or its different texts, and each row's place among them."""


@dataclass(frozen=True, eq=False)
class MeanTable:
    cells: np.ndarray
    """int32 [entries, keys]: the `key_numbers` that training rows had."""
    values: np.ndarray
    """float32 [entries + 1, features]: means and the count; last, those for any other row."""


Learned = MeanTable | TextModel | None


def encodings_of(columns: Sequence[Column]) -> Iterator[tuple[int, Encoding, slice]]:
    """Each encoding in order, between its column's place and its features' places."""
    first = sum(not feature.is_encoded for feature in features_of(columns))
    for place, column in enumerate(columns):
        for encoding in column.encodings:
            count = len(encoding.features(column.name))
            yield place, encoding, slice(first, first + count)
            first += count


def key_place(key: Key, columns: Sequence[Column], features: Sequence[Feature]) -> int:
    """The source feature that a key reads: of a category that has both, the level rather than the code."""
    return max(
        place
        for place, feature in enumerate(features)
        if not feature.is_encoded and (columns[feature.column].name, feature.field) == (key.column, key.field)
    )


def key_numbers(key: Key, values: np.ndarray) -> np.ndarray:
    """int64: 0 for a missing cell; else a number's bin plus 1, or a category's level plus 3."""
    numbers = np.searchsorted(key.edges, values) + 1 if key.edges else values.clip(UNSEEN, 2**30) + 1 - UNSEEN
    return np.where(np.isnan(values), 0, numbers).astype(np.int64)


class Encoder:
    """Safe to share between threads."""

    def __init__(self, columns: Sequence[Column], learned: Sequence[Learned]) -> None:
        """`learned` has an entry for each encoding."""
        self.columns, self.learned, self.features = tuple(columns), tuple(learned), features_of(columns)
        self.n_source = sum(not feature.is_encoded for feature in self.features)
        self._texts: list[tuple[int, TextModel, slice]] = []
        self._intervals: list[tuple[int, int, float, int]] = []
        means = []
        for (column, encoding, places), table in zip(encodings_of(columns), learned, strict=True):
            if isinstance(table, TextModel):
                self._texts.append((worded_columns(columns).index(column), table, places))
            elif isinstance(encoding, DaysSince):
                ends = (Key(name, "days") for name in (encoding.start, columns[column].name))
                start, end = (key_place(key, columns, self.features) for key in ends)
                shift = self.features[end].offset - self.features[start].offset
                self._intervals.append((start, end, shift, places.start))
            elif isinstance(encoding, TargetMean) and table is not None:
                means.append((encoding, table, places))
        self._means = _Means(means, columns, self.features) if means else None

    def encode(self, source: np.ndarray, texts: np.ndarray | None) -> np.ndarray:
        """float32 [rows, source features], with the cells of `worded_columns`, to [rows, features]."""
        if not self.learned:
            return source
        coded = np.empty((len(source), len(self.features)), np.float32)
        coded[:, : self.n_source] = source[:, : self.n_source]
        return self.fill(coded, [] if texts is None else [(own.tolist(), None) for own in texts.T])

    def fill(self, coded: np.ndarray, texts: Sequence[Texts]) -> np.ndarray:
        """The same in place, for float32 [rows, features] whose source features are there."""
        for place, model, places in self._texts:
            cells, rows = texts[place]
            coded[:, places] = model.features(cells) if rows is None else model.features_of_each(cells)[rows]
        return self.recompute(coded)

    def recompute(self, coded: np.ndarray) -> np.ndarray:
        """Brings the means and intervals, in place, into line with source features that have changed."""
        for start, end, shift, place in self._intervals:
            coded[:, place] = coded[:, end].astype(np.float64) - coded[:, start] + shift
        if self._means is not None:
            self._means.fill(coded)
        return coded

    def across_columns(self) -> "Encoder":
        """One whose `recompute` is for rows put together from whole columns of coded rows."""
        learned = zip(encodings_of(self.columns), self.learned, strict=True)
        return Encoder(
            self.columns,
            [table if self.features[places.start].others else None for (_, _, places), table in learned],
        )

    def reconcile(self, coded: np.ndarray) -> np.ndarray:
        """Like `recompute`, for rows that were made up feature by feature."""
        for place, feature in enumerate(self.features):
            if feature.role == "level":
                levels = coded[:, place]
                is_rare = levels >= len(self.features[place - 1].categories or ())
                coded[:, place - 1] = np.where(is_rare, RARE, levels)
        return self.recompute(coded)


class _Means:
    """Each table is read by a 64-bit hash of its keys' numbers."""

    def __init__(
        self,
        means: Sequence[tuple[TargetMean, MeanTable, slice]],
        columns: Sequence[Column],
        features: Sequence[Feature],
    ) -> None:
        keys = list(dict.fromkeys(key for encoding, _, _ in means for key in encoding.by))
        self._keys = [(key, key_place(key, columns, features)) for key in keys]
        self._n_features = len(features)
        self._lookups = []
        for encoding, table, places in means:
            hashes = key_hashes(table.cells)
            order = np.argsort(hashes)
            read = [keys.index(key) for key in encoding.by]
            self._lookups.append(Lookup(read, hashes[order], table.values[np.append(order, -1)], places))

    @cached_property
    def _kernel(self) -> "Kernel | None":
        if not can_compile():
            return None
        from glasswood.columns.kernels.means import means_kernel

        return means_kernel(self._keys, self._lookups)

    def fill(self, coded: np.ndarray) -> None:
        is_plain = coded.flags.carray and coded.dtype == np.float32 and coded.shape[1:] == (self._n_features,)
        if is_plain and self._kernel is not None:
            self._kernel(len(coded), coded, self._n_features)
            return
        numbers = np.column_stack([key_numbers(key, coded[:, place]) for key, place in self._keys])
        for lookup in self._lookups:
            coded[:, lookup.places] = lookup.find(numbers)
