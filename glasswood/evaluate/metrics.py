"""How good answers are, in NumPy alone, so that a plain install can evaluate."""

from collections.abc import Sequence

import numpy as np

from glasswood.evaluate.metric_names import loss_metric

_CALIBRATION_BINS = 15
_LEAST_VALUE = 1e-30
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def score_answers(
    answers: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    positive: int | None = None,
    threshold: float | None = None,
    power: float = 0.0,
) -> dict[str, float]:
    """Every metric that applies. `answers` is [rows, outputs]; `targets` are class numbers or values.

    `power` is a regression's variance power; unless it is 0, the deviance of that power comes first.
    A metric that these rows leave undefined, such as AUC with one class, is left out.
    """
    answers = answers.astype(np.float64)
    weights = np.ones(len(targets)) if weights is None else weights
    if answers.shape[1] == 1:
        return _value_scores(answers[:, 0], targets, weights, power)
    labels = chosen_labels(answers, positive, threshold)
    right = labels == targets
    totals = np.bincount(targets, weights)
    given = answers[np.arange(len(targets)), targets]
    _, confidence, accuracy, share = calibration_bins(answers, targets, weights)
    scores = {
        "accuracy": np.average(right, weights=weights),
        "balanced_accuracy": (np.bincount(targets, weights * right)[totals > 0] / totals[totals > 0]).mean(),
        "log_loss": np.average(-np.log(given.clip(1e-15)), weights=weights),
        "calibration_error": np.abs(confidence - accuracy) @ share,
    }
    if positive is not None and (totals > 0).sum() == 2:
        is_positive = targets == positive
        _, hits, false_alarms = _counts_by_cut(answers[:, positive], is_positive, weights)
        recall = np.append(0, hits / hits[-1])
        scores["auc"] = np.trapezoid(recall, np.append(0, false_alarms / false_alarms[-1]))
        scores["pr_auc"] = np.diff(recall) @ (hits / np.maximum(hits + false_alarms, 1e-300))
        rates = _rates(labels == positive, is_positive, weights)
        scores |= {name: rates[name] for name in ("precision", "recall", "f1")}
    return {name: float(score) for name, score in scores.items()}


def deviances(values: np.ndarray, targets: np.ndarray, power: float) -> np.ndarray:
    """Each row's Tweedie deviance: at power 0 the squared error, at 1 Poisson's and at 2 the gamma's."""
    if not power:
        return np.square(values - targets)
    values = np.maximum(values, _LEAST_VALUE, dtype=np.float64)
    ratios = targets / values
    if power == 1:
        halves = ratios * np.log(np.where(targets > 0, ratios, 1)) - ratios + 1
    elif power == 2:
        halves = ratios - np.log(ratios) - 1
    else:
        halves = (ratios ** (2 - power) / (2 - power) - ratios) / (1 - power) + 1 / (2 - power)
    return 2 * values ** (2 - power) * halves


def outside_deviance(targets: np.ndarray, power: float) -> np.ndarray:
    """Which targets have no deviance of this power: the negative ones, and for the gamma's, 0 too."""
    return (targets <= 0 if power == 2 else targets < 0) & (power > 0)


def chosen_labels(answers: np.ndarray, positive: int | None, threshold: float | None) -> np.ndarray:
    """Each row's class number: by the threshold if there is one, else the likeliest."""
    if positive is None or threshold is None:
        return answers.argmax(axis=1)
    return np.where(_reaches(answers[:, positive], threshold), positive, 1 - positive)


def calibration_bins(
    answers: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Of 15 equal bins of the top probability, those with rows: number, mean confidence, accuracy, share."""
    confidence = answers.max(axis=1)
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    totals = np.bincount(bins, weights)
    used = np.flatnonzero(totals)
    mean_confidence, accuracy = (
        np.bincount(bins, weights * values)[used] / totals[used]
        for values in (confidence, answers.argmax(axis=1) == targets)
    )
    return used, mean_confidence, accuracy, totals[used] / totals.sum()


def threshold_table(
    probability: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray | None = None,
    thresholds: Sequence[float] = _THRESHOLDS,
) -> list[dict[str, float]]:
    """For each threshold: the share flagged, precision, recall, f1 and accuracy."""
    weights = np.ones(len(probability)) if weights is None else weights
    return [
        {"threshold": cut, **_rates(_reaches(probability, cut), is_positive, weights)} for cut in thresholds
    ]


def best_threshold(
    probability: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, metric: str
) -> float:
    """The threshold with the best accuracy or balanced accuracy, or for any other metric the best f1."""
    cuts, hits, false_alarms = _counts_by_cut(probability, is_positive, weights)
    if metric == "accuracy":
        merit = hits - false_alarms
    elif metric == "balanced_accuracy":
        merit = hits / hits[-1] - false_alarms / false_alarms[-1]
    else:
        merit = hits / (hits + false_alarms + hits[-1])
    best = merit.argmax()
    return float((cuts[best] + np.append(cuts, 0)[best + 1]) / 2)  # midway to the next row


def _reaches(probability: np.ndarray, threshold: float) -> np.ndarray:
    """In float32, as a served model compares."""
    return probability.astype(np.float32) >= np.float32(threshold)


def _counts_by_cut(
    probability: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct probability, falling, with the weight of positives and of negatives at or above it."""
    negated, place = np.unique(-probability, return_inverse=True)
    hits, false_alarms = (np.bincount(place, weights * side).cumsum() for side in (is_positive, ~is_positive))
    return -negated, hits, false_alarms


def _rates(flagged: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    hits, n_flagged, n_positive = (
        float(weights @ rows) for rows in (flagged & is_positive, flagged, is_positive)
    )
    return {
        "flagged": n_flagged / float(weights.sum()),
        "precision": hits / n_flagged if hits else 0.0,
        "recall": hits / n_positive if hits else 0.0,
        "f1": 2 * hits / (n_flagged + n_positive) if hits else 0.0,
        "accuracy": float(np.average(flagged == is_positive, weights=weights)),
    }


def _value_scores(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray, power: float
) -> dict[str, float]:
    squared = np.average((values - targets) ** 2, weights=weights)
    variance = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
    scores = {}
    if power and not outside_deviance(targets, power).any():
        scores[loss_metric(power)] = float(np.average(deviances(values, targets, power), weights=weights))
    scores |= {
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.average(np.abs(values - targets), weights=weights)),
    }
    return scores | {"r2": float(1 - squared / variance)} if variance > 0 else scores
