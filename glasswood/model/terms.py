"""Terms: the numbers that a part's weights multiply, each a function of one feature.

    base = by `kind`, or `fill` where the feature is missing
    term = (clip(base, low, high) - center) / scale

| kind    | base                                             |
| value   | x; with `low` and `high` at two quantiles, a ramp |
| log     | sign(x) · ln(1 + |x|)                            |
| equals  | 1 where the code is `category`, else 0           |
| missing | 1 where the feature is missing, else 0           |

Training and the graph both work in float32, in this order, so that they see the same terms.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor, floats, ints
from glasswood.columns.kinds import FLOAT32_MAX, RARE, UNSEEN, Feature
from glasswood.errors import ModelError

TermKind = Literal["value", "log", "equals", "missing"]
_LARGEST_BASE = {"value": FLOAT32_MAX, "log": 89.0, "equals": 1.0, "missing": 1.0}


class Term(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    feature: int
    kind: TermKind
    category: Annotated[int, msgspec.Meta(ge=RARE, lt=2**31)] = 0
    fill: float = 0.0
    low: float = -FLOAT32_MAX
    high: float = FLOAT32_MAX
    center: float = 0.0
    scale: float = 1.0


def check_terms(terms: Sequence[Term], features: Sequence[Feature]) -> None:
    """Refuse stored terms that do not fit these features, or that could give a non-finite number."""
    if not terms:
        raise ModelError("there are no terms")
    for place, term in enumerate(terms):
        if not 0 <= term.feature < len(features):
            raise ModelError(f"term {place} reads feature {term.feature}, and there are {len(features)}")
        numbers = (term.fill, term.low, term.high, term.center, term.scale)
        if not all(abs(number) <= FLOAT32_MAX for number in numbers):
            raise ModelError(f"term {place} holds a number that is not finite in float32")
        if np.float32(term.scale) <= 0 or term.low > term.high:
            raise ModelError(f"term {place} needs a positive scale, and low at most high")
        categories = features[term.feature].categories
        if term.kind != "missing" and (term.kind == "equals") != (categories is not None):
            raise ModelError(f"term {place} is of a kind that does not suit that column")
        if term.kind == "equals" and not RARE <= term.category < len(categories or ()):
            raise ModelError(f"term {place} names category {term.category}, which its column lacks")
        # One infinite term would spoil every sum of a matrix product, even where its weight is 0.
        if _distance(term) > FLOAT32_MAX * min(term.scale, 1):
            raise ModelError(f"term {place} can pass the range of float32; give it a `low` and a `high`")


def term_reach(terms: Sequence[Term]) -> np.ndarray:
    """float64 [terms]: a bound on each one's size, for any row."""
    return np.array([_distance(term) / term.scale for term in terms])


def _distance(term: Term) -> float:
    """The farthest that the clipped base gets from `center`."""
    most = max(_LARGEST_BASE[term.kind], abs(term.fill))
    return max(abs(min(max(base, term.low), term.high) - term.center) for base in (-most, most))


def _field(terms: Sequence[Term], name: str) -> np.ndarray:
    return floats([getattr(term, name) for term in terms])


def _unseen_stand_ins(features: Sequence[Feature]) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, the code to replace (NaN, which equals nothing, for a number) and its stand-in."""
    code = floats([np.nan if feature.categories is None else UNSEEN for feature in features])
    return code, floats([RARE if feature.pooled else np.nan for feature in features])


def compute_terms(terms: Sequence[Term], features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """float32 [rows, features] to C-contiguous float32 [rows, terms], with no NaN."""
    unseen, stand_in = _unseen_stand_ins(features)
    values = np.where(coded == unseen, stand_in, coded).take([term.feature for term in terms], axis=1)
    missing = np.isnan(values)
    kinds = np.array([term.kind for term in terms])
    logs, equals, flags = kinds == "log", kinds == "equals", kinds == "missing"
    values[:, logs] = np.sign(values[:, logs]) * np.log(np.abs(values[:, logs]) + np.float32(1))
    values[:, equals] = values[:, equals] == _field(terms, "category")[equals]
    values[:, flags] = 0
    np.copyto(values, np.where(flags, np.float32(1), _field(terms, "fill")), where=missing)
    np.clip(values, _field(terms, "low"), _field(terms, "high"), out=values)
    values -= _field(terms, "center")
    values /= _field(terms, "scale")
    return np.ascontiguousarray(values)


def emit_terms(
    graph: GraphBuilder, terms: Sequence[Term], features: Sequence[Feature], coded: Tensor
) -> Tensor:
    """[features, rows] to [terms, rows]. With rows last, every operator runs over long contiguous lines."""
    if any(feature.categories is not None for feature in features):
        unseen, stand_in = _unseen_stand_ins(features)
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
        constants = _field(terms, name)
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
            values = graph.cast(graph.op("Equal", values, _field(bases, "category")[:, None]), np.float32)
    return graph.op("Where", missing, _field(bases, "fill")[:, None], values)


def _pick(graph: GraphBuilder, lines: Tensor, wanted: list[int], n_lines: int) -> Tensor:
    return lines if wanted == list(range(n_lines)) else graph.op("Gather", lines, ints(wanted), axis=0)
