"""The tree that the optimiser edits, and how rows travel down it."""

from dataclasses import dataclass

import numpy as np

from training.base.kernel import dot, kernel

LEAF = -1
_BLOCK = 16


@dataclass
class Tree:
    """Nodes in breadth-first order. A row goes right, to `left + 1`, if `weights · x + bias > 0`."""

    left: np.ndarray
    """int64 [nodes]; `LEAF` for a leaf."""
    weights: np.ndarray
    """float32 [nodes, padded terms]; zero at leaves."""
    bias: np.ndarray
    """float32 [nodes]."""
    values: np.ndarray
    """float64 [nodes, outputs]; zero at splits. A linear leaf holds its slopes, then its intercept."""

    @property
    def is_leaf(self) -> np.ndarray:
        return self.left == LEAF

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches."""
        reached = np.zeros(len(x), np.int64)
        descend(x, self.left, self.weights, self.bias, np.arange(len(x)), reached)
        return reached

    def weight_norm(self) -> float:
        """Σ|w| over all splits: what λ multiplies."""
        return float(np.abs(self.weights).sum(dtype=np.float64))


@kernel
def descend(
    x: np.ndarray, left: np.ndarray, weights: np.ndarray, bias: np.ndarray, rows: np.ndarray, at: np.ndarray
) -> None:
    """Move `at[i]`, the node of row `rows[i]`, down to a leaf."""
    # A block of rows steps down together, so that the processor overlaps their waits for memory.
    for first in range(0, len(rows), _BLOCK):
        moving = True
        while moving:
            moving = False
            for i in range(first, min(first + _BLOCK, len(rows))):
                node = at[i]
                if left[node] != LEAF:
                    at[i] = left[node] + (dot(x, rows[i], weights, node) + bias[node] > 0)
                    moving = True


@kernel
def divide(rows: np.ndarray, scores: np.ndarray) -> int:
    """Reorder `rows` stably, those with a positive score last, and return how many go left."""
    right = np.empty_like(rows)
    lefts = rights = 0
    for i in range(len(rows)):
        row, goes_right = rows[i], scores[i] > 0
        rows[lefts] = right[rights] = row
        lefts += not goes_right
        rights += goes_right
    for i in range(rights):
        rows[lefts + i] = right[i]
    return lefts


@kernel
def scores_at(
    x: np.ndarray, rows: np.ndarray, weights: np.ndarray, bias: np.ndarray, node: int
) -> np.ndarray:
    scores = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        scores[i] = dot(x, rows[i], weights, node) + bias[node]
    return scores


@kernel
def partition(
    x: np.ndarray, left: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`order, start, stop`, such that the rows reaching a node are `order[start[node] : stop[node]]`."""
    order = np.arange(len(x))
    start, stop = np.zeros(len(left), np.int64), np.full(len(left), len(x), np.int64)
    for node in range(len(left)):
        child = left[node]
        if child != LEAF:
            rows = order[start[node] : stop[node]]
            middle = start[node] + divide(rows, scores_at(x, rows, weights, bias, node))
            start[child], stop[child] = start[node], middle
            start[child + 1], stop[child + 1] = middle, stop[node]
    return order, start, stop


@kernel
def sum_by_node(reached: np.ndarray, per_row: np.ndarray, nodes: int) -> np.ndarray:
    """[nodes, k] sums of the [rows, k] matrix `per_row` over the rows at each node."""
    sums = np.zeros((nodes, per_row.shape[1]))
    for row in range(len(reached)):
        node = reached[row]
        for k in range(per_row.shape[1]):
            sums[node, k] += per_row[row, k]
    return sums
