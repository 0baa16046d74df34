"""Compiles a model to ONNX.

    features → each part's terms → each part's total → head → probabilities or value
                                   each part's layers → top nodes, estimates

onnxruntime computes all of a graph's outputs whichever are fetched, so each set of outputs is its own graph.
"""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, ints
from glasswood.backends.onnx.emitted import Emitted
from glasswood.backends.onnx.forests import emit_forest
from glasswood.backends.onnx.head import emit_exposed, emit_head
from glasswood.backends.onnx.layers import LayerEmitter
from glasswood.backends.onnx.networks import emit_network
from glasswood.backends.onnx.student import CompactStudent, is_compact
from glasswood.backends.onnx.terms import emit_terms
from glasswood.backends.runner import TOP_NODES, Detail
from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.frozen import FrozenModel
from glasswood.model.head import Head
from glasswood.model.network import Network
from glasswood.model.part import Part
from glasswood.model.profiles import usual_range


def portable_graph(features: Sequence[Feature], blend: Blend, head: Head) -> ModelProto:
    """model.onnx: `features` to `probabilities` or `value`, and `membership_<n>` or `nodes_<n>`."""
    graph = GraphBuilder()
    answer, emitted = _emit_model(graph, _input(graph, features), features, blend, head)
    answer = emit_exposed(graph, head, answer)
    if head.n_classes:
        graph.output("probabilities", answer, np.float32, ["rows", head.n_classes])
    else:
        graph.output("value", graph.reshape(answer, -1), np.float32, ["rows"])
    LayerEmitter(graph, blend, emitted).output_portable()
    return graph.build()


def serving_graph(model: FrozenModel, detail: Detail) -> ModelProto:
    """Gives the outputs that `Outputs` describes. With layers, it also takes the input `explained`."""
    graph, head, n_layers = GraphBuilder(), model.head, model.blend.n_layers
    features = graph.input("features", np.float32, ["rows", len(model.features)])
    emitted = (
        _Student(graph, model, features, detail)
        if is_compact(model)
        else _Blend(graph, model, features, detail)
    )
    answer = emit_exposed(graph, head, emitted.answer)
    graph.output("answer", answer, np.float32, ["rows", head.n_outputs])
    graph.output("unusual", emitted.unusual, np.float32, ["rows"])
    likeliest = graph.op("ArgMax", answer, axis=1, keepdims=0)
    if head.n_classes > 2:
        graph.output("likeliest", likeliest, np.int64, ["rows"])
    if detail != "answer":
        explained = graph.input("explained", np.int64, [1])
        if head.n_classes > 2 or not model.nodes.values:  # then a class for each row
            explained = graph.op("Where", graph.op("Less", explained, ints(0)), likeliest, explained)
        graph.output(
            "estimate", emit_exposed(graph, head, emitted.estimate(explained)), np.float32, ["rows", n_layers]
        )
        emitted.output_nodes()
    return graph.build()


class _Blend:
    def __init__(self, graph: GraphBuilder, model: FrozenModel, features: Tensor, detail: Detail) -> None:
        self._graph, self._model, self._detail, coded = graph, model, detail, graph.op("Transpose", features)
        self.answer, self._parts = _emit_model(graph, coded, model.features, model.blend, model.head)
        self.unusual = _emit_unusual(graph, coded, model)
        self._layers = LayerEmitter(graph, model.blend, self._parts)

    def estimate(self, explained: Tensor) -> Tensor:
        graph, model = self._graph, self._model
        if not model.nodes.values:
            return self._layers.mean_outcomes(model.nodes.outcome, explained)
        return _of_class(graph, model, _emit_answers_so_far(graph, model, self._parts), explained)

    def output_nodes(self) -> None:
        self._layers.output_nodes(top=self._detail == "top_nodes")


class _Student:
    def __init__(self, graph: GraphBuilder, model: FrozenModel, features: Tensor, detail: Detail) -> None:
        self._graph, self._model, student = graph, model, CompactStudent(graph, model, features)
        self.answer, self.unusual, most = student.answer(), student.unusual, model.blend.most_listed
        self._count = min(most, TOP_NODES) if detail == "top_nodes" else most
        self._so_far, self._nodes, self._membership = student.layers(self._count)

    def estimate(self, explained: Tensor) -> Tensor:
        return _of_class(self._graph, self._model, self._so_far, explained)

    def output_nodes(self) -> None:
        shape: list[int | str] = ["rows", self._model.blend.n_layers, self._count]
        self._graph.output("nodes", self._nodes, np.int32, shape)
        self._graph.output("membership", self._membership, np.float32, shape)


def _input(graph: GraphBuilder, features: Sequence[Feature]) -> Tensor:
    """[features, rows]."""
    return graph.op("Transpose", graph.input("features", np.float32, ["rows", len(features)]))


def _emit_model(
    graph: GraphBuilder, coded: Tensor, features: Sequence[Feature], blend: Blend, head: Head
) -> tuple[Tensor, list[Emitted]]:
    terms = {
        own: emit_terms(graph, own, features, coded) for own in dict.fromkeys(p.terms for p in blend.parts)
    }
    emitted = [_emit_part(graph, terms[part.terms], part) for part in blend.parts]
    answer = emit_head(graph, head, blend.weights, [part.total for part in emitted])
    return answer, emitted


def _emit_part(graph: GraphBuilder, terms: Tensor, part: Part) -> Emitted:
    assert isinstance(part, Forest | Network)
    return emit_forest(graph, terms, part) if isinstance(part, Forest) else emit_network(graph, terms, part)


def _emit_answers_so_far(graph: GraphBuilder, model: FrozenModel, emitted: Sequence[Emitted]) -> Tensor:
    """[rows, layers, outputs]. From its own last layer on, a part gives its whole total."""
    n_layers, totals = model.blend.n_layers, []
    for part, values in zip(emitted, model.nodes.values, strict=True):
        early = [part.cut(values)] if len(part.layers) > 1 else []
        whole = graph.reshape(part.total, -1, 1, model.head.n_outputs)
        totals.append(graph.concat(early + [whole] * (n_layers - len(part.layers) + 1), 1))
    return emit_head(graph, model.head, model.blend.weights, totals)


def _of_class(graph: GraphBuilder, model: FrozenModel, answers: Tensor, explained: Tensor) -> Tensor:
    """[rows, layers, outputs] to [rows, layers]."""
    n_layers = model.blend.n_layers
    if model.head.n_classes == 2:
        answers = graph.op("Gather", answers, explained, axis=2)
    elif model.head.n_classes:
        places = graph.op("Add", graph.reshape(explained, -1, 1, 1), ints([[0]] * n_layers))
        answers = graph.op("GatherElements", answers, places, axis=2)
    return graph.reshape(answers, -1, n_layers)


def _emit_unusual(graph: GraphBuilder, coded: Tensor, model: FrozenModel) -> Tensor:
    low, high = usual_range(model.features, model.profiles)
    outside = graph.op("Or", graph.op("Less", coded, low[:, None]), graph.op("Greater", coded, high[:, None]))
    return graph.reduce("Max", graph.cast(outside, np.float32), 0)
