"""Compiles a stored model to ONNX.

    features → each part's terms → each part's answer → weighted sum → calibrator → probabilities or value
                                   each part's layers → top nodes, estimates

onnxruntime computes all of a graph's outputs whichever are fetched, so each set of outputs is its own graph.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from onnx import ModelProto

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.backends.onnx.layers import LayerEmitter
from glasswood.columns.kinds import Feature
from glasswood.explain.warnings import usual_range
from glasswood.model.blend import Blend
from glasswood.model.terms import emit_terms
from glasswood.store.manifest import Calibrator, Manifest
from glasswood.store.stored import StoredModel

Detail = Literal["answer", "top_nodes", "all_nodes"]
"""How much of the layers a graph gives: nothing, the strongest few nodes, or every one with membership."""


def portable_graph(
    features: Sequence[Feature], blend: Blend, calibrator: Calibrator | None, n_classes: int
) -> ModelProto:
    """model.onnx: `features` to `probabilities` or `value`, and `membership_<n>` or `nodes_<n>`."""
    graph = GraphBuilder()
    answer, layers = _emit_model(graph, _input(graph, features), features, blend, calibrator)
    if n_classes:
        graph.output("probabilities", answer, np.float32, ["rows", n_classes])
    else:
        graph.output("value", graph.reshape(answer, -1), np.float32, ["rows"])
    layers.output_portable()
    return graph.build()


def answer_graph(features: Sequence[Feature], blend: Blend, n_outputs: int) -> ModelProto:
    """The uncalibrated `answer` alone, to time parts that are not yet a stored model."""
    graph = GraphBuilder()
    answer, _ = _emit_model(graph, _input(graph, features), features, blend, None)
    graph.output("answer", answer, np.float32, ["rows", n_outputs])
    return graph.build()


def serving_graph(model: StoredModel, detail: Detail) -> ModelProto:
    """Outputs `answer`, `unusual` (1 where a row earns a warning) and, past two classes, `likeliest`.

    With layers, also `nodes`, `membership` and `estimate`, for the class in the input `explained`,
    where -1 means each row's likeliest.
    """
    graph, manifest = GraphBuilder(), model.manifest
    coded = _input(graph, model.features)
    answer, layers = _emit_model(graph, coded, model.features, model.blend, manifest.calibrator)
    graph.output("answer", answer, np.float32, ["rows", manifest.n_outputs])
    graph.output("unusual", _emit_unusual(graph, coded, model.features, manifest), np.float32, ["rows"])
    likeliest = graph.op("ArgMax", answer, axis=1, keepdims=0)
    if len(manifest.classes) > 2:
        graph.output("likeliest", likeliest, np.int64, ["rows"])
    if detail != "answer":
        asked = graph.input("explained", np.int64, [1])
        explained = graph.op("Where", graph.op("Less", asked, ints(0)), likeliest, asked)
        layers.output_estimates(model.nodes.outcome, explained)
        layers.output_nodes(top=detail == "top_nodes")
    return graph.build()


def _input(graph: GraphBuilder, features: Sequence[Feature]) -> Tensor:
    """[features, rows]."""
    return graph.op("Transpose", graph.input("features", np.float32, ["rows", len(features)]))


def _emit_model(
    graph: GraphBuilder,
    coded: Tensor,
    features: Sequence[Feature],
    blend: Blend,
    calibrator: Calibrator | None,
) -> tuple[Tensor, LayerEmitter]:
    terms = {
        own: emit_terms(graph, own, features, coded) for own in dict.fromkeys(p.terms for p in blend.parts)
    }
    emitted = [part.emit(graph, terms[part.terms]) for part in blend.parts]
    answer = graph.add_all(
        [
            part.answer if weight == 1 else graph.op("Mul", part.answer, floats(weight))
            for weight, part in zip(blend.weights, emitted, strict=True)
        ]
    )
    if calibrator is not None:
        logs = graph.op("Log", graph.op("Add", answer, floats(calibrator.floor)))
        scores = graph.op("Add", graph.op("Mul", logs, floats(calibrator.power)), floats(calibrator.bias))
        answer = graph.op("Softmax", scores, axis=1)
    return answer, LayerEmitter(graph, blend, emitted)


def _emit_unusual(
    graph: GraphBuilder, coded: Tensor, features: Sequence[Feature], manifest: Manifest
) -> Tensor:
    low, high = usual_range(features, manifest.profiles)
    outside = graph.op("Or", graph.op("Less", coded, low[:, None]), graph.op("Greater", coded, high[:, None]))
    return graph.reduce("Max", graph.cast(outside, np.float32), 0)
