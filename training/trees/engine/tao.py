"""Tree alternating optimisation: start a tree, sweep it, prune it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from training.trees.engine.losses import Loss, TreeLoss
from training.trees.engine.prune import pruned
from training.trees.engine.start import cart_tree, random_tree
from training.trees.engine.sweep import Rule, sweep
from training.trees.engine.tree import Tree

Mode = Literal["free", "guarded", "conservative"]

_WARM_UP_SWEEPS = 3
_CHECKED_SWEEPS = 3
_MOST_CART_CELLS = 2_000_000
_FEWEST_CART_ROWS = 5000

_RULES = {"free": Rule.FREE, "guarded": Rule.GUARDED, "conservative": Rule.CONSERVATIVE}


@dataclass(frozen=True)
class TreeSettings:
    depth: int
    penalty: float
    """λ, the price of a split's weights."""
    sweeps: int
    mode: Mode = "free"
    cart_features: float = 0.7
    """The share of terms that each split of a conservative tree's start may choose from."""


def grow(
    x: np.ndarray,
    loss: TreeLoss,
    settings: TreeSettings,
    seed: int,
    out_of_time: Callable[[], bool] = lambda: False,
    record: Callable[[float], None] | None = None,
) -> Tree:
    """A trained and pruned tree. `record` is given loss + λ·Σ|w| after each sweep past the warm-up."""
    tree = _start(x, loss, settings, seed, out_of_time)
    for done in range(settings.sweeps):
        # Free sweeps find better trees, but wander: the last few settle them.
        settling = settings.sweeps - done <= min(_CHECKED_SWEEPS, settings.sweeps // 4)
        reached = improve(x, tree, loss, settings, settling)
        if record:
            record(loss.total(tree, reached) + settings.penalty * tree.weight_norm())
        if out_of_time():
            break
    tree = pruned(tree, x, loss.leaf_keys(tree))
    loss.fit_leaves(tree, tree.leaves(x))
    return tree


def improve(
    x: np.ndarray, tree: Tree, loss: Loss, settings: TreeSettings, checked: bool = False
) -> np.ndarray:
    """One sweep: the splits, then the leaves. Returns the leaf that each row reaches.

    `checked` makes a free sweep refuse the updates that do not help.
    """
    rule = Rule.CHECKED if checked and settings.mode == "free" else _RULES[settings.mode]
    # A refused proposal is not warm-started from, so it has to be good in one visit.
    steps = 1 if rule == Rule.FREE else 2 if rule == Rule.CHECKED else 3
    reached = sweep(x, tree, loss.costs(tree), rule, settings.penalty, steps)
    loss.fit_leaves(tree, reached)
    return reached


def _start(
    x: np.ndarray, loss: TreeLoss, settings: TreeSettings, seed: int, out_of_time: Callable[[], bool]
) -> Tree:
    if settings.mode == "conservative":
        tree = cart_tree(_greedy_tree(x, loss, settings, seed), x.shape[1], loss.outputs)
        loss.fit_leaves(tree, tree.leaves(x))
        return tree
    tree = random_tree(x, settings.depth, loss.outputs, seed)
    loss.fit_leaves(tree, tree.leaves(x))
    if smoother := loss.warm_up():
        for _ in range(_WARM_UP_SWEEPS):
            smoother.fit_leaves(tree, sweep(x, tree, smoother.costs(tree), Rule.FREE, settings.penalty, 1))
            if out_of_time():
                break
    return tree


def _greedy_tree(x: np.ndarray, loss: TreeLoss, settings: TreeSettings, seed: int) -> BaseDecisionTree:
    """CART cannot be interrupted, and costs more than all the sweeps, so a large table is sampled."""
    most = max(_MOST_CART_CELLS // x.shape[1], _FEWEST_CART_ROWS)
    rows = np.arange(len(x)) if len(x) <= most else np.random.default_rng(seed).choice(len(x), most, False)
    targets, weights = (of_rows[rows] for of_rows in loss.cart_targets())
    grower = DecisionTreeClassifier if targets.dtype.kind == "i" else DecisionTreeRegressor
    cart = grower(max_depth=settings.depth, max_features=settings.cart_features, random_state=seed)
    return cart.fit(x[rows], targets, weights)
