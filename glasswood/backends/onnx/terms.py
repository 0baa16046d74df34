"""Compiles terms."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.columns.kinds import FLOAT32_MAX, Feature
from glasswood.model.terms import Term, term_field, unseen_stand_ins


def emit_terms(
    graph: GraphBuilder, terms: Sequence[Term], features: Sequence[Feature], coded: Tensor
) -> Tensor:
    """[features, rows] to [terms, rows]. With rows last, every operator runs over long contiguous lines."""
    if any(feature.categories is not None for feature in features):
        unseen, stand_in = unseen_stand_ins(features)
        coded = graph.op("Where", graph.op("Equal", coded, unseen[:, None]), stand_in[:, None], coded)

    # A column's ramps share one base, and `Where` is the costly step, so each base is made once.
    def base_of(term: Term) -> Term:
        return Term(term.feature, term.kind, term.category, term.fill)

    bases = sorted(dict.fromkeys(map(base_of, terms)), key=lambda base: base.kind)
    groups = [
        _emit_bases(graph, [base for base in bases if base.kind == kind], coded, len(features))
        for kind in dict.fromkeys(base.kind for base in bases)
    ]
    place = {base: index for index, base in enumerate(bases)}
    values = _pick(graph, graph.concat(groups, 0), [place[base_of(term)] for term in terms], len(bases))
    for operator, name, neutral in (
        ("Max", "low", -FLOAT32_MAX),
        ("Min", "high", FLOAT32_MAX),
        ("Sub", "center", 0),
        ("Div", "scale", 1),
    ):
        constants = term_field(terms, name)
        if (constants != neutral).any():
            values = graph.op(operator, values, constants[:, None])
    return values


def _emit_bases(graph: GraphBuilder, bases: Sequence[Term], coded: Tensor, n_features: int) -> Tensor:
    values = _pick(graph, coded, [base.feature for base in bases], n_features)
    missing = graph.op("IsNaN", values)
    match bases[0].kind:
        case "missing":
            return graph.cast(missing, np.float32)
        case "log":
            size = graph.op("Log", graph.op("Add", graph.op("Abs", values), floats(1)))
            values = graph.op("Mul", graph.op("Sign", values), size)
        case "equals":
            values = graph.cast(graph.op("Equal", values, term_field(bases, "category")[:, None]), np.float32)
    return graph.op("Where", missing, term_field(bases, "fill")[:, None], values)


def _pick(graph: GraphBuilder, lines: Tensor, wanted: list[int], n_lines: int) -> Tensor:
    return lines if wanted == list(range(n_lines)) else graph.op("Gather", lines, ints(wanted), axis=0)
