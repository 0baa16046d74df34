"""Converts scikit-learn's fitted trees to a frozen forest that sends every row to the same leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX
from glasswood.model.forest import Forest
from glasswood.model.nodes import Sums
from glasswood.model.profiles import NodeProfiles
from glasswood.model.terms import Term
from training.trees.freeze import LooseTree, assemble, forest_order
from training.trees.thresholds import sided_terms, single_thresholds


def convert(trees: Sequence[Any], inputs: Sequence[Term], takes_nan: np.ndarray, n_classes: int) -> Forest:
    """The average of these trees. `inputs` are the unscaled terms that they were fitted to."""
    thresholds = [single_thresholds(tree.tree_.threshold) for tree in trees]
    least, most = np.zeros(len(inputs)), np.zeros(len(inputs))
    for tree, cuts in zip(trees, thresholds, strict=True):
        compares = (tree.tree_.children_left >= 0) & (cuts < FLOAT32_MAX)
        np.minimum.at(least, tree.tree_.feature[compares], cuts[compares])
        np.maximum.at(most, tree.tree_.feature[compares], cuts[compares])
    terms = sided_terms(inputs, least, most, takes_nan)
    loose = [_loose(tree, cuts, takes_nan, n_classes) for tree, cuts in zip(trees, thresholds, strict=True)]
    return assemble(terms, loose, "average", np.zeros(n_classes or 1), [1.0] * len(trees))


def _loose(fitted: Any, thresholds: np.ndarray, takes_nan: np.ndarray, n_classes: int) -> LooseTree:
    tree = fitted.tree_
    is_split = tree.children_left >= 0
    inputs = tree.feature[is_split]
    missing_goes_right = takes_nan[inputs] & (tree.missing_go_to_left[is_split] == 0)
    # No number exceeds such a threshold: only a missing one can go right.
    only_missing = missing_goes_right & (thresholds[is_split] >= FLOAT32_MAX)
    thresholds = thresholds.copy()
    thresholds[np.flatnonzero(is_split)[only_missing]] = 0.5
    sums = Sums.of(is_split, 3 * inputs + missing_goes_right + only_missing, np.ones(len(inputs)))
    return LooseTree(tree.children_left, tree.children_right, sums, thresholds, _values(fitted, n_classes))


def _values(fitted: Any, n_classes: int) -> np.ndarray:
    """[nodes, outputs]: each node's class shares, or its value."""
    values = fitted.tree_.value[:, 0, :]
    if not n_classes:
        return values
    # A forest's trees, and CART's, are fitted to class numbers, and may not have met them all.
    shares = np.zeros((len(values), n_classes))
    met = np.arange(n_classes) if values.shape[1] == n_classes else fitted.classes_.astype(np.int64)
    shares[:, met] = values / values.sum(axis=1, keepdims=True)
    return shares


def recorded_nodes(trees: Sequence[Any], n_classes: int) -> NodeProfiles:
    """What the trees kept about the training rows at each node of the converted forest; roots come first."""
    grown = [fitted.tree_ for fitted in trees]
    order = forest_order([tree.children_left for tree in grown], [tree.children_right for tree in grown])
    share = np.concatenate([tree.n_node_samples / tree.n_node_samples[0] for tree in grown])[order]
    outcome = np.concatenate([_values(fitted, n_classes).astype(np.float32) for fitted in trees])[order]
    no_marks = np.full((len(order), 1), -1, np.int32)
    return NodeProfiles(
        (share / len(trees)).astype(np.float32),
        share.astype(np.float32),
        outcome,
        (),
        no_marks,
        np.zeros_like(no_marks, np.float32),
    )


def rows_at_thresholds(trees: Sequence[Any], n_features: int, count: int) -> np.ndarray:
    """Rows whose every cell is on one of its feature's thresholds, or just above: the hardest to route."""
    rng = np.random.default_rng(0)
    features = np.concatenate([fitted.tree_.feature for fitted in trees])
    cuts = single_thresholds(np.concatenate([fitted.tree_.threshold for fitted in trees]))
    rows = np.zeros((count, n_features), np.float32)
    for place in range(n_features):
        if len(own := cuts[(features == place) & (cuts < FLOAT32_MAX)]):
            rows[:, place] = rng.choice(np.append(own, np.nextafter(own, np.float32(np.inf))), count)
    return rows
