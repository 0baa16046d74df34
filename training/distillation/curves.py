"""What a student can read: for each feature, a curve through a few knots, or a value for each category."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import RARE, UNSEEN, Feature
from glasswood.model.terms import Term
from training.base.terms import indicators, quantile_knots, ramps_between

_QUANTILE_STEPS = 8
_MOST_CUTS = 12
_ALL_VALUES = 24
_FEW_VALUES = 100
_MOST_CATEGORIES = 32


@dataclass(frozen=True, eq=False)
class Curve:
    feature: int
    terms: tuple[Term, ...]
    basis: np.ndarray
    """float32 [slots, terms]. Between two slots of a number, every term is linear."""
    knots: np.ndarray | None
    """A number's slots; the one after them is for a missing cell."""
    slot_of_code: np.ndarray | None
    """A category's slots, from the code `UNSEEN` up, and last for a missing cell."""

    def locate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's slot, and how far it lies toward the next."""
        missing = np.isnan(values)
        if self.knots is None:
            assert self.slot_of_code is not None
            codes = np.where(missing, -1, values - UNSEEN).astype(int)
            return self.slot_of_code[codes], np.zeros(len(values))
        places = np.where(missing, len(self.knots), np.interp(values, self.knots, np.arange(len(self.knots))))
        return places.astype(int), places % 1


def curve_of(
    features: Sequence[Feature], place: int, values: np.ndarray, cuts: Sequence[float]
) -> Curve | None:
    """`cuts` are where the teacher's answer changes most, the strongest first. None if nothing varies."""
    present = values[~np.isnan(values)].astype(np.float64)
    categories, knots = features[place].categories, None
    if categories is None:
        knots = _knots(present, cuts) if len(present) else np.zeros(1)
        terms, slots = ramps_between(place, present, list(pairwise(knots))), knots
    else:
        present = present[present != UNSEEN]
        terms = sorted(indicators(place, present), key=lambda term: -term.center)[:_MOST_CATEGORIES]
        slots = np.array([UNSEEN, RARE, *range(len(categories))])
    if 0 < len(present) < len(values):
        terms.append(Term(place, "missing", center=float(np.float32(1 - len(present) / len(values)))))
    if not terms:
        return None
    coded = np.zeros((len(slots) + 1, len(features)), np.float32)
    coded[:, place] = [*slots, np.nan]
    basis = compute_terms(terms, features, coded)
    if knots is not None:
        return Curve(place, tuple(terms), basis, knots, None)
    basis, slot_of_code = np.unique(basis, axis=0, return_inverse=True)
    return Curve(place, tuple(terms), basis, None, slot_of_code)


def _knots(values: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    distinct = np.unique(values)
    if len(distinct) <= _ALL_VALUES:
        return distinct
    above = np.searchsorted(distinct, cuts[:_MOST_CUTS]).clip(1, len(distinct) - 1)
    # Among few values a cut is a step, which takes a knot on both sides.
    at_cuts = distinct[[*above, *(above - 1 if len(distinct) <= _FEW_VALUES else [])]]
    tails = np.quantile(values, [0.01, 0.99], method="nearest")
    return np.unique(np.concatenate([quantile_knots(values, _QUANTILE_STEPS), tails, at_cuts]))
