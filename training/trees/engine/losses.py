"""The losses that plug into the engine, each with its kind of leaf."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import exprel

from training.base.kernel import kernel, padded
from training.trees.engine.sweep import Costs, Form
from training.trees.engine.tree import Tree, sum_by_node

_LARGEST_SCORE = 30.0
"""Leaves of log-odds stay within this, so that their exponentials fit float32."""

_HALVINGS = 8
_NEWTON_STEPS = 8


class Loss(ABC):
    """Σ_n L_n(leaf of row n), plus any penalty on the leaves."""

    outputs: int
    """The numbers that a leaf holds."""

    @abstractmethod
    def costs(self, tree: Tree) -> Costs:
        """What each row would lose at each leaf."""

    @abstractmethod
    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        """Improve the leaves, given the one that each row reaches. The total must not rise."""


class TreeLoss(Loss):
    """A loss that a tree can be grown for from nothing."""

    @abstractmethod
    def total(self, tree: Tree, reached: np.ndarray) -> float: ...

    @abstractmethod
    def cart_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets (whole numbers for classes) and weights of a greedy tree for the same purpose."""

    def warm_up(self) -> "TreeLoss | None":
        """A smoother loss with the same leaves, for the first sweeps."""
        return None

    def leaf_keys(self, tree: Tree) -> np.ndarray:
        """[nodes, k]: sibling leaves with equal keys predict alike, and merge."""
        return tree.values


class Misclassification(TreeLoss):
    """Weighted 0/1 loss. A leaf holds its class shares and votes for the largest."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self.labels, self.weights, self.outputs = labels, weights, classes

    def costs(self, tree: Tree) -> Costs:
        return Costs(Form.LOOKUP, padded(self._by_label(tree.values)), weight=self.weights, label=self.labels)

    def _by_label(self, shares: np.ndarray) -> np.ndarray:
        return shares.argmax(axis=1)[:, None] != np.arange(self.outputs)

    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        cells = reached * self.outputs + self.labels
        mass = np.bincount(cells, self.weights, tree.values.size).reshape(tree.values.shape)
        totals = mass.sum(axis=1, keepdims=True)
        # An empty leaf keeps what it had, and may win rows back.
        np.divide(mass, totals, out=tree.values, where=totals > 0)

    def total(self, tree: Tree, reached: np.ndarray) -> float:
        return float(self.weights @ self._by_label(tree.values)[reached, self.labels])

    def cart_targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self.labels, self.weights

    def warm_up(self) -> TreeLoss:
        return ShareError(self.labels, self.weights, self.outputs)

    def leaf_keys(self, tree: Tree) -> np.ndarray:
        return tree.values.argmax(axis=1)[:, None]


class ShareError(Misclassification):
    """Squared error of the class shares. Unlike 0/1 loss, it tells apart two leaves with one majority."""

    def _by_label(self, shares: np.ndarray) -> np.ndarray:
        return np.square(shares).sum(axis=1, keepdims=True) - 2 * shares + 1

    def leaf_keys(self, tree: Tree) -> np.ndarray:
        return tree.values


class Quadratic(TreeLoss):
    """Σ_k g_nk·θ_k + h_nk·θ_k²/2, plus μ/2·|θ|² a leaf: a boosting step, and squared error."""

    def __init__(
        self, gradient: np.ndarray, hessian: np.ndarray, leaf_penalty: float, constant: float = 0.0
    ) -> None:
        self.outputs, self.leaf_penalty, self.constant = gradient.shape[1], leaf_penalty, constant
        self._derivatives = np.hstack([gradient, hessian])
        self._rows = padded(self._derivatives)

    @classmethod
    def squared_error(cls, target: np.ndarray, weights: np.ndarray, leaf_penalty: float = 0.0) -> "Quadratic":
        """Σ_n u_n·(y_n - θ)²."""
        gradient, hessian = -2 * weights * target, 2 * weights
        return cls(gradient[:, None], hessian[:, None], leaf_penalty, float(weights @ np.square(target)))

    def costs(self, tree: Tree) -> Costs:
        return Costs(Form.PRODUCT, padded(np.hstack([tree.values, np.square(tree.values) / 2])), self._rows)

    def _sums(self, tree: Tree, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = sum_by_node(reached, self._derivatives, len(tree.left))
        return sums[:, : self.outputs], sums[:, self.outputs :] + self.leaf_penalty

    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        gradient, hessian = self._sums(tree, reached)
        np.divide(-gradient, hessian, out=tree.values, where=hessian > 0)

    def total(self, tree: Tree, reached: np.ndarray) -> float:
        gradient, hessian = self._sums(tree, reached)
        return self.constant + float(np.sum(tree.values * (gradient + hessian * tree.values / 2)))

    def cart_targets(self) -> tuple[np.ndarray, np.ndarray]:
        gradient, hessian = np.hsplit(self._derivatives, 2)
        weights = hessian.mean(axis=1) + 1e-3 * hessian.mean() + 1e-12
        return -gradient / weights[:, None], weights


class LinearSquaredError(TreeLoss):
    """Σ_n u_n·(y_n - slopes·x_n - intercept)², plus μ/2·|slopes|² a leaf."""

    def __init__(self, x: np.ndarray, target: np.ndarray, weights: np.ndarray, leaf_penalty: float) -> None:
        self.outputs, self.leaf_penalty = x.shape[1] + 1, leaf_penalty
        self._constant_leaves = Quadratic.squared_error(target, weights)
        # The weighted residual is this row times (slopes, intercept, -1).
        self._design = np.column_stack([x, np.ones(len(x)), target]) * np.sqrt(weights)[:, None]
        self._rows = padded(self._design)

    def costs(self, tree: Tree) -> Costs:
        return Costs(
            Form.SQUARE, padded(np.column_stack([tree.values, -np.ones(len(tree.left))])), self._rows
        )

    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        # The floor keeps a leaf with fewer rows than terms solvable.
        ridge = np.diag([max(self.leaf_penalty / 2, 1e-8)] * (self.outputs - 1) + [1e-12])
        order = np.argsort(reached, kind="stable")
        leaves, starts = np.unique(reached[order], return_index=True)
        for leaf, rows in zip(leaves, np.split(self._design[order], starts[1:]), strict=True):
            moments = rows.T @ rows
            tree.values[leaf] = np.linalg.solve(moments[:-1, :-1] + ridge, moments[:-1, -1])

    def total(self, tree: Tree, reached: np.ndarray) -> float:
        residuals = np.einsum("nk,nk->n", self._design[:, :-1], tree.values[reached]) - self._design[:, -1]
        return float(residuals @ residuals + self.leaf_penalty / 2 * np.square(tree.values[:, :-1]).sum())

    def cart_targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self._constant_leaves.cart_targets()


class Deviance(Loss):
    """The exact Tweedie deviance of `r[n] · exp(θ)`, plus μ/2·θ² a leaf: one tree's step in FAO.

    Its slope is a·exp((2-p)θ) - b·exp((1-p)θ). A row's `factors` are a = 2w·r^(2-p) and b = 2w·y·r^(1-p).
    """

    outputs = 1

    def __init__(self, factors: np.ndarray, power: float, leaf_penalty: float) -> None:
        self._factors, self._rows, self.leaf_penalty = factors, padded(factors), leaf_penalty
        self._rates = np.array([2 - power, 1 - power])

    def _integrals(self, values: np.ndarray) -> np.ndarray:
        """[nodes, 2]: what the factors are multiplied by to give the loss, less that at θ = 0."""
        return values * exprel(self._rates * values) * [1, -1]

    def costs(self, tree: Tree) -> Costs:
        return Costs(Form.PRODUCT, padded(self._integrals(tree.values)), self._rows)

    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        """Short Newton steps. A leaf keeps its value unless they lower its loss."""
        sums, values = sum_by_node(reached, self._factors, len(tree.left)), tree.values.copy()
        for _ in range(_NEWTON_STEPS):
            slopes = sums * np.exp(self._rates * values) * [1, -1]
            gradient = slopes.sum(axis=1) + self.leaf_penalty * values[:, 0]
            values[:, 0] -= (gradient / (slopes @ self._rates + self.leaf_penalty + 1e-12)).clip(-1, 1)
        values = values.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        before, after = (
            (sums * self._integrals(each)).sum(axis=1) + self.leaf_penalty / 2 * np.square(each[:, 0])
            for each in (tree.values, values)
        )
        tree.values[after < before] = values[after < before]


class CrossEntropy(Loss):
    """The exact log loss of `odds[n] · exp(θ)`, plus μ/2·|θ|² a leaf: one tree's step in FAO.

    `odds` [rows, classes] comes from the other trees. With two classes a leaf scores the second alone.
    """

    def __init__(
        self, odds: np.ndarray, labels: np.ndarray, weights: np.ndarray, leaf_penalty: float
    ) -> None:
        self.labels, self.weights, self.leaf_penalty = labels, weights, leaf_penalty
        self._classes = odds.shape[1]
        self.outputs = 1 if self._classes == 2 else self._classes
        self._rows = padded(np.maximum(odds, 1e-20))

    def _factors(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        return np.exp(np.pad(values, [(0, 0), (self._classes - self.outputs, 0)]))

    def costs(self, tree: Tree) -> Costs:
        factors = padded(self._factors(tree.values))
        return Costs(Form.LOG_PRODUCT, factors, self._rows, self.weights, self.labels)

    def _by_leaf(self, values: np.ndarray, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        loss, gradient, hessian = _log_loss(
            self._rows, self._factors(values), reached, self.labels, self.weights
        )
        return (
            loss + self.leaf_penalty / 2 * np.square(values).sum(axis=1),
            gradient[:, -self.outputs :] + self.leaf_penalty * values,
            hessian[:, -self.outputs :] + self.leaf_penalty + 1e-12,
        )

    def fit_leaves(self, tree: Tree, reached: np.ndarray) -> None:
        """A Newton step, halved at each leaf until that leaf's loss does not rise."""
        before, gradient, hessian = self._by_leaf(tree.values, reached)
        step, waiting = -gradient / hessian, tree.is_leaf
        for _ in range(_HALVINGS):
            trial = (tree.values + step).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
            better = waiting & (self._by_leaf(trial, np.where(waiting[reached], reached, -1))[0] <= before)
            tree.values[better] = trial[better]
            waiting, step = waiting & ~better, step / 2
            if not waiting.any():
                return


@kernel
def _log_loss(
    odds: np.ndarray, factors: np.ndarray, reached: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's loss, gradient and diagonal Hessian. A row at node -1 is left out."""
    loss, gradient, hessian = np.zeros(len(factors)), np.zeros_like(factors), np.zeros_like(factors)
    for n in range(len(reached)):
        node = reached[n]
        if node < 0:
            continue
        total = 0.0
        for k in range(factors.shape[1]):
            total += odds[n, k] * factors[node, k]
        loss[node] += weights[n] * np.log(total / factors[node, labels[n]])
        scale, weight = 1 / total, weights[n]
        for k in range(factors.shape[1]):
            probability = odds[n, k] * factors[node, k] * scale
            gradient[node, k] += weight * probability
            hessian[node, k] += weight * probability * (1 - probability)
        gradient[node, labels[n]] -= weight
    return loss, gradient, hessian
