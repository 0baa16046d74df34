"""Coded training rows, and how some of them are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

_RARE_CLASS_ROWS = 200


@dataclass(frozen=True)
class Rows:
    coded: np.ndarray
    """float32 [rows, features], with NaN for missing."""
    targets: np.ndarray
    """int64 class numbers, or float64 values."""
    weights: np.ndarray
    """float64, positive."""
    groups: np.ndarray | None = None
    """Rows of one group are held out together."""
    times: np.ndarray | None = None
    """The latest rows are the ones held out."""
    texts: np.ndarray | None = None
    """The cells of the columns that are read as text, until the rows are encoded."""
    taught: np.ndarray | None = None
    """float64 [rows, outputs]: a teacher's answers, which encodings then learn in place of the targets."""
    places: np.ndarray | None = None
    """Where the rows are in the table that a teacher is asked about."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind == "i"

    def class_counts(self, n_classes: int) -> np.ndarray:
        """Each class's rows, whatever their weights. Empty for a regression."""
        return np.bincount(self.targets, minlength=n_classes) if n_classes else np.empty(0)

    def take(self, chosen: np.ndarray) -> "Rows":
        """The rows at these places, or under this mask."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: array[chosen] for name, array in arrays.items() if array is not None})

    def sample(self, most: int, seed: int) -> "Rows":
        """These rows, or `most` of them at random."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most, replace=False)))

    def sample_keeping_rare_classes(self, most: int, seed: int) -> "Rows":
        """Like `sample`, but a rare class keeps more than its share, and its rows weigh that much less."""
        if len(self) <= most or not self.has_classes:
            return self.sample(most, seed)
        counts = np.bincount(self.targets)
        least = min(_RARE_CLASS_ROWS, most // (4 * len(counts)) + 1)
        kept = np.maximum(counts * most // len(self), np.minimum(counts, least))
        order = np.random.default_rng(seed).permutation(len(self))
        by_class = np.split(order[np.argsort(self.targets[order], kind="stable")], np.cumsum(counts)[:-1])
        some = self.take(np.sort(np.concatenate([of[:n] for of, n in zip(by_class, kept, strict=True)])))
        stands_for = counts[some.targets] / kept[some.targets]
        return replace(some, weights=some.weights * stands_for / stands_for.mean())


def joined(several: Sequence[Rows]) -> Rows:
    names = [field.name for field in fields(Rows) if getattr(several[0], field.name) is not None]
    return Rows(**{name: np.concatenate([getattr(rows, name) for rows in several]) for name in names})


def fold_numbers(rows: Rows, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Groups stay whole; otherwise each class is dealt out evenly."""
    rng = np.random.default_rng(seed)
    if rows.groups is not None:
        names, group = np.unique(rows.groups, return_inverse=True)
        return rng.permutation(len(names))[group] % count
    order = rng.permutation(len(rows))
    if rows.has_classes:
        order = order[np.argsort(rows.targets[order], kind="stable")]
    return order.argsort() % count


def held_out_mask(rows: Rows, fraction: float, seed: int) -> np.ndarray:
    """Which rows to hold out: the latest, whole groups, or at random within each class.

    A random choice leaves every class a training row. The mask is all false where nothing can be spared.
    """
    rng = np.random.default_rng(seed)
    wanted = fraction * len(rows)
    if rows.times is not None:
        # Rows of one moment stay together, or the future would leak into training.
        moments, counts = np.unique(rows.times, return_counts=True)
        later = np.cumsum(counts[::-1])[::-1]
        if len(moments) < 2:
            return np.zeros(len(rows), dtype=bool)
        return rows.times >= moments[1 + np.abs(later[1:] - wanted).argmin()]
    if rows.groups is not None:
        _, group, counts = np.unique(rows.groups, return_inverse=True, return_counts=True)
        order = rng.permutation(len(counts))
        if len(order) < 2:
            return np.zeros(len(rows), dtype=bool)
        # A group far larger than is wanted goes last, or it could leave few rows to learn from.
        order = order[np.argsort(np.maximum(counts[order], 2 * wanted), kind="stable")]
        taken = 1 + np.abs(np.cumsum(counts[order])[:-1] - wanted).argmin()
        return np.isin(group, order[:taken])
    mask = np.zeros(len(rows), dtype=bool)
    strata = rows.targets if rows.has_classes else np.zeros(len(rows), dtype=np.int64)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        # Rounding at random keeps the share right when classes are many and small.
        count = min(int(fraction * len(members) + rng.random()), len(members) - 1)
        mask[members[:count]] = True
    return mask
