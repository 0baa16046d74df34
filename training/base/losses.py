"""Losses on validation rows, kept in pieces so that two models can be compared with a standard error."""

import math

import numpy as np

from training.base.job import Aim
from training.rows import Rows

_POWERS = 2 ** np.arange(-1.5, 1.6, 0.5, dtype=np.float32)
_FLOOR = 1e-4
_ROUNDING = 1e-6
_BLOCKS = 10
_LEAST_BLOCK = 30


def loss_pieces(answers: np.ndarray, rows: Rows, aim: Aim | None = None) -> np.ndarray:
    """Numbers whose mean is the loss: by row, or by block of rows for a metric that needs many.

    With no aim it is the squared error, or the log loss at the best temperature, since calibration
    mends mere overconfidence afterwards.
    """
    if aim is not None and aim.metric not in ("log_loss", "rmse", "r2"):
        count = int(np.clip(len(rows) // _LEAST_BLOCK, 1, _BLOCKS))
        blocks = np.array_split(np.random.default_rng(0).permutation(len(rows)), count)
        return np.array([aim.loss(answers[block], rows.take(block)) for block in blocks])
    weights = rows.weights / rows.weights.mean()
    if not rows.has_classes:
        return (answers[:, 0] - rows.targets) ** 2 * weights
    # The floor keeps every power within range, and NumPy is quickest with the rows last.
    logs = np.log(np.ascontiguousarray(answers.T) + _FLOOR)
    logs = (logs - logs[rows.targets, np.arange(len(rows))]).astype(np.float32)
    by_power = np.log(np.exp(_POWERS[:, None, None] * logs).sum(axis=1)) * weights
    return by_power[by_power.sum(axis=1).argmin()]


def clearly_worse(pieces: np.ndarray, other: np.ndarray, errors: float = 1.0) -> bool:
    """Whether the first loss exceeds the other by more than this many standard errors of their difference."""
    excess = pieces - other
    return bool(excess.mean() > errors * excess.std() / math.sqrt(len(excess)) + _ROUNDING * other.mean())
