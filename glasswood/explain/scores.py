"""The `scores` explanation: Theorem 1 of the DTN paper. Arrays here have rows on their last axis."""

from collections.abc import Callable, Sequence

import numpy as np

from glasswood.backends.reference.networks import NetworkPass, by_target, hidden_units, shares
from glasswood.backends.reference.terms import term_slices
from glasswood.columns.kinds import Feature
from glasswood.errors import InputError
from glasswood.model.blend import Blend, own_layer
from glasswood.model.network import Network
from glasswood.model.transition import Transition

_VANISHING = 1e-100


def networks_of(blend: Blend) -> list[Network]:
    """The parts, or an InputError if any has no scores."""
    networks = [part for part in blend.parts if isinstance(part, Network)]
    if len(networks) < len(blend.parts):
        raise InputError(
            "'scores' apply only to DTNs and soft trees; ask this model for 'contributions' or 'path'",
            [{"code": "unsupported_explanation"}],
        )
    return networks


def scores(
    blend: Blend,
    features: Sequence[Feature],
    coded: np.ndarray,
    explained: np.ndarray,
    pause: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """[rows, layers + 1, columns], the answer's last. `explained` is each row's explained class, or 0."""
    n_columns = max(feature.column for feature in features) + 1
    found = np.zeros((len(coded), blend.n_layers + 1, n_columns))
    for weight, network in zip(blend.weights, networks_of(blend), strict=True):
        owners = np.array(
            [np.isin(range(n_columns), features[term.feature].columns) for term in network.terms]
        ).T
        layers = [*(own_layer(network, layer) for layer in range(blend.n_layers)), network.n_layers]
        cells_per_row = NetworkPass(network).cells_per_row * n_columns
        for rows, terms in term_slices(network.terms, features, coded, cells_per_row):
            pause()
            own = _network_scores(network, terms.T.astype(np.float64), owners, explained[rows])
            found[rows] += weight * own[layers].transpose(2, 0, 1)
    return found


def _network_scores(
    network: Network, terms: np.ndarray, owners: np.ndarray, explained: np.ndarray
) -> np.ndarray:
    """[layers + 1, columns, rows] by equation 6. `owners` is [columns, terms], true at each term's column.

    Normalising each node's scores in float64 at every layer keeps the products from underflowing.
    """
    members, rows = network.n_members, np.arange(len(explained))
    membership = np.full((members, 1, len(rows)), 1 / members)
    by_node = _normalised(np.ones((members, 1, len(owners), len(rows))))
    by_layer = []
    for transition in network.transitions:
        flow = shares(transition, terms) * membership[:, :, None]
        own, earlier = _edge_scores(transition, terms, owners), by_node[:, :, None]
        product = own * earlier
        if network.leaves is not None:
            # Pruned layers may share no column. As the pruned weights near 0, the product nears this.
            product = np.where(product.any(axis=3, keepdims=True), product, _VANISHING * (own + earlier))
        carried = flow[:, :, :, None] * product
        membership = by_target(transition, flow).sum(axis=2)
        by_node = _normalised(by_target(transition, carried).sum(axis=2))
        by_layer.append(np.einsum("mnr,mncr->cr", membership, by_node))  # equation 4
    if network.leaves is None:
        by_layer[-1] = np.einsum("mr,rmc->cr", membership[:, explained, rows], by_node[:, explained, :, rows])
    else:
        to_answer = (
            membership * network.leaves[:, :, explained] if network.leaves.shape[2] > 1 else membership
        )
        by_layer.append(np.einsum("mnr,mncr->cr", to_answer, by_node))
    return _normalised(np.stack(by_layer))


def _edge_scores(transition: Transition, terms: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """[members, nodes, fan, columns, rows]: |weight · term|, summed by column."""
    if transition.hidden_weights is not None:
        # Around this row the node is linear, through the units that are active.
        active = transition.weights[..., None] * (hidden_units(transition, terms) > 0)[:, :, None]
        slopes = transition.hidden_weights.swapaxes(2, 3)[:, :, None] @ active
        return _normalised(owners @ np.abs(slopes * terms))
    sizes = np.zeros((*transition.bias.shape, len(owners), terms.shape[1]))
    if transition.weights.shape[-1]:
        for column, own in enumerate(owners):
            sizes[..., column, :] = np.tensordot(np.abs(transition.weights[..., own]), np.abs(terms[own]), 1)
    return _normalised(sizes)


def _normalised(sizes: np.ndarray) -> np.ndarray:
    """Scaled to sum to 1 over the columns; even where they are all 0."""
    totals = sizes.sum(axis=-2, keepdims=True)
    return np.divide(sizes, totals, out=np.full_like(sizes, 1 / sizes.shape[-2]), where=totals > 0)
