"""Whether a student is clearly worse than its teacher, by paired differences on held-out rows."""

from dataclasses import replace

import numpy as np

from glasswood.evaluate.metrics import deviances
from training.base.losses import clearly_worse, loss_exponent
from training.rows import Rows

_STANDARD_ERRORS = 1.645  # one-sided, at 95 %
_LEAST_PROBABILITY = 1e-15  # as the published log loss has it


def row_losses(answers: np.ndarray, rows: Rows) -> np.ndarray:
    """Each row's log loss or deviance, weighted."""
    if rows.has_classes:
        losses = -np.log(answers[np.arange(len(rows)), rows.targets].clip(_LEAST_PROBABILITY))
    else:
        losses = deviances(answers[:, 0], rows.targets, rows.power)
    return losses * rows.loss_weights


def mean_loss(answers: np.ndarray, rows: Rows) -> float:
    """The log loss, the RMSE or the mean deviance."""
    return float(row_losses(answers, rows).mean() ** loss_exponent(rows))


def falls_short(student: np.ndarray, teacher: np.ndarray, rows: Rows, tolerance: float) -> bool:
    """Whether the student's loss is clearly more than `tolerance` of the teacher's above it."""
    allowed = (1 + tolerance) ** (1 / loss_exponent(rows))
    return clearly_worse(row_losses(student, rows), allowed * row_losses(teacher, rows), _STANDARD_ERRORS)


def loss_against_teacher(answers: np.ndarray, rows: Rows) -> float:
    """The same, with the teacher's answers in place of the targets."""
    assert rows.taught is not None
    if not rows.has_classes:
        return mean_loss(answers, replace(rows, targets=rows.taught[:, 0]))
    losses = -(rows.taught * np.log(answers.clip(_LEAST_PROBABILITY))).sum(axis=1)
    return float(np.average(losses, weights=rows.weights))
