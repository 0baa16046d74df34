"""Runs a network. Rows stay on the last axis, where NumPy's loops are long."""

from collections.abc import Iterator

import numpy as np

from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR, Transition


def hidden_units(transition: Transition, terms: np.ndarray) -> np.ndarray:
    """[terms, rows] to [members, nodes, units, rows]."""
    assert transition.hidden_weights is not None and transition.hidden_bias is not None
    return np.maximum(
        np.tensordot(transition.hidden_weights, terms, 1) + transition.hidden_bias[..., None], 0
    )


def shares(transition: Transition, terms: np.ndarray) -> np.ndarray:
    """[terms, rows] to [members, nodes, fan, rows]: how each node's membership divides among its edges."""
    if transition.hidden_weights is None:
        mass = np.tensordot(transition.weights, terms[: transition.weights.shape[-1]], 1)
    else:
        mass = transition.weights @ hidden_units(transition, terms)
    mass += transition.bias[..., None]
    absent = transition.targets == NO_EDGE
    if transition.normalisation == "spherical":
        mass *= mass
        mass += SPHERICAL_FLOOR
        mass[:, absent] = 0
    else:
        mass[:, absent] = -np.inf
        mass = np.exp(mass - mass.max(axis=2, keepdims=True))
    mass /= mass.sum(axis=2, keepdims=True)
    return mass


def by_target(transition: Transition, by_edge: np.ndarray, padding: float = 0.0) -> np.ndarray:
    """[members, nodes, fan, …] to [members, width, most, …], arranged as `Transition.incoming`."""
    if transition.is_dense:
        return by_edge.swapaxes(1, 2)
    flat = by_edge.reshape(len(by_edge), transition.targets.size, *by_edge.shape[3:])
    return np.concatenate([flat, np.full_like(flat[:, :1], padding)], axis=1)[:, transition.incoming()]


class NetworkPass:
    """A network's forward pass."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.cells_per_row = max(transition.bias.size for transition in network.transitions)

    def flows(self, terms: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each transition, the membership on its edges and at its targets, [members, width, rows]."""
        network, inputs = self._network, terms.T.astype(np.float64)
        membership = np.full((network.n_members, 1, 1), 1 / network.n_members)
        for transition in network.transitions:
            flow = shares(transition, inputs) * membership[:, :, None]
            membership = by_target(transition, flow).sum(axis=2)
            yield flow, membership

    def run(self, terms: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """From [rows, terms]: the total, [rows, outputs], and each layer's membership, [rows, nodes]."""
        network, arrived = self._network, [membership for _, membership in self.flows(terms)]
        layers = [np.concatenate(membership).T for membership in arrived[: network.n_layers]]
        if network.leaves is None:
            return arrived[-1].sum(axis=0).T, layers
        return layers[-1] @ np.concatenate(network.leaves), layers

    def cut(self, values: np.ndarray, layers: list[np.ndarray], terms: np.ndarray) -> list[np.ndarray]:
        """The total if the row stopped at each of these first layers, given each node's value."""
        return [held @ values[self._network.layer_nodes(layer)] for layer, held in enumerate(layers)]
