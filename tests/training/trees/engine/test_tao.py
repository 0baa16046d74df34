import numpy as np
import pytest

from training.base.kernel import padded
from training.trees.engine import sweep
from training.trees.engine.losses import (
    CrossEntropy,
    LinearSquaredError,
    Misclassification,
    Quadratic,
    ShareError,
)
from training.trees.engine.prune import pruned
from training.trees.engine.start import random_tree
from training.trees.engine.sweep import Form
from training.trees.engine.tao import TreeSettings, grow, improve
from training.trees.engine.tree import Tree

RNG = np.random.default_rng(0)
X = padded(RNG.normal(size=(1500, 6)))
WEIGHTS = RNG.exponential(size=len(X))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RNG.normal(size=len(X)) / 3
LABELS = np.digitize(VALUES, [-0.5, 0.5])
ODDS = RNG.exponential(size=(len(X), 3))
ONE_HOT = np.eye(3)[LABELS]


def log_loss(odds, scores, labels):
    return np.log((odds * np.exp(scores)).sum(axis=1)) - scores[np.arange(len(X)), labels]


# Each loss beside its definition: (row losses from the leaves' values, the leaves' penalty).
LOSSES = {
    "0/1": (Misclassification(LABELS, WEIGHTS, 3), lambda v: v.argmax(axis=1) != LABELS, lambda v: 0),
    "shares": (ShareError(LABELS, WEIGHTS, 3), lambda v: ((v - ONE_HOT) ** 2).sum(axis=1), lambda v: 0),
    "squared": (
        Quadratic.squared_error(VALUES, WEIGHTS, 4.0),
        lambda v: (v[:, 0] - VALUES) ** 2,
        lambda v: 2 * v**2,
    ),
    "linear": (
        LinearSquaredError(X, VALUES, WEIGHTS, 4.0),
        lambda v: ((v[:, :-1] * X).sum(axis=1) + v[:, -1] - VALUES) ** 2,
        lambda v: 2 * v[:, :-1] ** 2,
    ),
    "softmax": (
        CrossEntropy(ODDS, LABELS, WEIGHTS, 0.02),
        lambda v: log_loss(ODDS, v, LABELS),
        lambda v: v**2 / 100,
    ),
    "logistic": (
        CrossEntropy(ODDS[:, :2] ** 4, LABELS % 2, WEIGHTS, 0.02),
        lambda v: log_loss(ODDS[:, :2] ** 4, np.hstack([0 * v, v]), LABELS % 2),
        lambda v: v**2 / 100,
    ),
}


def leaves_by_numpy(tree, x):
    at = np.zeros(len(x), int)
    while (inner := tree.left[at] >= 0).any():
        at = np.where(inner, tree.left[at] + ((x * tree.weights[at]).sum(axis=1) + tree.bias[at] > 0), at)
    return at


@pytest.mark.parametrize("penalty", [0.0, 0.1, 3.0])
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(
    "cached_bytes", [sweep.CACHED_BYTES, 0], ids=["rows in place", "rows sorted by leaf"]
)
def test_a_guarded_sweep_never_raises_the_objective(name, penalty, cached_bytes, monkeypatch):
    monkeypatch.setattr(sweep, "CACHED_BYTES", cached_bytes)
    loss, of_rows, of_leaves = LOSSES[name]
    tree, objectives = random_tree(X, 5, loss.outputs, seed=1), []
    loss.fit_leaves(tree, tree.leaves(X))
    for _ in range(8):
        reached = improve(X, tree, loss, TreeSettings(5, penalty, 1, "guarded"))
        assert (reached == leaves_by_numpy(tree, X)).all()
        total = WEIGHTS @ of_rows(tree.values[reached]) + np.sum(of_leaves(tree.values))
        objectives.append(total + penalty * np.abs(tree.weights).sum(dtype=float))
        if loss.costs(tree).form != Form.LOG_PRODUCT:
            assert loss.total(tree, reached) == pytest.approx(total)
    assert np.diff(objectives).max() <= 1e-6 * abs(objectives[0])  # the guard adds up float32 differences
    assert objectives[-1] < objectives[0]


def planted(n_rows, seed):
    x = np.random.default_rng(seed).normal(size=(n_rows, 6))
    first = x[:, 0] + x[:, 1] > 0.3
    return padded(x), 2 * first + np.where(first, x[:, 2] - 2 * x[:, 3] > 0, x[:, 1] - x[:, 4] > -0.5)


def test_a_planted_oblique_tree_is_recovered():
    x, labels = planted(4000, 0)
    loss, settings = Misclassification(labels, np.ones(len(x)), 4), TreeSettings(2, 3.0, 30)
    trees = [grow(x, loss, settings, seed) for seed in range(5)]
    tree = min(trees, key=lambda tree: loss.total(tree, tree.leaves(x)))

    fresh, truth = planted(4000, 1)
    assert (tree.values[tree.leaves(fresh)].argmax(axis=1) == truth).mean() > 0.99
    planes = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 1, -2, 0, 0], [0, 1, 0, 0, -1, 0]])
    found = tree.weights[:3, :6] / np.linalg.norm(tree.weights[:3], axis=1, keepdims=True)
    cosines = np.abs(found @ (planes / np.linalg.norm(planes, axis=1, keepdims=True)).T)
    assert cosines[0, 0] > 0.999
    assert (cosines.max(axis=0) > 0.999).all()


@pytest.mark.parametrize("mode", ["free", "guarded", "conservative"])
def test_a_larger_penalty_gives_a_sparser_and_smaller_tree(mode):
    trees = [
        grow(X, LOSSES["0/1"][0], TreeSettings(6, penalty, 15, mode), 0) for penalty in (0.03, 1.0, 10.0)
    ]
    sizes, weights = zip(*((len(tree.left), np.count_nonzero(tree.weights)) for tree in trees), strict=True)
    assert sizes[0] > sizes[1] > sizes[2] > 1
    assert weights[0] > weights[1] > weights[2]


@pytest.mark.parametrize("depth", [2, 3])
def test_imbalanced_classes_do_not_collapse_a_tree(depth):
    x = padded(np.random.default_rng(0).normal(size=(3000, 6)))
    rare = (x[:, 0] + x[:, 1] > 2.4).astype(np.int64)
    assert rare.mean() < 0.05
    for seed in range(10):
        tree = grow(x, Misclassification(rare, np.ones(len(x)), 2), TreeSettings(depth, 0.3, 15), seed)
        assert tree.values[tree.leaves(x)].argmax(axis=1)[rare == 1].mean() > 0.9


def test_pruning_drops_empty_sides_merges_equal_leaves_and_centres_planes():
    x = padded(np.array([[0.0], [1.0], [5.0], [6.0]]))
    left = np.array([1, 3, 5, -1, -1, -1, -1])
    weights = padded((left > 0)[:, None])
    # The root cuts at a row. Node 1 sends everything right; node 2's leaves agree.
    bias, values = np.float32([-1, 9, -5.5, 0, 0, 0, 0]), np.array([[0.0, 0, 0, 7, 8, 9, 9]]).T
    tree = pruned(Tree(left, weights, bias, values), x, values)
    assert (tree.left.tolist(), tree.values[:, 0].tolist(), tree.bias[0]) == ([1, -1, -1], [0, 8, 9], -3)


def test_identical_rows_give_one_leaf():
    x, labels = padded(np.ones((20, 2))), np.arange(20) % 2
    tree = grow(x, Misclassification(labels, np.ones(20), 2), TreeSettings(4, 0.1, 4), 0)
    assert tree.values.tolist() == [[0.5, 0.5]]
