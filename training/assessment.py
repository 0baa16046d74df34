"""Fits an estimator to a table, and scores it on rows that had no part in fitting or choosing."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from glasswood.columns.kinds import Label
from glasswood.errors import InputError
from glasswood.evaluate.metric_names import (
    CLASS_METRICS,
    TWO_CLASS_METRICS,
    VALUE_METRICS,
    loss_metric,
    loss_name,
)
from glasswood.evaluate.metrics import chosen_labels, score_answers
from glasswood.store.manifest import HeldOut
from training.base.estimator import TableEstimator
from training.base.exposure import check_exposures, check_targets, feature_place
from training.base.job import LABEL_METRICS, Aim
from training.base.losses import clearly_worse
from training.columns.dataset import Dataset
from training.distillation.verdict import row_losses
from training.rows import Rows, held_out_mask, joined
from training.saving.export import decision_rule
from training.thresholds import Costs, cheapest_threshold, tuned_threshold

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 100_000
_FEWEST_ROWS = 10
_LOSS_ALLOWED, _RECALL_ALLOWED = 0.1, 0.05
_FEWEST_ROWS_TO_HALVE = 100


@dataclass(frozen=True)
class Assessment:
    positive: int | None
    threshold: float | None
    scores: HeldOut | None = None
    """None, like the rest, if no rows could be spared."""
    rows: Rows | None = None
    answers: np.ndarray | None = None
    """For `rows`, from before the estimator learned from them."""
    places: np.ndarray | None = None
    """Of `rows` in the dataset, or in the validation file."""
    cost: float | None = None
    """The mean for `rows`, if the threshold was chosen by costs."""
    why_no_scores: str = ""

    @property
    def unseen(self) -> tuple[Rows, np.ndarray] | None:
        return None if self.rows is None or self.answers is None else (self.rows, self.answers)


def fit_and_assess(
    estimator: TableEstimator,
    dataset: Dataset,
    *,
    valid: Rows | None,
    valid_chooses: bool,
    metric: str | None,
    positive: Label | None,
    threshold: float | Literal["auto"] | Costs | None,
    seed: int,
) -> Assessment:
    """The estimator ends up having learned from all of the dataset's rows, and from none of `valid`.

    If `valid_chooses`, half of `valid` takes the place of the estimator's own validation rows, if it can.
    """
    used, classes = np.flatnonzero(dataset.rows.weights > 0), dataset.classes
    rows, power = dataset.rows.take(used), estimator.variance_power
    _check_metric(metric, len(classes), power)
    if power:
        _check_amounts(dataset, rows, power, dataset.name)
        if valid is not None:
            _check_amounts(dataset, valid.take(valid.weights > 0), power, "--valid")
    if isinstance(threshold, Costs) and metric in LABEL_METRICS:
        raise InputError(f"--cost and --metric {metric} would both choose the threshold; give one")
    given = 0.5 if isinstance(threshold, str | Costs) else threshold
    place, cut = decision_rule(classes, rows.class_counts(len(classes)), positive, given)
    if classes:
        estimator.classes_ = np.array(classes)

    if valid is None:
        held = _held_out(rows, seed)
        first, places, method = rows.take(~held), used[held], _method(rows)
    elif valid_chooses and _can_be_halved(valid, rows):
        first, places = _with_half_for_choosing(rows, valid, seed)
        method = "the half of the validation file that did no choosing"
    else:
        first, places, method = rows, np.arange(len(valid)), "the validation file"
    judged = replace((dataset.rows if valid is None else valid).take(places), power=power)
    # Until the threshold is tuned, the labels say little: the best probabilities give it the most to work on.
    awaits_threshold = threshold == "auto" and metric in LABEL_METRICS
    aim = None if metric is None or awaits_threshold else Aim(metric, place, cut)
    estimator.fit_coded(
        dataset.columns, dataset.missing, first, refit=False, aim=aim, exposure=dataset.exposure
    )
    if place is not None and isinstance(threshold, Costs):
        cut = cheapest_threshold(estimator.validation_, place, threshold)
    elif place is not None and threshold == "auto":
        cut = tuned_threshold(estimator.validation_, place, metric)
    # Rows of the table are answered before the model learns from them, and another file's after.
    answers = _answers(estimator, judged) if valid is None and len(judged) else None
    if estimator.validation_ is not None or len(first) != len(rows):
        assessed = estimator.snapshot()
        estimator.refit(rows)
        if answers is not None and _falls_back(estimator.answer_rows(judged), answers, judged, place, cut):
            estimator.restore(assessed)
            estimator.notes_ = [
                *estimator.notes_,
                "Refitted on all rows, the model did not keep these scores at this threshold, so the saved "
                "one has not learned from the validation or held-out rows.",
            ]
    if not len(judged):
        return Assessment(place, cut, why_no_scores=_why_none_held_out(rows))
    answers = _answers(estimator, judged) if answers is None else answers
    metrics = score_answers(
        answers, judged.targets, judged.weights, positive=place, threshold=cut, power=power
    )
    cost = None
    if isinstance(threshold, Costs) and place is not None and cut is not None:
        cost = float(threshold.of_rows(answers, judged, place, cut).mean())
    return Assessment(place, cut, HeldOut(method, len(judged), metrics), judged, answers, places, cost)


def _falls_back(
    refitted: np.ndarray, assessed: np.ndarray, rows: Rows, positive: int | None, threshold: float | None
) -> bool:
    """Whether the refit does clearly worse on rows that it has since learned: in loss, or for some class.

    It keeps the first fit's calibrator and threshold, and a large leaf may now lie on their other side.
    """
    pairs = [(row_losses(refitted, rows), (1 + _LOSS_ALLOWED) * row_losses(assessed, rows))]
    if rows.has_classes:
        now, before = (
            chosen_labels(each, positive, threshold) != rows.targets for each in (refitted, assessed)
        )
        members = (rows.targets == number for number in np.unique(rows.targets))
        pairs += [
            (1.0 * now[own], before[own] + _RECALL_ALLOWED) for own in members if own.sum() >= _FEWEST_ROWS
        ]
    return any(clearly_worse(*pair, errors=2) for pair in pairs)


def _answers(estimator: TableEstimator, judged: Rows) -> np.ndarray:
    estimator.compare_on(judged)
    return estimator.answer_rows(judged)


def _can_be_halved(valid: Rows, rows: Rows) -> bool:
    """Not under groups or times, which the file's halves would share."""
    is_plain = rows.groups is None and rows.times is None
    return bool(is_plain and np.count_nonzero(valid.weights) >= _FEWEST_ROWS_TO_HALVE)


def _with_half_for_choosing(rows: Rows, valid: Rows, seed: int) -> tuple[Rows, np.ndarray]:
    """The table's rows with half of `valid` after them, and the places of the other half.

    Being the latest, the added rows are the ones that an estimator holds out, and no fold trains on them.
    """
    used = np.flatnonzero(valid.weights > 0)
    kept_back = held_out_mask(valid.take(used), 0.5, seed)
    moments = enumerate((rows, valid.take(used[~kept_back])))
    timed = [replace(some, times=np.full(len(some), moment)) for moment, some in moments]
    return joined(timed), used[kept_back]


def _held_out(rows: Rows, seed: int) -> np.ndarray:
    held = held_out_mask(rows, min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(rows)), seed)
    one_class_left = rows.has_classes and len(np.unique(rows.targets[~held])) < 2
    return np.zeros_like(held) if len(rows) < _FEWEST_ROWS or one_class_left else held


def _why_none_held_out(rows: Rows) -> str:
    option, keys = ("--group", rows.groups) if rows.times is None else ("--time", rows.times)
    if keys is None or len(rows) < _FEWEST_ROWS:
        return "There are too few rows to hold any out"
    if (keys == keys[0]).all():
        return f"The column of {option} is the same in every row"
    return f"Holding rows out by {option} would leave only one class to learn from"


def _method(rows: Rows) -> str:
    if rows.times is not None:
        return "the latest rows"
    return "random rows" if rows.groups is None else "whole groups"


def _check_amounts(dataset: Dataset, rows: Rows, power: float, source: str) -> None:
    """Before the split, or a bad row would be met only after the search, or would spoil the scores."""
    try:
        if dataset.exposure is not None:
            check_exposures(rows.coded[:, feature_place(dataset.columns, dataset.exposure)])
        check_targets(rows.targets, power)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _check_metric(metric: str | None, n_classes: int, power: float) -> None:
    for_values = list(dict.fromkeys([loss_metric(power), *VALUE_METRICS]))
    usable = [*CLASS_METRICS, *TWO_CLASS_METRICS * (n_classes == 2)] if n_classes else for_values
    if metric is not None and metric not in usable:
        task = f"{n_classes} classes" if n_classes else f"a regression with the {loss_name(power)} loss"
        raise InputError(f"--metric {metric} does not apply to {task}; use {', '.join(usable)}")
