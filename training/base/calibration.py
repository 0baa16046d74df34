"""Fits the calibrator to held-out predictions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from glasswood.model.head import Calibrator

# Standard deviations of the priors that keep a calibrator from few rows close to doing nothing.
_LOG_POWER_SPREAD = 0.5
_LOG_FLOOR_SPREAD = 3.0
_BIAS_SPREAD = 0.15
_SHIFT_SPREAD = 0.5
_USUAL_FLOOR = 1e-4


def fit_calibrator(
    probabilities: np.ndarray, targets: np.ndarray, weights: np.ndarray, class_weights: np.ndarray
) -> Calibrator:
    """The most probable calibrator given these rows, which may be none.

    `weights` leave the class weights out, so the result undoes them. Its bias starts at minus their log,
    which is exact for a model that fits the weighted rows perfectly, and the rows say how far to trust that.
    """
    probabilities = probabilities.astype(np.float64)
    n_rows, n_classes = probabilities.shape
    weights = weights / weights.mean() if n_rows else weights
    undo = -np.log(np.maximum(class_weights, 1e-12))
    undo -= undo.mean()
    # As in Platt scaling, allow for one error more than was seen: a flawless sample proves no certainty.
    smoothing = 1 / (n_rows + 2)
    wanted = np.full((n_rows, n_classes), smoothing / n_classes)
    wanted[np.arange(n_rows), targets] += 1 - smoothing
    wanted *= weights[:, None]
    start = np.array([0.0, np.log(_USUAL_FLOOR), 1.0, *np.zeros(n_classes)])
    spread = np.array([_LOG_POWER_SPREAD, _LOG_FLOOR_SPREAD, _SHIFT_SPREAD, *[_BIAS_SPREAD] * n_classes])

    def unpack(free: np.ndarray) -> tuple[float, float, np.ndarray]:
        return float(np.exp(free[0])), float(np.exp(free[1])), free[2] * undo + free[3:]

    def loss_and_gradient(free: np.ndarray) -> tuple[float, np.ndarray]:
        power, floor, bias = unpack(free)
        logs = np.log(probabilities + floor)
        result = log_softmax(power * logs + bias, axis=1)
        slope = np.exp(result) * weights[:, None] - wanted
        by_class = slope.sum(axis=0)
        by_floor = power * floor * (slope / (probabilities + floor)).sum()
        gradient = np.array([power * (slope * logs).sum(), by_floor, by_class @ undo, *by_class])
        distance = (free - start) / spread
        return -(wanted * result).sum() + distance @ distance / 2, gradient + distance / spread

    bounds = [(-3, 6), (-20, 3), (-1, 4), *[(-20, 20)] * n_classes]
    power, floor, bias = unpack(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)
    return Calibrator(power, floor, tuple(bias.tolist()))
