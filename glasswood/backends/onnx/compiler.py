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
from glasswood.backends.onnx.head import emit_head
from glasswood.backends.onnx.layers import LayerEmitter
from glasswood.backends.onnx.networks import emit_network
from glasswood.backends.onnx.terms import emit_terms
from glasswood.backends.runner import Detail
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
    if head.n_classes:
        graph.output("probabilities", answer, np.float32, ["rows", head.n_classes])
    else:
        graph.output("value", graph.reshape(answer, -1), np.float32, ["rows"])
    LayerEmitter(graph, blend, emitted).output_portable()
    return graph.build()


def answer_graph(features: Sequence[Feature], blend: Blend, n_outputs: int) -> ModelProto:
    """The uncalibrated `answer` alone, to time parts that are not yet a stored model."""
    graph = GraphBuilder()
    answer, _ = _emit_model(graph, _input(graph, features), features, blend, Head(blend.links))
    graph.output("answer", answer, np.float32, ["rows", n_outputs])
    return graph.build()


def serving_graph(model: FrozenModel, detail: Detail) -> ModelProto:
    """Gives the outputs that `Outputs` describes. With layers, it also takes the input `explained`."""
    graph, head = GraphBuilder(), model.head
    coded = _input(graph, model.features)
    answer, emitted = _emit_model(graph, coded, model.features, model.blend, head)
    graph.output("answer", answer, np.float32, ["rows", head.n_outputs])
    graph.output("unusual", _emit_unusual(graph, coded, model), np.float32, ["rows"])
    likeliest = graph.op("ArgMax", answer, axis=1, keepdims=0)
    if head.n_classes > 2:
        graph.output("likeliest", likeliest, np.int64, ["rows"])
    if detail != "answer":
        asked = graph.input("explained", np.int64, [1])
        explained = graph.op("Where", graph.op("Less", asked, ints(0)), likeliest, asked)
        layers = LayerEmitter(graph, model.blend, emitted)
        if model.nodes.values:
            estimate = _emit_answers_so_far(graph, model, emitted, explained)
        else:
            estimate = layers.mean_outcomes(model.nodes.outcome, explained)
        graph.output("estimate", estimate, np.float32, ["rows", model.blend.n_layers])
        layers.output_nodes(top=detail == "top_nodes")
    return graph.build()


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


def _emit_answers_so_far(
    graph: GraphBuilder, model: FrozenModel, emitted: Sequence[Emitted], explained: Tensor
) -> Tensor:
    """[rows, layers]. From its own last layer on, a part gives its whole total."""
    n_layers, totals = model.blend.n_layers, []
    for part, values in zip(emitted, model.nodes.values, strict=True):
        early = [part.cut(values)] if len(part.layers) > 1 else []
        whole = graph.reshape(part.total, -1, 1, model.head.n_outputs)
        totals.append(graph.concat(early + [whole] * (n_layers - len(part.layers) + 1), 1))
    answers = emit_head(graph, model.head, model.blend.weights, totals)
    if model.head.n_classes:
        places = graph.op("Add", graph.reshape(explained, -1, 1, 1), ints([[0]] * n_layers))
        answers = graph.op("GatherElements", answers, places, axis=2)
    return graph.reshape(answers, -1, n_layers)


def _emit_unusual(graph: GraphBuilder, coded: Tensor, model: FrozenModel) -> Tensor:
    low, high = usual_range(model.features, model.profiles)
    outside = graph.op("Or", graph.op("Less", coded, low[:, None]), graph.op("Greater", coded, high[:, None]))
    return graph.reduce("Max", graph.cast(outside, np.float32), 0)
