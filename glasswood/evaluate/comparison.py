"""Two models on the same rows. Both are scored on each resample, so the rows' own luck cancels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from glasswood.errors import InputError, quoted
from glasswood.evaluate.metric_names import LOWER_IS_BETTER
from glasswood.evaluate.scoring import Scoring
from glasswood.evaluate.uncertainty import Interval, bootstrap_intervals
from glasswood.predict.classes import find_class

Verdict = Literal["better", "worse", "unclear"]

_ROUNDING = 1e-6
"""Of a score: a smaller difference may come from float32 alone, as between two devices."""


@dataclass(frozen=True)
class Difference:
    model: float
    other: float
    difference: float
    """`model` less `other`."""
    interval: Interval | None
    """Of the difference, at 95 %. None if there are too few rows."""
    verdict: Verdict
    """On `model`; `unclear` if the interval holds 0."""


@dataclass(frozen=True)
class Comparison:
    rows: int
    metrics: dict[str, Difference]
    disagreement: float
    """The share of rows whose labels differ; for a regression, the mean absolute difference of the values."""
    metric: str
    """The first model's loss."""
    verdict: Verdict
    """On the first model, by that loss."""


def compare_answers(
    answers: np.ndarray,
    other_answers: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    scoring: Scoring,
    other_scoring: Scoring,
) -> Comparison:
    """Each model's answers are [rows, outputs] in its own order of classes; `targets` follow the first's.

    Each keeps its own threshold. The positive class and the loss are the first's.
    """
    order = class_order(scoring, other_scoring)
    threshold = other_scoring.threshold
    if threshold is not None and order[scoring.positive or 0] != other_scoring.positive:
        # A row exactly at the threshold stays in the other's positive class.
        threshold = float(np.nextafter(np.float32(1 - threshold), np.float32(np.inf)))
    other_scoring, counts = replace(scoring, threshold=threshold), weights > 0
    answers, other_answers = answers[counts], other_answers[counts][:, order]
    targets, weights = targets[counts], weights[counts]

    def both_scores(rows: np.ndarray) -> dict[str, tuple[float, float]]:
        own = scoring.scores(answers[rows], targets[rows], weights[rows])
        other = other_scoring.scores(other_answers[rows], targets[rows], weights[rows])
        return {name: (own[name], other[name]) for name in own if name in other}

    differences = bootstrap_intervals(
        lambda rows: {name: own - other for name, (own, other) in both_scores(rows).items()}, len(targets)
    )
    metrics = {
        name: Difference(own, other, *differences[name], _verdict(name, other, differences[name][1]))
        for name, (own, other) in both_scores(np.arange(len(targets))).items()
    }
    if scoring.classes:
        gaps = scoring.labels(answers) != other_scoring.labels(other_answers)
    else:
        gaps = np.abs(answers[:, 0] - other_answers[:, 0])
    metric = scoring.loss_metric if scoring.loss_metric in metrics else "rmse"
    disagreement = float(np.average(gaps, weights=weights))
    return Comparison(len(targets), metrics, disagreement, metric, metrics[metric].verdict)


def class_order(scoring: Scoring, other: Scoring) -> list[int]:
    """For each output of the first model, its place in the other's. Raises if they predict unlike things."""
    try:
        order = [find_class(other.classes, label) for label in scoring.classes]
    except InputError:
        order = None
    if order is None or sorted(order) != list(range(len(other.classes))):
        own, others = (
            f"the classes {quoted(list(each.classes), 120)}" if each.classes else "a number"
            for each in (scoring, other)
        )
        raise InputError(f"the models cannot be compared: one predicts {own}, and the other {others}")
    return order or [0]


def _verdict(metric: str, score: float, interval: Interval | None) -> Verdict:
    slack = _ROUNDING * abs(score)
    if interval is None or (interval[0] <= slack and interval[1] >= -slack):
        return "unclear"
    return "better" if (interval[1] < 0) == (metric in LOWER_IS_BETTER) else "worse"
