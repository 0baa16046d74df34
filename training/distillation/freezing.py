"""From a trained student to a frozen network: no idle layer, node or term, and nodes in order of value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasswood.backends.reference.networks import NetworkPass, by_target, shares
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import Feature
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, Transition
from training.base.ladder import rising
from training.distillation.lessons import Answered
from training.distillation.student import Student
from training.rows import Rows
from training.saving.values import node_values

_JUDGED_ROWS = 4000
_LEAST_MEMBERSHIP = 0.02
_LEAST_LAYER_GAIN = 2e-4  # of the answer's variance


def freeze(
    student: Student, features: Sequence[Feature], answered: Answered, rows: Rows, leaves: np.ndarray
) -> Network:
    """`rows` are the training rows, and `leaves` the student's in the target's own units."""
    network = _whole(student, leaves)
    some = np.random.default_rng(0).permutation(len(answered.coded))[:_JUDGED_ROWS]
    # The extremes are few, yet some nodes are for them alone.
    some = np.concatenate(
        [some, *(np.argsort(-sign * own)[:20] for own in answered.answers.T for sign in (1, -1))]
    )
    terms = compute_terms(network.terms, features, answered.coded[some])
    network = _without_idle_layers(network, terms, answered.answers[some])
    network = _renumbered(network, _used_nodes(network, terms))
    counts = rows.class_counts(2) if leaves.shape[1] == 2 else np.ones(2)
    output = -1 if counts[1] <= counts[0] else 0  # the value, or the rarer class of two
    if student.is_ladder:  # its grades must keep their order, one way round or the other
        orders = [np.arange(layer.width)[:: 1 if output else -1] for layer in network.layers]
    else:
        orders = _by_value(network, features, rows, output)
    return _without_idle_terms(_renumbered(network, orders))


def _by_value(network: Network, features: Sequence[Feature], rows: Rows, output: int) -> list[np.ndarray]:
    values = node_values(network, features, rows.coded, rows.weights / rows.weights.sum())
    return [
        np.lexsort((own.max(axis=1), own.argmax(axis=1))) if own.shape[1] > 2 else np.argsort(own[:, output])
        for own in (values[network.layer_nodes(layer)] for layer in range(network.n_layers))
    ]


def _whole(student: Student, leaves: np.ndarray) -> Network:
    links = student.links
    read = np.unique(links.curve)
    terms = tuple(term for curve in read for term in student.curves[curve].terms)
    first_term = dict(
        zip(read, np.cumsum([0, *(len(student.curves[curve].terms) for curve in read)]), strict=False)
    )
    weights = np.zeros((*student.bias.shape, len(terms)), np.float32)
    for layer, curve, own in zip(
        links.layer, links.curve, np.split(student.weights, links.first_weight[1:-1]), strict=True
    ):
        weights[layer, :, first_term[curve] : first_term[curve] + len(own)] = own.T
    leaves = leaves.astype(np.float32)[None]
    return Network(terms, student.transitions(weights), rising(leaves) if student.is_ladder else leaves)


def _without_idle_layers(network: Network, terms: np.ndarray, wanted: np.ndarray) -> Network:
    """All layers are as wide, so any but the first can be left out with no other change."""
    assert network.leaves is not None
    leaves, inputs = network.leaves[0], terms.T.astype(np.float64)
    moves = {transition: shares(transition, inputs) for transition in network.transitions}

    def error(kept: Sequence[Transition]) -> float:
        membership = np.ones((1, 1, 1))
        for transition in kept:
            membership = by_target(transition, moves[transition] * membership[:, :, None]).sum(axis=2)
        return float(np.square(membership[0].T @ leaves - wanted).mean())

    kept = network.transitions
    allowed = error(kept) + _LEAST_LAYER_GAIN * wanted.var(axis=0).mean()
    while len(kept) > 1:
        fewer = min((kept[:layer] + kept[layer + 1 :] for layer in range(1, len(kept))), key=error)
        if error(fewer) > allowed:
            break
        kept = fewer
    return replace(network, transitions=kept)


def _used_nodes(network: Network, terms: np.ndarray) -> list[np.ndarray]:
    """For each layer, those that ever hold a share of a row, and the main way on from each used node."""
    used = [np.zeros(1, int)]
    for transition, (flow, held) in zip(network.transitions, NetworkPass(network).flows(terms), strict=True):
        main = transition.targets[used[-1], flow[0, used[-1]].sum(axis=2).argmax(axis=1)]
        reached = np.intersect1d(
            transition.targets[used[-1]], np.flatnonzero(held[0].max(axis=1) > _LEAST_MEMBERSHIP)
        )
        used.append(np.union1d(reached, main))
    return used[1:]


def _renumbered(network: Network, kept: Sequence[np.ndarray]) -> Network:
    """With these nodes of each layer, in this order."""
    assert network.leaves is not None
    transitions, sources = [], np.zeros(1, int)
    for transition, nodes in zip(network.transitions, kept, strict=True):
        numbers = np.full(transition.width + 1, NO_EDGE, np.int32)  # the last is for NO_EDGE itself
        numbers[nodes] = np.arange(len(nodes))
        targets = numbers[transition.targets[sources]]
        weights, bias = transition.weights[:, sources], transition.bias[:, sources]
        if len(sources) == 1:  # listed in order, the root's edges compile to less
            edges = np.argsort(targets[0])[-len(nodes) :]
            targets, weights, bias = targets[:, edges], weights[:, :, edges], bias[:, :, edges]
        exists = targets != NO_EDGE
        transitions.append(
            Transition(targets, weights * exists[..., None], bias * exists, transition.normalisation)
        )
        sources = nodes
    return Network(network.terms, tuple(transitions), network.leaves[:, sources])


def _without_idle_terms(network: Network) -> Network:
    read = np.flatnonzero(np.sum([layer.term_weights for layer in network.layers], axis=0))
    read = read if len(read) else np.zeros(1, int)
    # Half precision is enough, and the zeros that it leaves in a float32 halve the file.
    weights = (
        layer.weights.take(read, axis=3).astype(np.float16).astype(np.float32) for layer in network.layers
    )
    transitions = tuple(
        replace(layer, weights=own) for layer, own in zip(network.layers, weights, strict=True)
    )
    return Network(tuple(network.terms[term] for term in read), transitions, network.leaves)
