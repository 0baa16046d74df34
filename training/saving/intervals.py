"""Fits conformal intervals to a regression's errors on held-out rows.

A row's score is its error over its spread. The spread is learned from the same rows, so each score comes from
a spread that was fitted to the other folds.
"""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import Column, features_of
from glasswood.model.intervals import LEVELS, Intervals, SpreadFactor, source_places, step_numbers
from training.rows import Rows, fold_numbers

_FEWEST_ROWS, _FEWEST_ROWS_FOR_SPREAD, _MOST_ROWS = 5, 50, 20_000
_FOLDS = 5
_STEPS = 32
_ROUNDS, _RATE = 120, 0.1
_PRIOR_ROWS = 20
_POWERS = (1.0, 0.75, 0.5, 0.25)
_USUAL_LEVELS = np.isin(LEVELS.round(2), (0.85, 0.9, 0.95))
_NARROWER = 0.96


def fit_intervals(columns: Sequence[Column], rows: Rows, answers: np.ndarray) -> Intervals | None:
    """`answers` are from before the model learned from `rows`. None for classes or too few rows."""
    if rows.has_classes or np.count_nonzero(rows.weights) < _FEWEST_ROWS:
        return None
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))[:_MOST_ROWS]
    rows, values = rows.take(chosen), answers[chosen, 0].astype(np.float32)
    errors, weights = np.abs(rows.targets - values), rows.weights / rows.weights.mean()
    scores, factors = errors, []
    if len(rows) >= _FEWEST_ROWS_FOR_SPREAD and errors.any():
        places = source_places(features_of(columns))
        inputs = {None: values} | {name: rows.coded[:, place] for name, place in places.items()}
        edges = [_edges(each) for each in inputs.values()]
        steps = np.array([step_numbers(*pair) for pair in zip(edges, inputs.values(), strict=True)])
        steps[np.isnan(list(inputs.values()))] = _STEPS
        logs, log_spreads = _cross_fitted(steps, errors, weights, fold_numbers(rows, _FOLDS, seed=0))
        scores = errors / np.exp(log_spreads)
        factors = [
            _factor(name, *fitted)
            for name, *fitted in zip(inputs, edges, logs, strict=True)
            if fitted[1].any()
        ]
    quantiles = tuple(_conformal_quantiles(scores, weights).tolist())
    return Intervals(len(rows), quantiles, tuple(factors), bool(rows.targets.min() >= 0))


def _edges(values: np.ndarray) -> np.ndarray:
    present = values[~np.isnan(values)]
    if not len(present):
        return present
    return np.unique(np.quantile(present, np.arange(1, _STEPS) / _STEPS, method="lower"))


def _factor(name: str | None, edges: np.ndarray, logs: np.ndarray) -> SpreadFactor:
    present = logs[: len(edges) + 1].round(4)
    rises = np.diff(present) != 0
    kept = [present[0], *present[1:][rises], logs[-1].round(4)]
    return SpreadFactor(name, tuple(edges[rises].tolist()), tuple(map(float, kept)))


def _cross_fitted(
    steps: np.ndarray, errors: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The folds' mean factors, and each row's spread from its own fold's; all as logarithms.

    The number of rounds, and a power that tempers them, are chosen by the interval score, among the choices
    that are narrower than a constant width. Width alone would give up on the noisiest rows.
    """
    sizes = errors / np.average(errors, weights=weights)
    log_spreads, fits = np.zeros((_ROUNDS // 10, len(errors))), []
    for fold in np.unique(folds):
        own = folds == fold
        fits.append(_boosted(steps[:, ~own], sizes[~own], weights[~own]))
        log_spreads[:, own] = fits[-1][:, np.arange(len(steps))[:, None], steps[:, own]].sum(axis=1)

    def half_widths(spreads: np.ndarray) -> np.ndarray:
        return _conformal_quantiles(sizes / spreads, weights)[_USUAL_LEVELS, None] * spreads

    allowed = _NARROWER * half_widths(np.ones(len(sizes))).mean()

    def demerits(choice: tuple[int, float]) -> tuple[float, float]:
        halves = half_widths(np.exp(choice[1] * log_spreads[choice[0]]))
        misses = np.maximum(sizes - halves, 0) / (1 - LEVELS[_USUAL_LEVELS, None])
        return max((halves @ weights).mean() / len(sizes), allowed), ((halves + misses) @ weights).mean()

    choices = [(stage, power) for stage in range(len(log_spreads)) for power in _POWERS]
    stage, power = min(choices, key=demerits)
    return power * np.mean(fits, axis=0)[stage], power * log_spreads[stage]


def _boosted(steps: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[stages, inputs, steps + 1]: stumps boosted under the gamma loss, after every tenth round."""
    n_inputs, n_rows = steps.shape
    cells = (steps + np.arange(n_inputs)[:, None] * (_STEPS + 1)).ravel()

    def below_each_cut(amounts: np.ndarray) -> np.ndarray:
        totals = np.bincount(cells, np.tile(amounts, n_inputs), n_inputs * (_STEPS + 1))
        return totals.reshape(n_inputs, -1).cumsum(axis=1)

    logs, log_spreads, stages = np.zeros((n_inputs, _STEPS + 1)), np.zeros(n_rows), []
    left = below_each_cut(weights)
    left, right = left + _PRIOR_ROWS, weights.sum() - left + _PRIOR_ROWS
    for done in range(1, _ROUNDS + 1):
        # One wild error must not widen the intervals of all rows like it.
        ratios = np.minimum(sizes / np.exp(log_spreads), 5)
        gradient = below_each_cut(weights * (ratios - weights @ ratios / (weights.sum() or 1)))
        which, cut = np.unravel_index((gradient**2 * (1 / left + 1 / right)).argmax(), gradient.shape)
        shares = np.where(np.arange(_STEPS + 1) <= cut, 1 / left[which, cut], -1 / right[which, cut])
        change = _RATE * gradient[which, cut] * shares
        logs[which] += change
        log_spreads += change[steps[which]]
        if done % 10 == 0:
            stages.append(logs.copy())
    return np.array(stages)


def _conformal_quantiles(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At each level, the score that a new row stays within at least that often."""
    order = scores.argsort()
    # The new row counts too, with a weight like the others'.
    covered = weights[order].cumsum() / (weights.sum() + np.average(weights, weights=weights))
    ranks = np.minimum(covered.searchsorted(LEVELS - 1e-9), len(scores) - 1)
    # Few rows cannot show a high level. Past the greatest score, the tail is taken to be exponential.
    beyond = np.maximum(np.log((1 - covered[-1]) / (1 - LEVELS)), 0)
    return scores[order][ranks] + beyond * np.average(scores, weights=weights)
