"""Node values: what a member would give, on average, to the training rows that pass a node."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.reference.forests import ForestPass, LeafSum
from glasswood.backends.reference.networks import NetworkPass
from glasswood.backends.reference.terms import term_slices
from glasswood.columns.kinds import Feature
from glasswood.model.forest import Forest
from glasswood.model.network import Network
from glasswood.model.part import Part
from glasswood.model.transition import NO_EDGE

_UNVISITED = 1e-30
"""A trace of weight on every edge or leaf, so that a node that no row reaches gets their plain mean."""


def node_values(
    part: Part, features: Sequence[Feature], coded: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """float32 [nodes, outputs of a member]"""
    if isinstance(part, Forest):
        return _forest_values(part, features, coded, weights).astype(np.float32)
    assert isinstance(part, Network)
    return _network_values(part, features, coded, weights).astype(np.float32)


def _network_values(
    network: Network, features: Sequence[Feature], coded: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Going back from the end, the mean of the next layer's values under the rows' flow out of each node."""
    forward, transitions = NetworkPass(network), network.transitions
    flows = [np.zeros(own.bias.shape) + _UNVISITED * (own.targets != NO_EDGE) for own in transitions]
    for rows, terms in term_slices(network.terms, features, coded, forward.cells_per_row):
        for total, (flow, _) in zip(flows, forward.flows(terms), strict=True):
            total += flow @ weights[rows]
    classes = np.tile(np.eye(transitions[-1].width), (network.n_members, 1, 1))
    layers = [classes if network.leaves is None else network.leaves]
    for transition, flow in zip(transitions[:0:-1], flows[:0:-1], strict=True):
        shares = flow / flow.sum(axis=2, keepdims=True)
        layers.insert(0, np.einsum("mnf,mnfo->mno", shares, layers[0][:, transition.targets]))
    return np.concatenate([np.concatenate(layer) for layer in layers[: network.n_layers]])


def _forest_values(
    forest: Forest, features: Sequence[Feature], coded: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The mean of what the leaves below a node give to its rows."""
    nodes, forward, leaves = forest.nodes, ForestPass(forest), LeafSum(forest.leaves)
    leaf_values = forest.leaves.table().astype(np.float64)
    leaf_weights, linear_sums = np.full(len(leaf_values), _UNVISITED), _UNVISITED * leaf_values[:, 0]
    for rows, terms in term_slices(forest.terms, features, coded, forward.cells_per_row):
        *_, (_, reached) = forward.walk(terms)
        numbers, row_weights = nodes.leaf_number[reached], weights[rows].repeat(nodes.n_trees)
        np.add.at(leaf_weights, numbers.ravel(), row_weights)
        if forest.leaves.slopes is not None:
            np.add.at(linear_sums, numbers.ravel(), row_weights * leaves.values(numbers, terms).ravel())
    if forest.leaves.slopes is not None:
        leaf_values = (linear_sums / leaf_weights)[:, None]

    totals, sums = np.zeros((len(nodes), 1)), np.zeros((len(nodes), leaf_values.shape[1]))
    totals[~nodes.is_split, 0], sums[~nodes.is_split] = leaf_weights, leaf_weights[:, None] * leaf_values
    for depth in reversed(range(nodes.depth)):
        splits = np.flatnonzero(nodes.is_split & (nodes.depths == depth))
        for array in (totals, sums):
            array[splits] = array[nodes.child[splits]] + array[nodes.child[splits] + 1]
    return sums / totals
