"""Fits the calibrator to held-out predictions, and folds it into constant leaves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from glasswood.backends.reference.head import calibrated
from glasswood.backends.reference.networks import NetworkPass
from glasswood.backends.reference.terms import term_slices
from glasswood.columns.kinds import Feature
from glasswood.model.head import Calibrator
from glasswood.model.network import Network
from training.rows import Rows

# Standard deviations of the priors that keep a calibrator from few rows close to doing nothing.
_LOG_POWER_SPREAD = 0.5
_LOG_FLOOR_SPREAD = 3.0
_BIAS_SPREAD = 0.15
_SHIFT_SPREAD = 0.5
_USUAL_FLOOR = 1e-4
_LEAST_ANSWER = 1e-100


def fit_calibrator(
    probabilities: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    class_weights: np.ndarray,
    membership: np.ndarray | None = None,
) -> Calibrator:
    """The most probable calibrator given these rows, which may be none.

    `weights` leave the class weights out, so the result undoes them. Its bias starts at minus their log,
    which is exact for a model that fits the weighted rows perfectly, and the rows say how far to trust that.

    With `membership`, [rows, nodes], the calibrator is for constant leaves: `probabilities` are the nodes'
    class shares, and a row's answer is its membership times the calibrated shares.
    """
    probabilities = probabilities.astype(np.float64)
    n_rows, n_classes = len(targets), probabilities.shape[1]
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
        shares = np.exp(result)
        if membership is None:
            counts, loss = wanted, -(wanted * result).sum()
        else:  # each node answers for the part of a row's probability that it gave
            answers = membership @ shares + _LEAST_ANSWER
            counts, loss = shares * (membership.T @ (wanted / answers)), -(wanted * np.log(answers)).sum()
        slope = shares * counts.sum(axis=1, keepdims=True) - counts
        by_class = slope.sum(axis=0)
        by_floor = power * floor * (slope / (probabilities + floor)).sum()
        gradient = np.array([power * (slope * logs).sum(), by_floor, by_class @ undo, *by_class])
        distance = (free - start) / spread
        return loss + distance @ distance / 2, gradient + distance / spread

    bounds = [(-3, 6), (-20, 3), (-1, 4), *[(-20, 20)] * n_classes]
    power, floor, bias = unpack(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)
    return Calibrator(power, floor, tuple(bias.tolist()))


def fit_leaf_calibrator(
    network: Network, features: Sequence[Feature], valid: Rows, class_weights: np.ndarray
) -> Calibrator:
    """The calibrator for `fold_into_leaves`. It also suits the same network refitted on more rows."""
    assert network.leaves is not None
    forward = NetworkPass(network)
    slices = term_slices(network.terms, features, valid.coded, forward.cells_per_row)
    membership = np.concatenate([forward.run(terms)[1][-1] for _, terms in slices])
    leaves = np.concatenate(network.leaves)
    return fit_calibrator(leaves, valid.targets, valid.weights, class_weights, membership)


def fold_into_leaves(network: Network, calibrator: Calibrator) -> Network:
    assert network.leaves is not None
    return replace(network, leaves=calibrated(calibrator, network.leaves).astype(np.float32))
