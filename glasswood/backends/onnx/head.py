"""Compiles the head."""

from collections.abc import Sequence

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats
from glasswood.model.head import Head


def emit_head(graph: GraphBuilder, head: Head, weights: Sequence[float], totals: Sequence[Tensor]) -> Tensor:
    """The answer, from each part's weight and summed outputs. Outputs are on the last axis."""
    answers = []
    for weight, link, total in zip(weights, head.links, totals, strict=True):
        answer = graph.op("Softmax", total, axis=-1) if link == "softmax" else total
        answers.append(answer if weight == 1 else graph.op("Mul", answer, floats(weight)))
    answer, calibrator = graph.add_all(answers), head.calibrator
    if calibrator is None:
        return answer
    logs = graph.op("Log", graph.op("Add", answer, floats(calibrator.floor)))
    logits = graph.op("Add", graph.op("Mul", logs, floats(calibrator.power)), floats(calibrator.bias))
    return graph.op("Softmax", logits, axis=-1)
