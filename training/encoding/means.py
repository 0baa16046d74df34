"""Smoothed target means and counts, for a category or for several columns together."""

from collections.abc import Iterable

import numpy as np

from glasswood.columns.encoder import MeanTable

_SMOOTHING = (2.0, 30.0)  # in rows


def joint_numbers(keys: np.ndarray) -> np.ndarray:
    """int [rows, keys] to one number from 0 for each different row. Three keys of 21 bits fit an int64."""
    return np.unique(keys @ (1 << 21 * np.arange(keys.shape[1])), return_inverse=True)[1]


def fit_means(
    keys: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
) -> tuple[MeanTable, np.ndarray]:
    """The table from all rows, and the rows' cross-fitted features. `weights` have mean 1."""
    entry = joint_numbers(keys)
    n_entries, prior = entry.max() + 1, np.average(outcomes, axis=0, weights=weights)
    centred = outcomes - prior

    def totals(counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = [np.bincount(entry, counted * outcome, n_entries) for outcome in centred.T]
        return np.column_stack(sums), np.bincount(entry, counted, n_entries)[:, None]

    def features(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.hstack([prior + sums / (counts + smoothing), counts])

    sums, counts = totals(weights)
    smoothing = _smoothing(sums, counts, np.square(weights[:, None] * centred).sum(), weights)
    cross_fitted = np.empty((len(keys), len(prior) + 1), np.float32)
    for own, taught_by in folds:
        cross_fitted[own] = features(*(total[entry[own]] for total in totals(weights * taught_by)))
    cells = np.empty((n_entries, keys.shape[1]), np.int32)
    cells[entry] = keys
    values = np.vstack([features(sums, counts), [*prior, 0]])
    return MeanTable(cells, values.astype(np.float32)), cross_fitted


def _smoothing(sums: np.ndarray, counts: np.ndarray, squares: float, weights: np.ndarray) -> float:
    """Empirical Bayes: the variance within entries over that between them, from pairs of rows in one."""
    pairs = np.square(counts).sum() - weights @ weights
    between = (np.square(sums).sum() - squares) / max(pairs, 1)
    return float(np.clip(squares / (weights @ weights) / max(between, 1e-300) - 1, *_SMOOTHING))
