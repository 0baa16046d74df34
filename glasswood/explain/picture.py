"""What the page and the report draw: nodes on the answer's scale, and the membership that flows between."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from glasswood.backends.reference.forests import ForestPass
from glasswood.backends.reference.head import exposed
from glasswood.backends.reference.networks import NetworkPass
from glasswood.backends.reference.terms import compute_terms
from glasswood.explain.nodes import node_profiles
from glasswood.model.blend import own_layer
from glasswood.model.forest import Forest
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE
from glasswood.store.stored import StoredModel

MOST_DRAWN = 32
"""The nodes of a wider layer are grouped by value."""
_GROUPS = 12
_MOST_LISTED = 5
_FAINTEST = 1e-3
_OFF_SCALE = 0.002  # of the training rows' membership, at each end


class Held(msgspec.Struct):
    node: int
    member: int
    """The tree or network that it belongs to, as numbered in `path`."""
    membership: float


class Spot(msgspec.Struct):
    """A node, or the nodes of like value that hold the rows."""

    key: int
    """The node's id, or the group's place on the scale."""
    value: float
    membership: float
    count: int
    name: str
    """That of its strongest node."""
    strongest: list[Held]


class Ribbon(msgspec.Struct):
    source: int
    target: int
    """Places among the spots of the layer before, and of this one. The root is 0."""
    flow: float


class Stage(msgspec.Struct):
    is_grouped: bool
    spots: list[Spot]
    ribbons: list[Ribbon]


class Picture(msgspec.Struct):
    low: float
    high: float
    """Nearly all training rows pass between these values, so they make a scale that suits every row."""
    layers: list[Stage]


class _Moves(NamedTuple):
    """Into one layer: an entry for each edge that is taken."""

    sources: np.ndarray
    targets: np.ndarray
    members: np.ndarray
    flows: np.ndarray


def picture(model: StoredModel, coded: np.ndarray, explained: int) -> Picture:
    """The mean flow of these rows, for the class at place `explained`, or with 0 for a regression.

    A student's nodes stand at their values; any other's, at the outcome of their training rows.
    """
    if model.student is None:
        values = model.nodes.outcome[:, explained].astype(float)
    else:
        exposure = exposed(model.head, coded, np.ones(len(coded))).mean()
        values = model.nodes.values[0][:, explained] * exposure
    shares = model.nodes.membership.clip(0).astype(float)
    low, high = np.quantile(values, [_OFF_SCALE, 1 - _OFF_SCALE], weights=shares, method="inverted_cdf")
    cuts = np.linspace(low, high, _GROUPS + 1)[1:-1]
    stages, places = [], np.zeros(1, int)
    for layer, moves in enumerate(_blend_moves(model, coded)):
        sources = places[moves.sources if layer else np.zeros_like(moves.sources)]
        spots, places = _spots(model, layer, values[model.blend.layer_nodes(layer)], moves, cuts)
        flows = np.zeros((sources.max() + 1, len(spots)))
        np.add.at(flows, (sources, places[moves.targets]), moves.flows)
        ribbons = [Ribbon(a, b, float(flows[a, b])) for a, b in np.argwhere(flows >= _FAINTEST).tolist()]
        stages.append(Stage(len(places) > MOST_DRAWN, spots, ribbons))
    return Picture(float(low), float(high), stages)


def _spots(
    model: StoredModel, layer: int, values: np.ndarray, moves: _Moves, cuts: np.ndarray
) -> tuple[list[Spot], np.ndarray]:
    """A layer's spots, and each node's place among them."""
    held, members = np.bincount(moves.targets, moves.flows, len(values)), np.zeros(len(values), int)
    members[moves.targets] = moves.members
    if len(values) > MOST_DRAWN:
        keys, drawn = np.searchsorted(cuts, values), np.flatnonzero(held)
    else:
        keys = drawn = np.arange(len(values))
    drawn = drawn[np.argsort(-held[drawn], kind="stable")]
    used = np.unique(keys[drawn])
    groups = [drawn[keys[drawn] == key] for key in used]
    profiles = node_profiles(model, layer + 1, [int(nodes[0]) for nodes in groups])
    spots = [
        Spot(
            key,
            float(np.average(values[nodes], weights=held[nodes]) if len(nodes) > 1 else values[nodes[0]]),
            float(held[nodes].sum()),
            len(nodes),
            profile.name or "",
            [Held(node, int(members[node]), float(held[node])) for node in nodes[:_MOST_LISTED].tolist()],
        )
        for key, nodes, profile in zip(used.tolist(), groups, profiles, strict=True)
    ]
    return spots, np.searchsorted(used, keys).clip(max=len(used) - 1)


def _blend_moves(model: StoredModel, coded: np.ndarray) -> Iterator[_Moves]:
    blend, by_part = model.blend, []
    for part in blend.parts:
        terms = compute_terms(part.terms, model.features, coded)
        assert isinstance(part, Forest | Network)
        moves = _tree_moves(part, terms) if isinstance(part, Forest) else _network_moves(part, terms)
        by_part.append(list(moves))
    first_members = np.cumsum([0, *(len(part.member_weights) for part in blend.parts)])
    for layer in range(blend.n_layers):
        joined = []
        for place, (weight, part) in enumerate(zip(blend.weights, blend.parts, strict=True)):
            own, first_ids = by_part[place][own_layer(part, layer)], blend.first_ids[place]
            sources = own.sources if layer < part.n_layers else own.targets  # one that has ended stays
            ends = sources + first_ids[layer - 1], own.targets + first_ids[layer]
            joined.append((*ends, own.members + first_members[place], weight * own.flows))
        yield _Moves(*map(np.concatenate, zip(*joined, strict=True)))


def _tree_moves(forest: Forest, terms: np.ndarray) -> Iterator[_Moves]:
    trees = np.tile(np.arange(len(forest.member_weights)), len(terms))
    sources, flows = trees, forest.member_weights[trees] / len(terms)
    for layer, reached in enumerate(ForestPass(forest).run(terms)[1]):
        targets = forest.nodes.ids(layer, reached).ravel()
        yield _Moves(sources, targets, trees, flows)
        sources = targets


def _network_moves(network: Network, terms: np.ndarray) -> Iterator[_Moves]:
    for transition, (flow, _) in zip(network.layers, NetworkPass(network).flows(terms), strict=False):
        members, nodes, edges = np.nonzero(np.broadcast_to(transition.targets != NO_EDGE, flow.shape[:3]))
        targets = members * transition.width + transition.targets[nodes, edges]
        yield _Moves(
            members * flow.shape[1] + nodes, targets, members, flow.mean(axis=3)[members, nodes, edges]
        )
