"""The student's forward and backward pass, and Adam, as compiled loops.

A layer's edge scores are a sum of curves, one for each feature that it reads. So a row costs two table
look-ups for each such link, however many ramps the curve has, and nothing for the features left out.

A layer's scores are one line of `fan · width` numbers, edge by edge: edge e of node n is at e · width + n,
and leads to node n + e - fan // 2. The root's `width` edges use the start of its line. A ladder's
line is laid out as `LadderStudent` says.
"""

from typing import NamedTuple

import numpy as np

from glasswood.model.transition import SPHERICAL_FLOOR
from training.base.kernel import add_scaled, kernel

_DECAY, _SQUARED_DECAY = 0.9, 0.99
_LEAST_PROBABILITY = 1e-6
_LARGEST_SCORE = 30.0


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


class Form(NamedTuple):
    """What kind of network it is, and under which loss."""

    fan: int
    spread_penalty: float
    is_ladder: bool = False
    power: float = 0.0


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
    form: Form,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    gradients: tuple[np.ndarray, np.ndarray, np.ndarray],
    sensitivity: np.ndarray,
) -> float:
    """The loss summed over these rows. `model` and `gradients` are the table, the biases and the leaves.

    `sensitivity`, shaped like the biases, gains each score's squared gradient.
    """
    table, bias, leaves = model
    by_table, by_bias, by_leaves = gradients
    depth, width, fan = len(bias), len(leaves), form.fan
    scores, by_scores = np.empty_like(bias), np.zeros_like(bias)
    # With room at both ends, an edge that leads nowhere needs no test.
    membership = np.zeros((depth, width + fan - 1), np.float32)
    slopes, scales = np.zeros_like(membership), np.empty((depth, width), np.float32)
    moves = np.zeros((depth, 2, width), np.float32)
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
        if form.is_ladder:
            _climb(scores, membership, moves)
        else:
            _forward(scores, floor, membership, scales)
        loss += _loss(membership, form, leaves, wanted, row, slopes, by_leaves)
        if form.is_ladder:
            _climb_back(membership, moves, slopes, by_scores)
        else:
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
def _climb(scores: np.ndarray, membership: np.ndarray, moves: np.ndarray) -> None:
    """A ladder's forward pass. `moves` gets the shares of each node that go down and up."""
    width, one, bound = moves.shape[2], np.float32(1), np.float32(_LARGEST_SCORE)
    membership[0, 1] = 0
    for step in range(width - 1):
        membership[0, step + 2] = membership[0, step + 1] + scores[0, step]
    largest, total = membership[0, 1 : width + 1].max(), np.float32(0)
    for node in range(1, width + 1):
        membership[0, node] = np.exp(max(membership[0, node] - largest, -bound))
        total += membership[0, node]
    for node in range(1, width + 1):
        membership[0, node] /= total
    for layer in range(1, len(scores)):
        for step in range(width - 1):
            score, margin = min(max(scores[layer, step], -bound), bound), scores[layer, width + step]
            moves[layer, 0, step + 1], moves[layer, 1, step] = np.exp(-score - margin), np.exp(score - margin)
        for node in range(width + 2):
            membership[layer, node] = 0
        for node in range(width):
            staying = one / (one + moves[layer, 0, node] + moves[layer, 1, node])
            moves[layer, 0, node] *= staying
            moves[layer, 1, node] *= staying
            held = membership[layer - 1, node + 1]
            membership[layer, node] += held * moves[layer, 0, node]
            membership[layer, node + 1] += held * staying
            membership[layer, node + 2] += held * moves[layer, 1, node]


@kernel
def _climb_back(membership: np.ndarray, moves: np.ndarray, slopes: np.ndarray, by_scores: np.ndarray) -> None:
    width = moves.shape[2]
    for layer in range(len(moves) - 1, 0, -1):
        by_climb = np.float32(0)  # from the node below
        for node in range(width):
            down, up, here = moves[layer, 0, node], moves[layer, 1, node], slopes[layer, node + 1]
            mean = here + down * (slopes[layer, node] - here) + up * (slopes[layer, node + 2] - here)
            slopes[layer - 1, node + 1], held = mean, membership[layer - 1, node + 1]
            if node:
                by_descent = held * down * (slopes[layer, node] - mean)
                by_scores[layer, node - 1] = by_climb - by_descent
                by_scores[layer, width + node - 1] = -by_climb - by_descent
            by_climb = held * up * (slopes[layer, node + 2] - mean)
    mean = above = np.float32(0)
    for node in range(1, width + 1):
        mean += slopes[0, node] * membership[0, node]
    for step in range(width - 2, -1, -1):
        above += membership[0, step + 2] * (slopes[0, step + 2] - mean)
        by_scores[0, step] = above


@kernel
def _loss(
    membership: np.ndarray,
    form: Form,
    leaves: np.ndarray,
    wanted: np.ndarray,
    row: int,
    slopes: np.ndarray,
    by_leaves: np.ndarray,
) -> float:
    """Cross-entropy or deviance, plus the leaves' variance, which keeps the membership together."""
    (width, n_outputs), last, loss = leaves.shape, len(membership) - 1, 0.0
    first, spread_penalty = form.fan // 2, form.spread_penalty
    for node in range(width):
        slopes[last, first + node] = 0
    for output in range(n_outputs):
        answer = 0.0
        for node in range(width):
            answer += membership[last, first + node] * leaves[node, output]
        if n_outputs == 1:
            # Over the variance, the squared error has the deviance's slope, and near the teacher its size.
            precision = answer**-form.power if form.power else 1.0
            loss += precision * (answer - wanted[row, 0]) ** 2
            slope, spread_penalty = 2 * precision * (answer - wanted[row, 0]), precision * spread_penalty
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
