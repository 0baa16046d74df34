"""Compiles the head."""

from collections.abc import Sequence

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.model.head import MOST_LOG, Head


def emit_head(graph: GraphBuilder, head: Head, weights: Sequence[float], totals: Sequence[Tensor]) -> Tensor:
    """The answer, from each part's weight and summed outputs. Outputs are on the last axis."""
    answers = []
    for weight, link, total in zip(weights, head.links, totals, strict=True):
        answer = graph.op("Softmax", total, axis=-1) if link == "softmax" else total
        if link == "exp":
            answer = graph.op("Exp", graph.op("Clip", total, floats(-MOST_LOG), floats(MOST_LOG)))
        answers.append(answer if weight == 1 else graph.op("Mul", answer, floats(weight)))
    answer, calibrator = graph.add_all(answers), head.calibrator
    if calibrator is None:
        return answer
    logs = graph.op("Log", graph.op("Add", answer, floats(calibrator.floor)))
    logits = graph.op("Add", graph.op("Mul", logs, floats(calibrator.power)), floats(calibrator.bias))
    return graph.op("Softmax", logits, axis=-1)


def emit_exposed(graph: GraphBuilder, head: Head, answer: Tensor) -> Tensor:
    """[rows, any] times each row's exposure, if the head has one."""
    if head.exposure is None:
        return answer
    exposure = graph.op("Gather", "features", ints([head.exposure]), axis=1)
    return graph.op("Mul", answer, graph.op("Where", graph.op("IsNaN", exposure), floats(1), exposure))
