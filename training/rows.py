"""Coded training rows, and how some of them are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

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
    exposures: np.ndarray | None = None
    """Where `targets` are rates, what the amounts were divided by. The weights allow for it."""
    power: float = 0.0
    """The variance power of a regression's loss: 0 for squared error, and otherwise the link is the log."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind == "i"

    def class_counts(self, n_classes: int) -> np.ndarray:
        """Each class's rows, whatever their weights. Empty for a regression."""
        return np.bincount(self.targets, minlength=n_classes) if n_classes else np.empty(0)

    @property
    def loss_weights(self) -> np.ndarray:
        """Scaled so that the mean of the rows' weighted losses is the mean loss, in the target's units."""
        return self.weights / self.amounts().weights.mean()

    def extremes(self) -> np.ndarray:
        """[features, 2]: each one's least and greatest value."""
        return np.column_stack([np.fmin.reduce(self.coded), np.fmax.reduce(self.coded)])

    def amounts(self) -> "Rows":
        """With rates multiplied by their exposures again."""
        if self.exposures is None:
            return self
        return replace(
            self,
            targets=self.targets * self.exposures,
            weights=self.weights / self.exposures ** (2 - self.power),
            taught=None if self.taught is None else self.exposed(self.taught),
            exposures=None,
        )

    def exposed(self, answers: np.ndarray) -> np.ndarray:
        """Answers for these rows, as answers for `amounts()`."""
        return answers if self.exposures is None else answers * self.exposures[:, None]

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def take(self, chosen: np.ndarray) -> "Rows":
        """The rows at these places, or under this mask."""
        taken: dict[str, Any] = {name: array[chosen] for name, array in self.arrays.items()}
        return replace(self, **taken)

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
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(rows, name) for rows in several]) for name in several[0].arrays
    }
    return replace(several[0], **arrays)


def stand_in_targets(answers: np.ndarray) -> np.ndarray:
    """For rows that have no targets: a model's values, or classes drawn by its probabilities."""
    if answers.shape[1] == 1:
        return answers[:, 0].astype(np.float64)
    draws = np.random.default_rng(0).random((len(answers), 1))
    return (answers[:, :-1].cumsum(axis=1) < draws).sum(axis=1, dtype=np.int64)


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
