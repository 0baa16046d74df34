"""Terms: the numbers that a part's weights multiply, each a function of one feature.

    base = by `kind`, or `fill` where the feature is missing
    term = (clip(base, low, high) - center) / scale

| kind    | base                                             |
| value   | x; with `low` and `high` at two quantiles, a ramp |
| log     | sign(x) · ln(1 + |x|)                            |
| equals  | 1 where the code is `category`, else 0           |
| missing | 1 where the feature is missing, else 0           |

Training and the back ends all work in float32, in this order, so that they see the same terms.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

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


def term_field(terms: Sequence[Term], name: str) -> np.ndarray:
    """float32 [terms]"""
    return np.array([getattr(term, name) for term in terms], np.float32)


def unseen_stand_ins(features: Sequence[Feature]) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, the code to replace (NaN, which equals nothing, for a number) and its stand-in."""
    code = np.array([np.nan if feature.categories is None else UNSEEN for feature in features], np.float32)
    return code, np.array([RARE if feature.pooled else np.nan for feature in features], np.float32)
