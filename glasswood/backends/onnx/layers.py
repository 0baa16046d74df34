"""Turns the parts' layers into a graph's outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.backends.onnx.emitted import Emitted, HardLayer, SpreadLayer
from glasswood.backends.runner import TOP_NODES
from glasswood.model.blend import Blend, own_layer

_MOST_IN_STABLE_TOPK = 256
"""Up to here, CUDA's kernel compares places on a tie, as ONNX says that it must."""


@dataclass(frozen=True)
class _Candidates:
    """Nodes that may hold membership, in the order of their ids wherever memberships tie."""

    nodes: Tensor
    """int32 [rows, layers, count]."""
    membership: Tensor
    """float32 [rows, layers, count]."""
    count: int


def strongest(graph: GraphBuilder, membership: Tensor, width: int, count: int) -> tuple[Tensor, Tensor]:
    """The `count` greatest of [rows, layers, width] memberships and their places; ties go to the first.

    Among many candidates CUDA's TopK breaks ties in its own way, so there it gets keys that cannot tie: a
    double has 29 more bits than a float, and the place goes into those. It is also subtracted, to part
    memberships of 0.
    """
    if width <= _MOST_IN_STABLE_TOPK:
        greatest, chosen = graph.multi_op("TopK", 2, membership, ints([count]), axis=2)
        return greatest, chosen
    places = np.arange(width, dtype=np.float64)
    scaled = graph.op("Mul", graph.cast(membership, np.float64), 2.0**200 * (1 - places * 2.0**-51))
    _, chosen = graph.multi_op("TopK", 2, graph.op("Sub", scaled, places), ints([count]), axis=2)
    return graph.op("GatherElements", membership, chosen, axis=2), chosen


def _from_first(graph: GraphBuilder, nodes: Tensor, first_ids: np.ndarray) -> Tensor:
    """A part's own node ids, [rows, layers, count], as the model's."""
    return graph.op("Add", nodes, first_ids[:, None].astype(np.int32)) if first_ids.any() else nodes


class _SpreadLayers:
    """A network's layers. A run of layers of one width goes through each operator together."""

    def __init__(
        self, graph: GraphBuilder, layers: list[SpreadLayer], distinct: list[np.ndarray], weight: float
    ) -> None:
        self._graph, self._distinct = graph, distinct
        self.memberships = [
            layer.membership if weight == 1 else graph.op("Mul", layer.membership, floats(weight))
            for layer in layers
        ]

    @cached_property
    def _runs(self) -> list[tuple[list[int], int, Tensor]]:
        """The layers of each run, their width, and their membership as [rows, layers, width]."""
        graph, runs = self._graph, []
        for width, run in groupby(range(len(self._distinct)), lambda layer: len(self._distinct[layer])):
            layers = list(run)
            joined = graph.op("Transpose", graph.concat([self.memberships[layer] for layer in layers], 0))
            runs.append((layers, width, graph.reshape(joined, -1, len(layers), width)))
        return runs

    def estimates(self, outcome: np.ndarray, explained: Tensor) -> Tensor:
        graph, estimates = self._graph, []
        for layers, _, membership in self._runs:
            by_class = np.stack([outcome[self._distinct[layer]].T for layer in layers], axis=1)
            suggested = graph.op("Gather", by_class, explained, axis=0)
            estimates.append(graph.reduce("Sum", graph.op("Mul", membership, suggested), 2))
        return graph.concat(estimates, 1)

    def candidates(self, first_ids: np.ndarray, most: int | None) -> _Candidates:
        graph = self._graph
        widest = max(width for _, width, _ in self._runs)
        count = min(most or widest, widest)
        all_nodes, all_memberships = [], []
        for layers, width, membership in self._runs:
            if width < count:
                # Below any real membership, so that padding is never picked before a node.
                padding = ints([0, 0, 0, 0, 0, count - width])
                membership = graph.op("Pad", membership, padding, floats(-1))
            membership, places = strongest(graph, membership, max(width, count), count)
            all_nodes.append(_from_first(graph, graph.cast(places, np.int32), first_ids[layers]))
            all_memberships.append(membership)
        return _Candidates(graph.concat(all_nodes, 1), graph.concat(all_memberships, 1), count)


class _HardLayers:
    """A forest's layers. A member's membership is its weight, so the strongest are known beforehand."""

    def __init__(
        self, graph: GraphBuilder, layers: list[HardLayer], first_distinct: int, weights: np.ndarray
    ) -> None:
        self._graph, self.layers, self._first_distinct, self._weights = graph, layers, first_distinct, weights

    def _stacked(self, tensors: list[Tensor]) -> Tensor:
        return self._graph.reshape(self._graph.concat(tensors, 1), -1, len(tensors), len(self._weights))

    def estimates(self, outcome: np.ndarray, explained: Tensor) -> Tensor:
        graph = self._graph
        # [rows, layers · members] places in the table of all nodes' outcomes, laid out class by class.
        start = graph.op("Add", graph.op("Mul", explained, ints(len(outcome))), ints(self._first_distinct))
        distinct = graph.concat([layer.distinct for layer in self.layers], 1)
        places = graph.op("Add", distinct, graph.reshape(graph.cast(start, np.int32), -1, 1))
        suggested = graph.op("GatherElements", outcome.T.reshape(1, -1), graph.reshape(places, 1, -1), axis=1)
        suggested = graph.reshape(suggested, -1, len(self._weights))
        return graph.reshape(
            graph.op("MatMul", suggested, floats(self._weights)[:, None]), -1, len(self.layers)
        )

    def candidates(self, first_ids: np.ndarray, most: int | None) -> _Candidates:
        graph, weights = self._graph, floats(self._weights)
        first = np.argsort(-weights, kind="stable")[:most]
        nodes = self._stacked([layer.nodes for layer in self.layers])
        nodes = graph.op("Gather", nodes, ints(first), axis=2)
        zeros = graph.op("Mul", graph.cast(nodes, np.float32), floats(0))
        nodes = _from_first(graph, nodes, first_ids)
        return _Candidates(nodes, graph.op("Add", zeros, weights[first]), len(first))


class LayerEmitter:
    def __init__(self, graph: GraphBuilder, blend: Blend, emitted: Sequence[Emitted]) -> None:
        self._graph, self._blend = graph, blend
        self._parts = list(self._wrap(emitted))

    def _wrap(self, emitted: Sequence[Emitted]) -> Iterator[_SpreadLayers | _HardLayers]:
        blend = self._blend
        for weight, part, own, first in zip(
            blend.weights, blend.parts, emitted, blend.first_distinct, strict=False
        ):
            places = [own_layer(part, layer) for layer in range(blend.n_layers)]
            layers = [own.layers[place] for place in places]
            if hard := [layer for layer in layers if isinstance(layer, HardLayer)]:
                yield _HardLayers(self._graph, hard, int(first), weight * part.member_weights)
            else:
                spread = [layer for layer in layers if isinstance(layer, SpreadLayer)]
                yield _SpreadLayers(
                    self._graph, spread, [first + part.layer_nodes(p) for p in places], weight
                )

    def mean_outcomes(self, outcome: np.ndarray, explained: Tensor) -> Tensor:
        """[rows, layers]: the nodes' outcomes, weighted by membership."""
        return self._graph.add_all([part.estimates(outcome, explained) for part in self._parts])

    def output_nodes(self, top: bool) -> None:
        """`nodes` and `membership`, [rows, layers, count], strongest first; padding has membership -1."""
        graph, most = self._graph, TOP_NODES if top else None
        found = [
            part.candidates(ids, most) for part, ids in zip(self._parts, self._blend.first_ids, strict=False)
        ]
        nodes = graph.concat([own.nodes for own in found], 2)
        membership = graph.concat([own.membership for own in found], 2)
        width = sum(own.count for own in found)
        count = min(width, most or width)
        if len(found) > 1:
            membership, places = strongest(graph, membership, width, count)
            nodes = graph.op("GatherElements", nodes, places, axis=2)
        graph.output("nodes", nodes, np.int32, ["rows", self._blend.n_layers, count])
        graph.output("membership", membership, np.float32, ["rows", self._blend.n_layers, count])

    def output_portable(self) -> None:
        """`membership_<n>` holds the networks' nodes in the order of their ids; `nodes_<n>`, the trees'."""
        graph, blend = self._graph, self._blend
        for layer in range(blend.n_layers):
            memberships, nodes, width, members = [], [], 0, 0
            for place, part in enumerate(self._parts):
                first, end = blend.first_ids[place : place + 2, layer].tolist()
                if isinstance(part, _SpreadLayers):
                    memberships.append(part.memberships[layer])
                    width += end - first
                else:
                    nodes.append(graph.op("Add", part.layers[layer].nodes, np.array(first, np.int32)))
                    members += len(blend.parts[place].member_weights)
            if memberships:
                joined = graph.op("Transpose", graph.concat(memberships, 0))
                graph.output(f"membership_{layer + 1}", joined, np.float32, ["rows", width])
            if nodes:
                graph.output(f"nodes_{layer + 1}", graph.concat(nodes, 1), np.int32, ["rows", members])
