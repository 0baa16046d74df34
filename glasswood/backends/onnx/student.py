"""Compiles a student to as few operators as can be, since on a GPU each is a launch.

lines      = clip(features or missing flags) − center    every term is a sum of a few lines
scores     = weights @ lines                             all layers at once, each padded to one shape
shares     = scores² / (siblings @ scores²)
membership = scatter @ (shares · membership)             layer by layer
"""

import math
from collections import defaultdict

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.backends.onnx.layers import strongest
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import FLOAT32_MAX, UNSEEN
from glasswood.model.frozen import FrozenModel
from glasswood.model.network import Network
from glasswood.model.profiles import usual_range
from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR

_MOST_EDGES = 128  # of a layer, whose table of siblings grows with their square

_Line = tuple[int, float, float, float]
"""Its source, which is a feature or, after all those, a feature's missing flag; low, high and center."""


def is_compact(model: FrozenModel) -> bool:
    """Whether `CompactStudent` can compile it."""
    network = model.student
    return (
        network is not None
        and network.n_members == 1
        and math.prod(_shape(network)) <= _MOST_EDGES
        and all(term.kind != "log" for term in network.terms)
        and all(each.normalisation == "spherical" and each.hidden_weights is None for each in network.layers)
    )


def _shape(network: Network) -> tuple[int, int]:
    """A fan and a width that hold every layer's edges, and the root's too."""
    root, *others = network.layers
    width = max(layer.width for layer in network.layers)
    return max(-(-root.targets.size // width), *(layer.targets.shape[1] for layer in others), 1), width


class CompactStudent:
    def __init__(self, graph: GraphBuilder, model: FrozenModel, features: Tensor) -> None:
        """`features` is [rows, features]."""
        assert model.student is not None and model.student.leaves is not None
        self._graph, self._network, self._leaves = graph, model.student, model.student.leaves[0]
        self._values, (self._fan, self._width) = model.nodes.values[0], _shape(model.student)
        lines, terms, self.unusual = _emit_lines(graph, model, features)
        self._memberships = self._emit_layers(lines, terms)

    def answer(self) -> Tensor:
        """[rows, outputs]"""
        leaves = np.pad(self._leaves, [(0, self._width - len(self._leaves)), (0, 0)])
        return self._graph.op("Gemm", self._memberships[-1], leaves, transA=1)

    def layers(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """[rows, layers, …] thrice: the answers so far, the `count` strongest nodes, their membership."""
        graph, network, width = self._graph, self._network, self._width
        n_layers, n_outputs = network.n_layers, self._leaves.shape[1]
        values = np.zeros((n_layers, width, n_layers, n_outputs), np.float32)
        padding = np.full((n_layers, width), -1, np.float32)
        for layer, transition in enumerate(network.layers):
            own = self._values[network.layer_nodes(layer)] if layer < n_layers - 1 else self._leaves
            values[layer, : transition.width, layer], padding[layer, : transition.width] = own, 0
        joined = graph.op("Transpose", graph.concat(self._memberships, 0))
        so_far = graph.op("MatMul", joined, values.reshape(n_layers * width, -1))
        held = graph.reshape(joined, -1, n_layers, width)
        if padding[:, :count].any():
            held = graph.op("Add", held, padding)
        membership, nodes = strongest(graph, held, width, count)
        return graph.reshape(so_far, -1, n_layers, n_outputs), graph.cast(nodes, np.int32), membership

    def _emit_layers(self, lines: Tensor, terms: np.ndarray) -> list[Tensor]:
        """Each layer's membership, [width, rows]."""
        graph, layers, fan, width = self._graph, self._network.layers, self._fan, self._width
        size = fan * width
        weights, floors = np.zeros((len(layers), size, terms.shape[1])), np.zeros((len(layers), size, 1))
        # A place with no edge has no mass, and is divided by all there is.
        siblings, scatters = np.ones((len(layers), size, size)), np.zeros((len(layers), width, size))
        for layer, transition in enumerate(layers):
            nodes, outs = np.nonzero(transition.targets != NO_EDGE)
            places = outs * width + nodes if layer else outs
            weights[layer, places] = transition.weights[0, nodes, outs] @ terms
            weights[layer, places, 0] += transition.bias[0, nodes, outs]
            floors[layer, places] = SPHERICAL_FLOOR
            siblings[layer, places] = 0
            siblings[layer][np.ix_(places, places)] = nodes[:, None] == nodes
            scatters[layer, transition.targets[nodes, outs], places] = 1
        scores = graph.reshape(
            graph.op("Gemm", floats(np.concatenate(weights)), lines, transB=1), len(layers), size, -1
        )
        mass = graph.op("Add", graph.op("Mul", scores, scores), floats(floors))
        all_shares = graph.op("Div", mass, graph.op("MatMul", floats(siblings), mass))
        memberships: list[Tensor] = []
        for scatter, flow in zip(scatters, graph.split(all_shares, [1] * len(layers), 0), strict=True):
            if memberships:
                flow = graph.op("Mul", graph.reshape(flow, fan, width, -1), memberships[-1])
            memberships.append(graph.op("MatMul", floats(scatter), graph.reshape(flow, size, -1)))
        return memberships


def _emit_lines(
    graph: GraphBuilder, model: FrozenModel, features: Tensor
) -> tuple[Tensor, np.ndarray, Tensor]:
    """[rows, lines], of which the first is all ones; the terms as sums of them, [terms, lines]; `unusual`."""
    low, high = usual_range(model.features, model.profiles)
    stand_ins = np.zeros_like(low).clip(low, high)  # for missing cells, which are not unusual
    sums = _term_sums(model, stand_ins)
    beyond: dict[_Line, float] = {}
    for feature in range(len(low)):
        for sign, bound in ((-1, float(low[feature])), (1, float(high[feature]))):
            if abs(bound) < FLOAT32_MAX:
                far = float(np.clip(bound + sign * (1 + abs(bound)), -FLOAT32_MAX, FLOAT32_MAX))
                beyond[feature, min(bound, far), max(bound, far), bound] = sign / (1 + abs(bound))
    places = {
        line: place
        for place, line in enumerate(dict.fromkeys(line for own in [*sums, beyond] for line in own))
    }
    matrix = np.zeros((len(sums) + 1, len(places)))
    for number, own in enumerate([*sums, beyond]):
        matrix[number, [places[line] for line in own]] = list(own.values())

    is_missing = graph.op("IsNaN", features)
    both = graph.concat(
        [graph.op("Where", is_missing, stand_ins, features), graph.cast(is_missing, np.float32)], 1
    )
    sources, *limits = zip(*places, strict=True)
    lines = graph.op("Gather", both, ints(sources), axis=1)
    for operator, limit in zip(("Max", "Min", "Sub"), limits, strict=True):
        lines = graph.op(operator, lines, floats(limit))
    return lines, matrix[:-1], graph.op("Sign", graph.op("MatMul", lines, floats(matrix[-1])))


def _term_sums(model: FrozenModel, stand_ins: np.ndarray) -> list[dict[_Line, float]]:
    """Each term's lines and their factors, found by asking the reference what it is at a few values."""
    features, ones = model.features, (0, 1.0, 1.0, 0.0)
    sums = []
    for term in model.blend.parts[0].terms:
        feature, own = term.feature, defaultdict[_Line, float](float, {ones: 0.0})
        codes = np.unique([UNSEEN, -1, 0, term.category, term.category + 1, max(term.category - 1, 0)])
        cells = floats([np.nan, stand_ins[feature], *codes])
        rows = np.broadcast_to(cells[:, None], (len(cells), len(features)))
        if_missing, at_stand_in, *by_code = compute_terms([term], features, rows)[:, 0].tolist()
        own[len(features) + feature, 0, 1, 0] = if_missing - at_stand_in
        if term.kind == "value":
            own[feature, term.low, term.high, term.center] += 1 / float(np.float32(term.scale))
        else:
            own[ones] += by_code[0]
            for code, rise in zip(codes[1:].tolist(), np.diff(by_code).tolist(), strict=True):
                own[feature, code - 1, code, code - 1] += rise  # a step, as codes are whole
        sums.append({line: factor for line, factor in own.items() if factor or line == ones})
    return sums
