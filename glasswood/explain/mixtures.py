"""The rows along Shapley walks: some columns from the explained row, and the others from a reference."""

from functools import cached_property

import numpy as np

from glasswood.columns.kernels import can_compile
from glasswood.jit.control import Variable, span, when
from glasswood.jit.functions import Floats, Int, Ints, Kernel, Longs, local
from glasswood.jit.maths import greater, where
from glasswood.jit.values import I32, I64

_LANES = 8
NEVER = 2**30
"""The key of a feature that always keeps the reference's value."""


class Mixer:
    """A walk has `n_stops`, from its reference to the row, and a key for each feature.

    A feature is the row's at the stops past its key; or, `by_subset`, at those that have its key as a bit.
    """

    def __init__(
        self,
        references: np.ndarray,
        walk_references: np.ndarray,
        keys: np.ndarray,
        n_stops: int,
        by_subset: bool,
    ) -> None:
        """`keys` is [walks, features]."""
        self._references, self._walk_references, self._keys = references, walk_references, keys
        self._n_stops, self._by_subset = n_stops, by_subset

    def mix(self, coded: np.ndarray, walks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New rows, and as [rows, walks, stops] each stop's place among the references, `coded` and those.

        Where a row and a reference agree on a column, two stops are one row, which need only be run once.
        """
        n_given, width = len(self._references) + len(coded), coded.shape[1]
        places = np.empty((len(coded), len(walks), self._n_stops), np.int64)
        if not can_compile():
            stops, keys = np.arange(self._n_stops)[:, None], self._keys[walks, None]
            references = self._references[self._walk_references[walks], None]
            mixtures = np.where(
                stops & keys if self._by_subset else stops > keys, coded[:, None, None], references
            )
            places.flat[:] = n_given + np.arange(places.size)
            places[..., 0] = self._walk_references[walks]
            places[..., -1] = len(self._references) + np.arange(len(coded))[:, None]
            return mixtures.reshape(-1, width).astype(np.float32), places
        mixtures = np.empty(places.size * width + _LANES, np.float32)
        # The number of stops goes first, since it decides whether the call is long enough to free the GIL.
        count = self._kernel(
            places.size, _padded(coded, np.float32), len(coded), walks[0], len(walks), mixtures, places
        )
        return mixtures[: count * width].reshape(count, width), places

    @cached_property
    def _kernel(self) -> Kernel:
        references, keys = _padded(self._references, np.float32), _padded(self._keys, np.int32)
        shape = *self._references.shape, self._n_stops
        return Kernel(_mix, references, self._walk_references, keys, *shape, by_subset=self._by_subset)


def _padded(rows: np.ndarray, dtype: type) -> np.ndarray:
    """Flat, with room for the last row's last vector."""
    return np.concatenate([rows.ravel(), np.zeros(_LANES)], dtype=dtype, casting="unsafe")


def _mix(
    references: Floats,
    walk_references: Longs,
    all_keys: Ints,
    n_references: Int,
    width: Int,
    n_stops: Int,
    _n_places: Int,
    coded: Floats,
    n_rows: Int,
    first_walk: Int,
    n_walks: Int,
    mixtures: Floats,
    all_places: Longs,
    *,
    by_subset: bool,
) -> Int:
    count, changes = Variable(0), local(I64, 1 if by_subset else n_stops)
    for row in span(0, n_rows):
        for walk in span(first_walk, first_walk + n_walks):
            own, reference = coded + row * width, references + walk_references[walk] * width
            keys, places = all_keys + walk * width, all_places + (row * n_walks + walk - first_walk) * n_stops
            end = Variable(0)  # the first stop that is the row itself
            for stop in span(0, 0 if by_subset else n_stops):
                changes[stop] = 0
            for feature in span(0, width):
                key = keys[feature]
                with when(own.of(I32)[feature].differs(reference.of(I32)[feature]) & key.differs(NEVER)):
                    if by_subset:
                        end.value |= key
                    else:
                        changes[key + 1], end.value = 1, greater(end.value, key + 1)
            places[0] = walk_references[walk]
            for stop in span(1, n_stops):
                like = stop & end.value if by_subset else where(changes[stop].equals(0), stop - 1, stop)
                with when(like < stop):
                    places[stop] = places[like]
                with when(like.equals(stop) & stop.equals(end.value)):
                    places[stop] = n_references + row
                with when(like.equals(stop) & stop.differs(end.value)):
                    mixture, places[stop] = (
                        mixtures + count.value * width,
                        n_references + n_rows + count.value,
                    )
                    for at in span(0, width, _LANES):
                        key = keys.load(at, _LANES)
                        is_own = (key & stop).differs(0) if by_subset else key < stop
                        mixture[at] = where(is_own, own.load(at, _LANES), reference.load(at, _LANES))
                    count.value += 1
            places[n_stops - 1] = n_references + row
    return count.value
