"""Cross-fitting: a row's encoding is learned from other rows, so that it never sees its own label."""

from collections.abc import Iterator

import numpy as np

from training.rows import Rows, fold_numbers


def cross_fitting(rows: Rows, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each fold, two masks: its rows, and those that they may learn from.

    A group stays in one fold. With times, a fold is a span of them and learns only from earlier ones.
    """
    folds = fold_numbers(rows, count, seed)
    together = np.ones(len(rows), bool)
    if rows.times is not None:
        moments = np.unique(rows.times)
        ends = np.quantile(rows.times, np.arange(1, count) / count, method="lower")
        spans = np.searchsorted(np.unique(ends.clip(max=moments[-2:][0])), rows.times)
        # Rows of one moment may teach each other, which matters where it is the first, and a large one.
        together = (spans == 0) & (np.ptp(rows.times[spans == 0]) == 0)
        yield from ((spans == span, spans < span) for span in np.unique(spans[~together]))
    yield from (
        (together & (folds == fold), together & (folds != fold)) for fold in np.unique(folds[together])
    )


def evidence(features: np.ndarray, outcomes: np.ndarray) -> float:
    """The strongest agreement of each feature with its own column of `outcomes`, in standard errors."""
    present = ~np.isnan(features).any(axis=1)
    if not present.any():
        return 0.0
    features, outcomes = (each[present] - each[present].mean(axis=0) for each in (features, outcomes))
    spreads = np.sqrt(np.square(features).sum(axis=0) * np.square(outcomes).mean(axis=0))
    return float(np.max((features * outcomes).sum(axis=0) / np.maximum(spreads, 1e-300)))
