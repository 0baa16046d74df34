"""Whether a student is clearly worse than its teacher, by paired differences on held-out rows."""

import numpy as np

from training.base.losses import clearly_worse
from training.rows import Rows

_STANDARD_ERRORS = 1.645  # one-sided, at 95 %
_LEAST_PROBABILITY = 1e-15  # as the published log loss has it


def metric_of(answers: np.ndarray) -> str:
    return "log_loss" if answers.shape[1] > 1 else "rmse"


def row_losses(answers: np.ndarray, rows: Rows) -> np.ndarray:
    """Each row's log loss or squared error, weighted."""
    if rows.has_classes:
        losses = -np.log(answers[np.arange(len(rows)), rows.targets].clip(_LEAST_PROBABILITY))
    else:
        losses = np.square(answers[:, 0] - rows.targets)
    return losses * rows.weights / rows.weights.mean()


def mean_loss(answers: np.ndarray, rows: Rows) -> float:
    """The log loss or the RMSE."""
    return float(row_losses(answers, rows).mean() ** (1 if rows.has_classes else 0.5))


def falls_short(student: np.ndarray, teacher: np.ndarray, rows: Rows, tolerance: float) -> bool:
    """Whether the student's loss is clearly more than `tolerance` of the teacher's above it."""
    allowed = (1 + tolerance) ** (1 if rows.has_classes else 2)
    return clearly_worse(row_losses(student, rows), allowed * row_losses(teacher, rows), _STANDARD_ERRORS)


def loss_against_teacher(answers: np.ndarray, rows: Rows) -> float:
    """The same, with the teacher's answers in place of the targets."""
    assert rows.taught is not None
    if not rows.has_classes:
        return float(np.average(np.square(answers - rows.taught)[:, 0], weights=rows.weights) ** 0.5)
    losses = -(rows.taught * np.log(answers.clip(_LEAST_PROBABILITY))).sum(axis=1)
    return float(np.average(losses, weights=rows.weights))
