"""Compiles a network. Rows stay on the last axis, so that every operator runs over long contiguous lines.

scores = weights @ terms                      one product for each run of like layers
mass   = scores² or exp(scores)               [layers · members, fan, nodes, rows]
shares = mass / Σ mass over the fan
then, layer by layer:
membership = scatter(shares · membership)     [members, 1, nodes, rows]
"""

from itertools import groupby

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Operand, Tensor, floats, ints
from glasswood.backends.onnx.emitted import Emitted, SpreadLayer
from glasswood.backends.reference.networks import shares as edge_shares
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR, Transition

_SPARSE = 0.7  # layers that read a smaller share of the terms gather their own
_NEVER = -1e30  # a softmax score whose exp is 0 beside any real one


def emit_network(graph: GraphBuilder, terms: Tensor, network: Network) -> Emitted:
    members = network.n_members
    # A line of ones carries the biases through the product, which saves a pass over the scores.
    terms = graph.op("Pad", terms, ints([0, 0, 1, 0]), floats(1))
    membership: Operand = floats(1 / members)
    layers = []
    for _, like in groupby(network.layers, _likeness):
        run = list(like)
        all_shares = graph.op("Div", *_emit_edges(graph, run, terms))
        for transition, shares in zip(run, graph.split(all_shares, [members] * len(run), 0), strict=True):
            membership = _emit_scatter(graph, transition, graph.op("Mul", shares, membership))
            layers.append(SpreadLayer(graph.reshape(membership, members * transition.width, -1)))

    def weighted(values: np.ndarray, layer: int) -> Tensor:
        return graph.op("MatMul", floats(values.T), layers[layer].membership)

    def cut(values: np.ndarray) -> Tensor:
        early = [weighted(values[network.layer_nodes(layer)], layer) for layer in range(len(layers) - 1)]
        return graph.reshape(graph.op("Transpose", graph.concat(early, 0)), -1, len(early), values.shape[1])

    classifier = network.transitions[-1]
    if network.leaves is not None:
        total = weighted(np.concatenate(network.leaves), -1)
    elif classifier.weights.shape[-1] == 0:
        total = weighted(edge_shares(classifier, np.zeros((0, 1))).reshape(-1, classifier.width), -1)
    else:
        # The classifier has the most edges, so it is the membership that is divided, not each of them.
        mass, node_mass = _emit_edges(graph, [classifier], terms)
        flow = graph.op("Mul", mass, graph.op("Div", membership, node_mass))
        by_member = _summed(graph, flow, members * classifier.width, len(classifier.targets))
        total = graph.reshape(
            _summed(graph, by_member, 1, members) if members > 1 else by_member, classifier.width, -1
        )
    return Emitted(graph.op("Transpose", total), layers, cut)


def _likeness(transition: Transition) -> object:
    if transition.hidden_weights is not None:
        return transition  # equal only to itself
    return transition.weights.shape, transition.normalisation


def _emit_edges(graph: GraphBuilder, run: list[Transition], terms: Tensor) -> tuple[Tensor, Tensor]:
    """The mass of these like layers' edges, [layers · members, fan, nodes, rows], and its total by node."""
    members, nodes, fan, _ = run[0].weights.shape
    scores = _emit_scores(graph, run, terms)
    if run[0].normalisation == "spherical":
        exists = np.repeat([transition.targets.T != NO_EDGE for transition in run], members, axis=0)
        floor = floats(SPHERICAL_FLOOR if exists.all() else SPHERICAL_FLOOR * exists[..., None])
        mass = graph.op("Add", graph.op("Mul", scores, scores), floor)
    else:
        mass = graph.op("Exp", graph.op("Sub", scores, graph.reduce("Max", scores, 1, keep=True)))
    count = len(run) * members
    return mass, graph.reshape(_summed(graph, mass, count, fan), count, 1, nodes, -1)


def _summed(graph: GraphBuilder, tensor: Tensor, before: int, length: int) -> Tensor:
    """Sums a middle axis away, giving [before, 1, the rest]. `ReduceSum` can be ten times as slow at this."""
    return _each_times(graph, np.ones((1, length)), tensor, before)


def _each_times(graph: GraphBuilder, matrix: np.ndarray, tensor: Tensor, count: int) -> Tensor:
    """The matrix times each of `count` slabs. Repeated, as CUDA copies pointers each run to broadcast."""
    repeated = np.tile(floats(matrix), (count, 1, 1))
    return graph.op("MatMul", repeated, graph.reshape(tensor, count, matrix.shape[1], -1))


def _emit_scores(graph: GraphBuilder, run: list[Transition], terms: Tensor) -> Tensor:
    first = run[0]
    members, nodes, fan, _ = first.weights.shape
    if first.hidden_weights is None or first.hidden_bias is None:
        weights = np.concatenate([_with_bias(transition) for transition in run]).transpose(0, 2, 1, 3)
        by_layer = weights.reshape(len(run), -1, weights.shape[-1])
        read = np.count_nonzero(by_layer, axis=1) > 0
        read[:, -1] = True
        if read.mean() < _SPARSE:
            products = [
                graph.op(
                    "MatMul", own[:, kept], graph.op("Gather", terms, ints(np.flatnonzero(kept)), axis=0)
                )
                for own, kept in zip(by_layer, read, strict=True)
            ]
            scores = graph.concat(products, 0)
        else:
            scores = graph.op("MatMul", np.concatenate(by_layer), terms)
        return graph.reshape(scores, len(run) * members, fan, nodes, -1)
    hidden = np.concatenate([first.hidden_weights, first.hidden_bias[..., None]], axis=-1)
    units = graph.op("Relu", graph.op("MatMul", hidden.reshape(-1, hidden.shape[-1]), terms))
    units = graph.reshape(units, members, nodes, hidden.shape[2], -1)
    weights = _with_bias(first)
    scores = graph.op("Add", graph.op("MatMul", weights[..., :-1], units), weights[..., -1:])
    return graph.op("Transpose", scores, perm=[0, 2, 1, 3])


def _with_bias(transition: Transition) -> np.ndarray:
    """The weights with the bias as a last input, set so that an absent edge has no mass."""
    weights = np.concatenate([transition.weights, transition.bias[..., None]], axis=-1)
    absent = transition.targets == NO_EDGE
    weights[:, absent] = 0
    if transition.normalisation == "softmax":
        weights[:, absent, -1] = _NEVER
    return weights


def _emit_scatter(graph: GraphBuilder, transition: Transition, flow: Tensor) -> Tensor:
    """[members, fan, nodes, rows] to [members, 1, width, rows]: add up what arrives at each node."""
    members, nodes, fan, _ = transition.weights.shape
    targets = transition.targets.T.ravel()
    if transition.is_dense:
        arrived = flow if nodes == 1 else _summed(graph, flow, members * fan, nodes)
    elif np.array_equal(np.sort(targets), np.arange(len(targets))):  # a tree: one edge into each node
        arrived = graph.op(
            "Gather", graph.reshape(flow, members, fan * nodes, -1), ints(targets.argsort()), axis=1
        )
    else:
        arrived = _each_times(graph, np.arange(transition.width)[:, None] == targets, flow, members)
    return graph.reshape(arrived, members, 1, transition.width, -1)
