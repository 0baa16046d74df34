"""All that `evaluate` says of one model's answers, as JSON can hold it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from glasswood.evaluate.groups import score_groups
from glasswood.evaluate.metrics import threshold_table
from glasswood.evaluate.scoring import Answered, Scoring


def summarise(answered: Answered, scoring: Scoring, by: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """`by` has the cells of each column to group the rows by."""
    answers, targets, weights = answered
    summary: dict[str, Any] = {"metrics": scoring.scores(*answered)}
    if scoring.classes:
        summary["by_class"] = _by_class(answered, scoring)
    if (positive := scoring.positive) is not None:
        summary |= {
            "positive": scoring.classes[positive],
            "threshold": scoring.threshold,
            "thresholds": threshold_table(answers[:, positive], targets == positive, weights),
        }
    if by:
        groups = (score_groups(column, cells, answered, scoring) for column, cells in by.items())
        summary["groups"] = [asdict(group) for own in groups for group in own]
    return summary


def _by_class(answered: Answered, scoring: Scoring) -> list[dict[str, Any]]:
    answers, targets, weights = answered
    count, predicted = len(scoring.classes), scoring.labels(answers)
    sizes = np.bincount(targets, minlength=count)
    hits = np.bincount(targets, weights * (predicted == targets), count)
    actual, flagged = (np.bincount(labels, weights, count) for labels in (targets, predicted))
    return [
        {
            "label": label,
            "rows": int(sizes[place]),
            "precision": float(hits[place] / flagged[place]) if flagged[place] else None,
            "recall": float(hits[place] / actual[place]) if actual[place] else None,
        }
        for place, label in enumerate(scoring.classes)
    ]
