"""`--threshold auto`: the probability from which a label is positive, chosen on validation rows."""

from typing import NamedTuple

import numpy as np

from glasswood.errors import InputError
from glasswood.evaluate.metrics import best_threshold
from training.base.losses import clearly_worse
from training.rows import Rows

Validation = tuple[Rows, np.ndarray]
"""Rows, and the answers for them."""


class Costs(NamedTuple):
    false_positive: float
    false_negative: float

    def of_rows(self, answers: np.ndarray, rows: Rows, positive: int, threshold: float) -> np.ndarray:
        """What each row's label costs, weighted."""
        flagged = answers[:, positive].astype(np.float32) >= np.float32(threshold)
        costs = np.where(
            rows.targets == positive, ~flagged * self.false_negative, flagged * self.false_positive
        )
        return costs * rows.weights / rows.weights.mean()


def tuned_threshold(validation: Validation | None, positive: int, metric: str | None) -> float:
    if validation is None or len(np.unique(validation[0].targets)) < 2:
        raise InputError(
            "--threshold auto needs validation rows of both classes, and this fit had none; "
            "give more rows, --set calibrate=true, or a number"
        )
    rows, answers = validation
    return best_threshold(answers[:, positive], rows.targets == positive, rows.weights, metric or "f1")


def cheapest_threshold(validation: Validation | None, positive: int, costs: Costs) -> float:
    """That of Bayes's rule, unless the validation rows clearly favour another.

    The rule is exact for calibrated probabilities, while the rows' own best threshold is noisy.
    """
    bayes = costs.false_positive / sum(costs)
    if validation is None or len(np.unique(validation[0].targets)) < 2:
        return bayes
    rows, answers = validation
    is_positive = rows.targets == positive
    stakes = rows.weights * np.where(is_positive, costs.false_negative, costs.false_positive)
    best = best_threshold(answers[:, positive], is_positive, stakes, "accuracy")
    by_bayes, by_best = (costs.of_rows(answers, rows, positive, threshold) for threshold in (bayes, best))
    return best if clearly_worse(by_bayes, by_best, errors=2.5) else bayes
