"""One pass of TAO over a tree's splits, with its leaves fixed."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from training.base.kernel import dot, kernel
from training.trees.engine.solver import solve
from training.trees.engine.tree import LEAF, Tree, descend, partition, scores_at

CACHED_BYTES = 4 * 2**20
_WIDEST_SCATTERED_ROW = 128


class Form(IntEnum):
    """How `Costs` gives the loss of row n at a leaf, up to a term that is the same at every leaf."""

    LOOKUP = 0
    """weight[n] · leaf[label[n]]"""
    PRODUCT = 1
    """row[n] · leaf"""
    SQUARE = 2
    """(row[n] · leaf)²"""
    LOG_PRODUCT = 3
    """weight[n] · log(row[n] · leaf / leaf[label[n]])"""


class Costs(NamedTuple):
    """A loss as the kernel reads it. `row` [rows, k] and `leaf` [nodes, k] are `padded`."""

    form: int
    leaf: np.ndarray
    row: np.ndarray = np.zeros((0, 0), np.float32)
    weight: np.ndarray = np.zeros(0)
    label: np.ndarray = np.zeros(0, np.int64)


class Rule(IntEnum):
    """When a split takes the solver's proposal."""

    FREE = 0
    """Always."""
    CHECKED = 1
    """If misrouted weight + λ·|w|₁ does not rise, with the node's row weights scaled to mean 1."""
    GUARDED = 2
    """The same with the weights as they are, so that the tree's objective never rises."""
    CONSERVATIVE = 3
    """If misrouted weight + λ·nonzeros does not rise, with the weights scaled to mean 1."""


def sweep(x: np.ndarray, tree: Tree, costs: Costs, rule: Rule, penalty: float, steps: int) -> np.ndarray:
    """Update every split, children before parents, and return the leaf that each row then reaches."""
    costs = costs._replace(form=int(costs.form))
    options = int(rule), float(penalty), steps
    if x.nbytes <= CACHED_BYTES or x.shape[1] > _WIDEST_SCATTERED_ROW:
        return _sweep(x, tree.left, tree.weights, tree.bias, costs, *options)
    # Short rows scattered over more than the cache cost a trip to memory at every level. In the order of
    # their leaves, each node's rows lie together.
    order = np.argsort(np.argsort(_children_first(tree.left))[tree.leaves(x)], kind="stable")
    by_row = (array.take(order, axis=0) if len(array) else array for array in costs[2:])
    costs, reached = Costs(costs.form, costs.leaf, *by_row), np.empty_like(order)
    reached[order] = _sweep(x.take(order, axis=0), tree.left, tree.weights, tree.bias, costs, *options)
    return reached


@kernel
def _sweep(
    x: np.ndarray,
    left: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    costs: Costs,
    rule: int,
    penalty: float,
    steps: int,
) -> np.ndarray:
    order, start, stop = partition(x, left, weights, bias)
    reached = np.empty(len(x), np.int64)
    for node in _children_first(left):
        rows, child = order[start[node] : stop[node]], left[node]
        if child == LEAF:
            for row in rows:
                reached[row] = node
            continue
        if len(rows) == 0 and rule != Rule.GUARDED.value:
            continue
        # Each row knows its leaf on the side that it took; find the one on the other side.
        lefts = stop[child] - start[child]
        other = np.full(len(rows), child, np.int64)
        other[:lefts] = child + 1
        descend(x, left, weights, bias, rows, other)
        care, gains = _care_set(costs, rows, lefts, reached, other)
        _update(x, care, gains, weights[node : node + 1], bias[node : node + 1], rule, penalty, steps)
        scores = scores_at(x, rows, weights, bias, node)
        for i in range(len(rows)):
            if (scores[i] > 0) == (i < lefts):
                reached[rows[i]] = other[i]
    return reached


@kernel
def _children_first(left: np.ndarray) -> np.ndarray:
    """Depth first, which finishes with a subtree's rows while they are in cache."""
    visits, stack = np.empty_like(left), np.zeros_like(left)
    height = 1
    for place in range(len(left) - 1, -1, -1):
        height -= 1
        node = visits[place] = stack[height]
        if left[node] != LEAF:
            stack[height], stack[height + 1] = left[node], left[node] + 1
            height += 2
    return visits


@kernel
def _care_set(
    costs: Costs, rows: np.ndarray, lefts: int, reached: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that prefer a side, and their loss on the left less their loss on the right."""
    form, leaf, row, weight, label = costs
    care, gains, count = np.empty_like(rows), np.empty(len(rows), np.float32), 0
    for i in range(len(rows)):
        n = rows[i]
        here, there = reached[n], other[i]
        if form == Form.LOOKUP.value:
            gain = weight[n] * (leaf[here, label[n]] - leaf[there, label[n]])
        else:
            now, instead = np.float64(dot(row, n, leaf, here)), np.float64(dot(row, n, leaf, there))
            if form == Form.PRODUCT.value:
                gain = now - instead
            elif form == Form.SQUARE.value:
                gain = now * now - instead * instead
            else:
                gain = weight[n] * np.log(now * leaf[there, label[n]] / (instead * leaf[here, label[n]]))
        care[count], gains[count] = n, gain if i < lefts else -gain
        count += gains[count] != 0
    return care[:count], gains[:count]


@kernel
def _update(
    x: np.ndarray,
    care: np.ndarray,
    gains: np.ndarray,
    w: np.ndarray,
    b: np.ndarray,
    rule: int,
    penalty: float,
    steps: int,
) -> None:
    rightwards = leftwards = 0.0
    for gain in gains:
        rightwards += max(gain, 0.0)
        leftwards += max(-gain, 0.0)
    if len(care) == 0 and rule == Rule.FREE.value:
        return
    if rightwards == 0 or leftwards == 0:
        # One side serves every row at no penalty: optimal under any rule.
        w[:], b[0] = 0, 1 if rightwards > 0 else -1
        return
    mean = (rightwards + leftwards) / len(care)
    for i in range(len(gains)):
        gains[i] /= mean
    if rule == Rule.GUARDED.value:
        penalty /= mean
    if rule == Rule.FREE.value:
        solve(x, care, gains, w, b, penalty, steps)
        return
    new_w, new_b = w.copy(), b.copy()
    solve(x, care, gains, new_w, new_b, penalty, steps)
    if _price(x, care, gains, new_w, new_b, rule, penalty) <= _price(x, care, gains, w, b, rule, penalty):
        for j in range(w.shape[1]):
            w[0, j] = new_w[0, j]
        b[0] = new_b[0]


@kernel
def _price(
    x: np.ndarray,
    care: np.ndarray,
    gains: np.ndarray,
    w: np.ndarray,
    b: np.ndarray,
    rule: int,
    penalty: float,
) -> float:
    total = 0.0
    for i in range(len(care)):
        total += abs(gains[i]) * ((dot(x, care[i], w, 0) + b[0] > 0) != (gains[i] > 0))
    for weight in w[0]:
        total += penalty * ((1.0 if weight else 0.0) if rule == Rule.CONSERVATIVE.value else abs(weight))
    return total
