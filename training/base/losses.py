"""Losses on validation rows, kept in pieces so that two models can be compared with a standard error."""

import math

import numpy as np

from glasswood.evaluate.metric_names import loss_metric
from glasswood.evaluate.metrics import deviances
from training.base.job import Aim
from training.rows import Rows

_POWERS = 2 ** np.arange(-1.5, 1.6, 0.5, dtype=np.float32)
_FLOOR = 1e-4
_ROUNDING = 1e-6
_BLOCKS = 10
_LEAST_BLOCK = 30


def loss_pieces(answers: np.ndarray, rows: Rows, aim: Aim | None = None) -> np.ndarray:
    """Numbers whose mean is the loss: by row, or by block of rows for a metric that needs many.

    With no aim it is the deviance, or the log loss at the best temperature, since calibration
    mends mere overconfidence afterwards.
    """
    by_row = (loss_metric(rows.power),) if rows.power else ("log_loss", "rmse", "r2")
    if aim is not None and aim.metric not in by_row:
        count = int(np.clip(len(rows) // _LEAST_BLOCK, 1, _BLOCKS))
        blocks = np.array_split(np.random.default_rng(0).permutation(len(rows)), count)
        return np.array([aim.loss(answers[block], rows.take(block)) for block in blocks])
    weights = rows.loss_weights
    if not rows.has_classes:
        return deviances(answers[:, 0], rows.targets, rows.power) * weights
    # The floor keeps every power within range, and NumPy is quickest with the rows last.
    logs = np.log(np.ascontiguousarray(answers.T) + _FLOOR)
    logs = (logs - logs[rows.targets, np.arange(len(rows))]).astype(np.float32)
    by_power = np.log(np.exp(_POWERS[:, None, None] * logs).sum(axis=1)) * weights
    return by_power[by_power.sum(axis=1).argmin()]


def loss_name_of(rows: Rows) -> str:
    return "log_loss" if rows.has_classes else loss_metric(rows.power)


def loss_exponent(rows: Rows) -> float:
    """What the mean of the rows' losses is raised to, to give the metric of that name."""
    return 1.0 if rows.has_classes or rows.power else 0.5


def clearly_worse(pieces: np.ndarray, other: np.ndarray, errors: float = 1.0) -> bool:
    """Whether the first loss exceeds the other by more than this many standard errors of their difference."""
    excess = pieces - other
    return bool(excess.mean() > errors * excess.std() / math.sqrt(len(excess)) + _ROUNDING * other.mean())
