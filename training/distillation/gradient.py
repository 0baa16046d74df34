"""The student's forward and backward pass, and Adam, as compiled loops.

A layer's edge scores are a sum of curves, one for each feature that it reads. So a row costs two table
look-ups for each such link, however many ramps the curve has, and nothing for the features left out.

A layer's scores are one line of `fan · width` numbers, edge by edge: edge e of node n is at e · width + n,
and leads to node n + e - fan // 2. The root's `width` edges use the start of its line.
"""

from typing import NamedTuple

import numpy as np

from glasswood.model.transition import SPHERICAL_FLOOR
from training.base.kernel import add_scaled, kernel

_DECAY, _SQUARED_DECAY = 0.9, 0.99
_LEAST_PROBABILITY = 1e-6


class Links(NamedTuple):
    """Which layer reads which curve, and where that link's lines are."""

    layer: np.ndarray
    curve: np.ndarray
    first_weight: np.ndarray
    """[links + 1]: among the lines of weights, which has one for each term."""
    first_slot: np.ndarray
    """[links + 1]: among the lines of the table, which has one for each slot."""
    first_change: np.ndarray
    """Where the curve's slots start among the lines of `Changes`."""


class Changes(NamedTuple):
    """All curves' bases as a sparse matrix, each slot less the one before, in which one ramp or so moves."""

    starts: np.ndarray
    terms: np.ndarray
    amounts: np.ndarray


@kernel
def tabulate(links: Links, changes: Changes, weights: np.ndarray) -> np.ndarray:
    """Each link's scores at each slot of its curve."""
    table = np.zeros((links.first_slot[-1], weights.shape[1]), np.float32)
    for link in range(len(links.layer)):
        first = links.first_slot[link]
        for slot in range(first, links.first_slot[link + 1]):
            if slot > first:
                add_scaled(table, slot, np.float32(1), table, slot - 1)
            line = links.first_change[link] + slot - first
            for place in range(changes.starts[line], changes.starts[line + 1]):
                add_scaled(
                    table,
                    slot,
                    changes.amounts[place],
                    weights,
                    links.first_weight[link] + changes.terms[place],
                )
    return table


@kernel
def by_weights(links: Links, changes: Changes, by_table: np.ndarray) -> np.ndarray:
    """Takes a gradient back through `tabulate`, and spoils `by_table`."""
    gradient = np.zeros((links.first_weight[-1], by_table.shape[1]), np.float32)
    for link in range(len(links.layer)):
        first = links.first_slot[link]
        for slot in range(links.first_slot[link + 1] - 1, first - 1, -1):
            if slot > first:
                add_scaled(by_table, slot - 1, np.float32(1), by_table, slot)
            line = links.first_change[link] + slot - first
            for place in range(changes.starts[line], changes.starts[line + 1]):
                add_scaled(
                    gradient,
                    links.first_weight[link] + changes.terms[place],
                    changes.amounts[place],
                    by_table,
                    slot,
                )
    return gradient


@kernel
def add_gradients(
    links: Links,
    slots: np.ndarray,
    fractions: np.ndarray,
    wanted: np.ndarray,
    fan: int,
    spread_penalty: float,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    gradients: tuple[np.ndarray, np.ndarray, np.ndarray],
    sensitivity: np.ndarray,
) -> float:
    """The loss summed over these rows. `model` and `gradients` are the table, the biases and the leaves.

    `sensitivity`, shaped like the biases, gains each score's squared gradient.
    """
    table, bias, leaves = model
    by_table, by_bias, by_leaves = gradients
    depth, width = len(bias), len(leaves)
    scores, by_scores = np.empty_like(bias), np.zeros_like(bias)
    # With room at both ends, an edge that leads nowhere needs no test.
    membership = np.zeros((depth, width + fan - 1), np.float32)
    slopes, scales = np.zeros_like(membership), np.empty((depth, width), np.float32)
    floor = np.zeros((fan, width), np.float32)
    for edge in range(fan):
        floor[edge, max(fan // 2 - edge, 0) : width + fan // 2 - edge] = SPHERICAL_FLOOR
    loss = 0.0
    for row in range(len(slots)):
        for layer in range(depth):
            for place in range(bias.shape[1]):
                scores[layer, place] = bias[layer, place]
        for link in range(len(links.layer)):
            curve, layer = links.curve[link], links.layer[link]
            slot, fraction = links.first_slot[link] + slots[row, curve], fractions[row, curve]
            add_scaled(scores, layer, np.float32(1) - fraction, table, slot)
            if fraction > 0:
                add_scaled(scores, layer, fraction, table, slot + 1)
        _forward(scores, floor, membership, scales)
        loss += _loss(membership, fan // 2, leaves, wanted, row, spread_penalty, slopes, by_leaves)
        _backward(scores, floor, membership, scales, slopes, by_scores)
        for layer in range(depth):
            add_scaled(by_bias, layer, np.float32(1), by_scores, layer)
            if row % 8 == 0:
                for place in range(bias.shape[1]):
                    sensitivity[layer, place] += by_scores[layer, place] ** 2
        for link in range(len(links.layer)):
            curve, layer = links.curve[link], links.layer[link]
            slot, fraction = links.first_slot[link] + slots[row, curve], fractions[row, curve]
            add_scaled(by_table, slot, np.float32(1) - fraction, by_scores, layer)
            if fraction > 0:
                add_scaled(by_table, slot + 1, fraction, by_scores, layer)
    return loss


@kernel
def _forward(scores: np.ndarray, floor: np.ndarray, membership: np.ndarray, scales: np.ndarray) -> None:
    """Equations 1 and 8. `scales` gets the inverse of each node's total mass."""
    (fan, width), total = floor.shape, np.float32(0)
    for node in range(width):
        total += scores[0, node] ** 2 + np.float32(SPHERICAL_FLOOR)
    scales[0, 0] = np.float32(1) / total
    for node in range(width):
        membership[0, node + fan // 2] = (scores[0, node] ** 2 + np.float32(SPHERICAL_FLOOR)) * scales[0, 0]
    for layer in range(1, len(scores)):
        for node in range(width + fan - 1):
            membership[layer, node] = 0
        for node in range(width):
            total = np.float32(0)
            for edge in range(fan):
                total += scores[layer, edge * width + node] ** 2 + floor[edge, node]
            scales[layer, node] = np.float32(1) / total
            rate = membership[layer - 1, node + fan // 2] * scales[layer, node]
            for edge in range(fan):
                membership[layer, node + edge] += rate * (
                    scores[layer, edge * width + node] ** 2 + floor[edge, node]
                )


@kernel
def _backward(
    scores: np.ndarray,
    floor: np.ndarray,
    membership: np.ndarray,
    scales: np.ndarray,
    slopes: np.ndarray,
    by_scores: np.ndarray,
) -> None:
    """`slopes` is the gradient by each membership; its last layer is given."""
    fan, width = floor.shape
    for layer in range(len(scores) - 1, 0, -1):
        for node in range(width):
            mean = np.float32(0)
            for edge in range(fan):
                mean += slopes[layer, node + edge] * (
                    scores[layer, edge * width + node] ** 2 + floor[edge, node]
                )
            mean *= scales[layer, node]
            slopes[layer - 1, node + fan // 2] = mean
            rate = np.float32(2) * membership[layer - 1, node + fan // 2] * scales[layer, node]
            for edge in range(fan):
                place = edge * width + node
                slope = rate * scores[layer, place] * (slopes[layer, node + edge] - mean)
                by_scores[layer, place] = slope if floor[edge, node] else 0
    mean = np.float32(0)
    for node in range(width):
        mean += slopes[0, node + fan // 2] * membership[0, node + fan // 2]
    for node in range(width):
        by_scores[0, node] = (
            np.float32(2) * scales[0, 0] * scores[0, node] * (slopes[0, node + fan // 2] - mean)
        )


@kernel
def _loss(
    membership: np.ndarray,
    first: int,
    leaves: np.ndarray,
    wanted: np.ndarray,
    row: int,
    spread_penalty: float,
    slopes: np.ndarray,
    by_leaves: np.ndarray,
) -> float:
    """Cross-entropy or squared error, plus the leaves' variance, which keeps the membership together."""
    (width, n_outputs), last, loss = leaves.shape, len(membership) - 1, 0.0
    for node in range(width):
        slopes[last, first + node] = 0
    for output in range(n_outputs):
        answer = 0.0
        for node in range(width):
            answer += membership[last, first + node] * leaves[node, output]
        if n_outputs == 1:
            loss += (answer - wanted[row, 0]) ** 2
            slope = 2 * (answer - wanted[row, 0])
        else:
            loss -= wanted[row, output] * np.log(answer + _LEAST_PROBABILITY)
            slope = -wanted[row, output] / (answer + _LEAST_PROBABILITY)
        for node in range(width):
            gap = leaves[node, output] - answer
            slopes[last, first + node] += gap * (slope + spread_penalty * gap)
            by_leaves[node, output] += membership[last, first + node] * (slope + 2 * spread_penalty * gap)
    return loss


@kernel
def adam(parameters: np.ndarray, gradient: np.ndarray, rate: float, step: int) -> None:
    """`parameters` is [3, …]: the values and their two moments."""
    values, mean, square = parameters[0].ravel(), parameters[1].ravel(), parameters[2].ravel()
    slopes = gradient.ravel()
    size = np.float32(rate * np.sqrt(1 - _SQUARED_DECAY**step) / (1 - _DECAY**step))
    for place in range(len(values)):
        # The small addend keeps a dead edge's moments from becoming subnormal numbers, which are slow.
        mean[place] += np.float32(1 - _DECAY) * (slopes[place] - mean[place]) + np.float32(1e-25)
        square[place] += np.float32(1 - _SQUARED_DECAY) * (
            slopes[place] ** 2 + np.float32(1e-12) - square[place]
        )
        values[place] -= size * mean[place] / np.sqrt(square[place])
