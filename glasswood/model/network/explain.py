"""A network's own explanations: its strongest routes, and the scores of the DTN paper's Theorem 1."""

from collections.abc import Sequence

import numpy as np

from glasswood.model.network.transition import Transition
from glasswood.model.routes import Route, Step


def strongest_routes(
    transitions: Sequence[Transition], terms: np.ndarray, explained: np.ndarray
) -> list[list[Route]]:
    """For each row and member, the route that carries the most membership to the explained class."""
    n_rows, members = len(terms), len(transitions[0].weights)
    strength = np.zeros((n_rows, members, 1))  # in logs, since long products underflow
    best_edges, shares = [], []
    for transition in transitions:
        shares.append(transition.shares(terms))
        logs = np.log(np.maximum(shares[-1], 1e-300))
        arriving = transition.by_target(strength[..., None] + logs, -np.inf)
        strength = arriving.max(axis=3)
        best_edges.append(transition.incoming()[np.arange(transition.width), arriving.argmax(axis=3)])

    rows, member = np.arange(n_rows)[:, None], np.arange(members)
    node = np.broadcast_to(explained[:, None], (n_rows, members))
    nodes = np.empty((n_rows, members, len(transitions)), dtype=np.int64)
    moved = np.empty(nodes.shape)
    for layer in reversed(range(len(transitions))):
        nodes[:, :, layer] = member * transitions[layer].width + node
        node, edge = np.divmod(best_edges[layer][rows, member, node], transitions[layer].targets.shape[1])
        moved[:, :, layer] = shares[layer][rows, member, node, edge]
    nodes, moved = nodes[:, :, :-1], moved[:, :, :-1]  # the classes are not a layer
    weights = moved.prod(axis=2) / members

    def route(row: int, member: int) -> Route:
        stops = zip(nodes[row, member].tolist(), moved[row, member].tolist(), strict=True)
        steps = [Step(layer, node, share=share) for layer, (node, share) in enumerate(stops, 1)]
        return Route(member, float(weights[row, member]), steps)

    return [[route(row, member) for member in range(members)] for row in range(n_rows)]


def theorem_scores(
    transitions: Sequence[Transition], terms: np.ndarray, owners: np.ndarray, explained: np.ndarray
) -> np.ndarray:
    """[rows, layers + 1, columns] by equation 6. `owners` is [terms, columns], true at each term's column.

    Normalising each node's scores in float64 at every layer keeps the products from underflowing.
    """
    n_rows, members = len(terms), len(transitions[0].weights)
    membership = np.full((n_rows, members, 1), 1 / members)
    scores = _normalised(np.ones((n_rows, members, 1, owners.shape[1])))
    by_layer = []
    for transition in transitions:
        flow = transition.shares(terms) * membership[..., None]
        carried = flow[..., None] * _edge_scores(transition, terms, owners) * scores[:, :, :, None]
        membership = transition.by_target(flow).sum(axis=3)
        scores = _normalised(transition.by_target(carried).sum(axis=3))
        by_layer.append(np.einsum("rmn,rmnc->rc", membership, scores))  # equation 4
    rows = np.arange(n_rows)
    by_layer[-1] = np.einsum("rm,rmc->rc", membership[rows, :, explained], scores[rows, :, explained])
    return _normalised(np.stack(by_layer, axis=1))


def _edge_scores(transition: Transition, terms: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """[rows, members, nodes, fan, columns]: |weight · term|, summed by column."""
    if transition.hidden_weights is not None:
        # Around this row the node is linear, through the units that are active.
        active = transition.hidden_units(terms) > 0
        slopes = (transition.weights * active[:, :, :, None]) @ transition.hidden_weights
        return _normalised(np.abs(slopes * terms[:, None, None, None]) @ owners)
    sizes = np.zeros((len(terms), *transition.bias.shape, owners.shape[1]))
    if transition.weights.shape[-1]:
        for column, own in enumerate(owners.T):
            sizes[..., column] = np.tensordot(
                np.abs(terms[:, own]), np.abs(transition.weights[..., own]), (1, 3)
            )
    return _normalised(sizes)


def _normalised(scores: np.ndarray) -> np.ndarray:
    """Scaled to sum to 1 over the columns; even where they are all 0."""
    totals = scores.sum(axis=-1, keepdims=True)
    return np.divide(scores, totals, out=np.full_like(scores, 1 / scores.shape[-1]), where=totals > 0)
