"""network.npz: `index` is UTF-8 JSON with each part's terms and normalisations; the rest are its arrays."""

from collections.abc import Sequence

import msgspec
import numpy as np

from glasswood.columns.kinds import Column, features_of
from glasswood.errors import ModelError
from glasswood.model.network import Network
from glasswood.model.terms import Term, check_terms, term_reach
from glasswood.model.transition import NO_EDGE, Normalisation, Transition
from glasswood.store.arrays import Arrays, check_answers, pack_arrays

_ARRAYS = ("targets", "weights", "bias", "hidden_weights", "hidden_bias")
_MOST_SCATTER_CELLS = 1 << 26
_MOST_UNREACHED = 256  # nodes of a layer beyond the number of edges into it
_LARGEST_SCORE = 1e15  # squared, and summed over any node's edges, it is still finite in float32


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    terms: tuple[Term, ...]
    normalisations: list[Normalisation]


def dump_networks(networks: Sequence[Network], columns: Sequence[Column]) -> bytes:
    index = [_Entry(own.terms, [layer.normalisation for layer in own.transitions]) for own in networks]
    arrays = {
        f"{part}.{layer}.{name}": getattr(transition, name)
        for part, network in enumerate(networks)
        for layer, transition in enumerate(network.transitions)
        for name in _ARRAYS
        if getattr(transition, name) is not None
    }
    leaves = {f"{part}.leaves": own.leaves for part, own in enumerate(networks) if own.leaves is not None}
    return pack_arrays(index, arrays | leaves)


def load_networks(content: bytes, columns: Sequence[Column], n_outputs: int) -> list[Network]:
    arrays, networks = Arrays(content), []
    for part, entry in enumerate(arrays.index(list[_Entry])):
        has_leaves = f"{part}.leaves" in arrays
        if len(entry.normalisations) + has_leaves < 2:
            raise ModelError(f"network {part} needs a layer, and a classifier or leaves")
        check_terms(entry.terms, features_of(columns))
        transitions: list[Transition] = []
        for layer, normalisation in enumerate(entry.normalisations):
            previous = transitions[-1] if transitions else None
            transitions.append(_read(arrays, f"{part}.{layer}", normalisation, previous, len(entry.terms)))
        last, leaves = transitions[-1], None
        if has_leaves:
            leaves = arrays.read(f"{part}.leaves", np.float32, (len(last.weights), last.width, n_outputs))
            check_answers(leaves, f"{part}.leaves")
        elif n_outputs < 2:
            raise ModelError(f"network {part} needs leaves, since the model has no classes")
        elif not last.is_dense or last.width != n_outputs:
            raise ModelError(f"the classifier of network {part} does not lead to all {n_outputs} classes")
        network, reach = Network(entry.terms, tuple(transitions), leaves), term_reach(entry.terms)
        if any(transition.weights.shape[-1] == 0 for transition in network.layers):
            raise ModelError(f"only the classifier of network {part} may be constant")
        if any(_score_reach(transition, reach) > _LARGEST_SCORE for transition in transitions):
            raise ModelError(f"the scores of network {part} can grow beyond what float32 can normalise")
        networks.append(network)
    return networks


def _score_reach(transition: Transition, inputs: np.ndarray) -> float:
    """A bound on the size of any unit or edge's score, given one on each term."""
    units = 0.0
    if transition.hidden_weights is not None and transition.hidden_bias is not None:
        units = (np.abs(transition.hidden_weights) @ inputs + np.abs(transition.hidden_bias)).max()
        inputs = np.full(transition.weights.shape[-1], units)
    sums = np.abs(transition.weights) @ inputs[: transition.weights.shape[-1]]
    return max(units, (sums + np.abs(transition.bias)).max())


def _read(
    arrays: Arrays, name: str, normalisation: Normalisation, previous: Transition | None, n_terms: int
) -> Transition:
    members, nodes = (None, 1) if previous is None else (len(previous.weights), previous.width)
    targets = arrays.read(f"{name}.targets", np.int32, (nodes, None))
    if (
        targets.min() < NO_EDGE
        or targets.max() >= targets.size + _MOST_UNREACHED
        or (targets.max(axis=1) == NO_EDGE).any()
    ):
        raise ModelError(f"{name}.targets holds a bad index, or a node with no edge")
    bias = arrays.read(f"{name}.bias", np.float32, (members, *targets.shape))
    hidden_weights = hidden_bias = None
    inputs = n_terms
    if f"{name}.hidden_weights" in arrays:
        hidden_weights = arrays.read(f"{name}.hidden_weights", np.float32, (len(bias), nodes, None, n_terms))
        hidden_bias = arrays.read(f"{name}.hidden_bias", np.float32, hidden_weights.shape[:3])
        inputs = hidden_weights.shape[2]
    elif arrays.is_empty(f"{name}.weights"):
        inputs = 0
    weights = arrays.read(f"{name}.weights", np.float32, (*bias.shape, inputs))
    transition = Transition(targets, weights, bias, normalisation, hidden_weights, hidden_bias)
    most_incoming = np.bincount(targets[targets != NO_EDGE]).max()
    is_tree = most_incoming == 1 and transition.width == targets.size
    if not (transition.is_dense or is_tree) and transition.width * targets.size > _MOST_SCATTER_CELLS:
        raise ModelError(f"layer {name} is too wide to compile")
    return transition
