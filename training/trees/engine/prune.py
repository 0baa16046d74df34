"""Tidy a trained tree without changing where its training rows go."""

import numpy as np

from training.base.kernel import kernel
from training.trees.engine.start import renumbered
from training.trees.engine.tree import LEAF, Tree, partition, scores_at


def pruned(tree: Tree, x: np.ndarray, keys: np.ndarray) -> Tree:
    """A split with an empty side gives way to the other, and sibling leaves with equal `keys` merge."""
    _, start, stop = partition(x, tree.left, tree.weights, tree.bias)
    heir = _heirs(tree.left, stop > start, keys.astype(np.float64))
    left = np.where(tree.is_leaf, LEAF, heir[tree.left])
    order, left = renumbered(left, heir[tree.left + 1], heir[0])
    kept = Tree(left, tree.weights[order], tree.bias[order], tree.values[order])
    _centre_in_gaps(x, kept.left, kept.weights, kept.bias)
    return kept


@kernel
def _heirs(left: np.ndarray, has_rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The node that stands in for each node: itself, or one below it."""
    heir = np.arange(len(left))
    for node in range(len(left) - 1, -1, -1):
        if left[node] == LEAF:
            continue
        first, second = heir[left[node]], heir[left[node] + 1]
        alike = left[first] == LEAF and left[second] == LEAF
        for k in range(keys.shape[1]):
            alike &= keys[first, k] == keys[second, k]
        if not has_rows[left[node]]:
            heir[node] = second
        elif alike or not has_rows[left[node] + 1]:
            heir[node] = first
    return heir


@kernel
def _centre_in_gaps(x: np.ndarray, left: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> None:
    """Move each plane midway between its nearest rows, where runtimes that round differently still agree."""
    order, start, stop = partition(x, left, weights, bias)
    for node in range(len(left)):
        if left[node] == LEAF:
            continue
        below, above = -np.inf, np.inf
        for score in scores_at(x, order[start[node] : stop[node]], weights, bias, node):
            below, above = (below, min(above, score)) if score > 0 else (max(below, score), above)
        # Across a gap of a few roundings, a move could carry the plane past a row.
        if above - below > 1e-6 * (abs(bias[node]) + above - below):
            bias[node] -= (above + below) / 2
