"""The losses of a forest whose leaves add up to scores [rows, outputs]: what boosting and FAO share."""

from abc import ABC, abstractmethod

import numpy as np

from glasswood.evaluate.metrics import deviances
from glasswood.model.head import Link
from training.base.kernel import kernel
from training.trees.engine.losses import CrossEntropy, Deviance, Loss, Quadratic
from training.trees.ensembles.plan import Ensemble, TreeData

_LEAST_MEAN = 1e-6
_LARGEST_LOG = 30.0


class Additive(ABC):
    link: Link

    def __init__(self, data: TreeData) -> None:
        self.targets, self.weights, self.n_classes = data.targets, data.weights, data.n_classes
        self.power = data.power

    @abstractmethod
    def base(self) -> np.ndarray:
        """[outputs]: the best constant scores."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The total loss, its gradient and its Hessian's diagonal."""

    @abstractmethod
    def exact(self, others: np.ndarray, output: int | None, leaf_penalty: float) -> Loss:
        """The loss as one tree meets it, given the scores of all others."""

    def outputs(self, tree_per_class: bool) -> list[int | None]:
        """What each tree of one round scores. Of two classes, the second's score is enough."""
        if self.n_classes == 2:
            return [1]
        return list(range(self.n_classes)) if tree_per_class and self.n_classes else [None]


def additive_loss(data: TreeData) -> Additive:
    return _LogLoss(data) if data.n_classes else _Deviance(data) if data.power else _SquaredError(data)


def columns_of(output: int | None) -> slice:
    return slice(None) if output is None else slice(output, output + 1)


def summed_scores(ensemble: Ensemble, reached: list[np.ndarray], base: np.ndarray) -> np.ndarray:
    scores = np.tile(base, (len(reached[0]), 1))
    for tree, output, leaves in zip(ensemble.trees, ensemble.outputs, reached, strict=True):
        scores[:, columns_of(output)] += tree.values[leaves]
    return scores


class _SquaredError(Additive):
    link = "sum"

    def base(self) -> np.ndarray:
        return np.array([np.average(self.targets, weights=self.weights)])

    def derivatives(self, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        residuals, weights = scores - self.targets[:, None], self.weights[:, None]
        return float(np.sum(weights * np.square(residuals))), 2 * weights * residuals, 2 * weights

    def exact(self, others: np.ndarray, output: int | None, leaf_penalty: float) -> Loss:
        return Quadratic.squared_error(self.targets - others[:, 0], self.weights, leaf_penalty)


class _Deviance(Additive):
    link = "exp"

    def base(self) -> np.ndarray:
        return np.log([max(np.average(self.targets, weights=self.weights), _LEAST_MEAN)])

    def derivatives(self, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The Hessian is the expected one, which unlike the gamma's own never vanishes."""
        values = np.exp(scores[:, 0].clip(-_LARGEST_LOG, _LARGEST_LOG))
        hessian = 2 * self.weights * values ** (2 - self.power)
        total = float(self.weights @ deviances(values, self.targets, self.power))
        return total, (hessian * (1 - self.targets / values))[:, None], hessian[:, None]

    def exact(self, others: np.ndarray, output: int | None, leaf_penalty: float) -> Loss:
        _, gradient, hessian = self.derivatives(others)
        return Deviance(np.hstack([hessian, np.maximum(hessian - gradient, 0)]), self.power, leaf_penalty)


class _LogLoss(Additive):
    link = "softmax"

    def base(self) -> np.ndarray:
        # Half a row keeps the score of a class with no rows here finite.
        return np.log((np.bincount(self.targets, self.weights, self.n_classes) + 0.5) / self.weights.sum())

    def derivatives(self, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        return _softmax_derivatives(_odds(scores), self.targets, self.weights)

    def exact(self, others: np.ndarray, output: int | None, leaf_penalty: float) -> Loss:
        odds = _odds(others)
        if output is None:
            return CrossEntropy(odds, self.targets, self.weights, leaf_penalty)
        # To a tree that scores one class, all the rest are one other class.
        pair = np.column_stack([np.delete(odds, output, axis=1).sum(axis=1), odds[:, output]])
        return CrossEntropy(pair, (self.targets == output).astype(np.int64), self.weights, leaf_penalty)


def _odds(scores: np.ndarray) -> np.ndarray:
    odds = _below_largest(scores)
    return np.exp(odds, out=odds)


@kernel
def _below_largest(scores: np.ndarray) -> np.ndarray:
    """Each row less its largest. NumPy is slow to reduce short rows, and quicker than numba at `exp`."""
    shifted = np.empty_like(scores)
    for n in range(len(scores)):
        largest = scores[n, 0]
        for k in range(scores.shape[1]):
            largest = max(largest, scores[n, k])
        for k in range(scores.shape[1]):
            shifted[n, k] = max(scores[n, k] - largest, -700.0)
    return shifted


@kernel
def _softmax_derivatives(
    odds: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    loss, gradient, hessian = 0.0, np.empty_like(odds), np.empty_like(odds)
    for n in range(len(odds)):
        total, weight = 0.0, weights[n]
        for k in range(odds.shape[1]):
            total += odds[n, k]
        loss += weight * np.log(total / odds[n, labels[n]])
        scale = 1 / total
        for k in range(odds.shape[1]):
            probability = odds[n, k] * scale
            gradient[n, k], hessian[n, k] = weight * probability, weight * probability * (1 - probability)
        gradient[n, labels[n]] -= weight
    return loss, gradient, hessian
