"""The trees that optimisation starts from."""

import numpy as np
from sklearn.tree import BaseDecisionTree

from glasswood.model.nodes import breadth_first
from training.base.kernel import kernel
from training.trees.engine.tree import LEAF, Tree, divide, scores_at

_DRAWS = 8


def random_tree(x: np.ndarray, depth: int, outputs: int, seed: int) -> Tree:
    """Each split lies along the difference of two of its rows, and cuts its rows at their median."""
    nodes = min(2 ** (depth + 1), 2 * len(x)) - 1
    left = np.full(nodes, LEAF, np.int64)
    weights, bias = np.zeros((nodes, x.shape[1]), np.float32), np.zeros(nodes, np.float32)
    nodes = _grow(x, left, weights, bias, depth, np.random.default_rng(seed).random((nodes, _DRAWS)))
    return Tree(left[:nodes], weights[:nodes], bias[:nodes], np.zeros((nodes, outputs)))


@kernel
def _grow(
    x: np.ndarray, left: np.ndarray, weights: np.ndarray, bias: np.ndarray, depth: int, draws: np.ndarray
) -> int:
    order = np.arange(len(x))
    start, stop = np.zeros(len(left), np.int64), np.full(len(left), len(x), np.int64)
    level = np.zeros(len(left), np.int64)
    nodes = 1
    for node in range(len(left)):
        if node == nodes:
            break
        rows = order[start[node] : stop[node]]
        if level[node] == depth or not _aim(x, rows, weights[node], draws[node]):
            continue
        scores = scores_at(x, rows, weights, bias, node)
        cut, spread = _median_gap(scores)
        if spread > 0:
            for j in range(x.shape[1]):
                weights[node, j] /= spread
            bias[node] = -cut / spread
        middle = start[node] + divide(rows, scores_at(x, rows, weights, bias, node))
        if middle == start[node] or middle == stop[node]:
            weights[node], bias[node] = 0, 0
            continue
        left[node] = nodes
        start[nodes], stop[nodes], start[nodes + 1], stop[nodes + 1] = start[node], middle, middle, stop[node]
        level[nodes] = level[nodes + 1] = level[node] + 1
        nodes += 2
    return nodes


@kernel
def _aim(x: np.ndarray, rows: np.ndarray, direction: np.ndarray, draws: np.ndarray) -> bool:
    """Set `direction` to the difference of two unequal rows; False if all are equal."""
    first = rows[int(draws[0] * len(rows))]
    for attempt in range(1, len(draws) + len(rows)):
        place = int(draws[attempt] * len(rows)) if attempt < len(draws) else attempt - len(draws)
        differs = False
        for j in range(x.shape[1]):
            direction[j] = x[first, j] - x[rows[place], j]
            differs |= direction[j] != 0
        if differs:
            return True
    return False


@kernel
def _median_gap(scores: np.ndarray) -> tuple[float, float]:
    """A cut between the median and a neighbouring value, and the mean distance of the scores from it."""
    # The median of a spread of rows is as good a start, and sorting them all would be most of the work.
    sample = np.sort(scores[:: len(scores) // 128 + 1])
    median = sample[(len(sample) - 1) // 2]
    below, above, spread = -np.inf, np.inf, 0.0
    for score in scores:
        below = max(below, score) if score < median else below
        above = min(above, score) if score > median else above
        spread += abs(score - median) / len(scores)
    return (median + (above if above < np.inf else below)) / 2, spread


def renumbered(left: np.ndarray, right: np.ndarray, root: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The old ids of the nodes under `root` in breadth-first order, and their `left` in that numbering."""
    order = breadth_first(left, right, np.array([root]))
    is_split = left[order] != LEAF
    return order, np.where(is_split, 2 * np.cumsum(is_split) - 1, LEAF).astype(np.int64)


def cart_tree(cart: BaseDecisionTree, width: int, outputs: int) -> Tree:
    """The splits of a fitted axis-aligned tree."""
    grown = cart.tree_
    order, left = renumbered(grown.children_left, grown.children_right)
    splits = np.flatnonzero(left != LEAF)
    weights, bias = np.zeros((len(left), width), np.float32), np.zeros(len(left), np.float32)
    weights[splits, grown.feature[order[splits]]] = 1
    bias[splits] = -grown.threshold[order[splits]]
    return Tree(left, weights, bias, np.zeros((len(left), outputs)))
