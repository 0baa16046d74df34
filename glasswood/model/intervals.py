"""What a regression's conformal intervals are made from.

half-width = the level's quantile × the row's spread
spread = the product of one step function of the answer and one of each of a few columns
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from glasswood.columns.kinds import Column, Feature, Single, features_of

LEVELS = np.linspace(0.5, 0.99, 50)

_Log = Annotated[float, Meta(ge=-80, le=80)]


class SpreadFactor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A step function. A coded number's step is how many of `edges` lie below it."""

    feature: str | None
    """A column's name, or a date's with its field, as in `signup.month`; null for the answer."""
    edges: tuple[Single, ...]
    logs: tuple[_Log, ...]
    """The factor's logarithm at each step, and last that for a missing cell."""

    def __post_init__(self) -> None:
        if len(self.logs) != len(self.edges) + 2 or list(self.edges) != sorted(self.edges):
            raise ValueError("`edges` must be in order, and `logs` must be two longer")


class Intervals(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Conformal intervals: the answer, plus and minus a quantile times the product of the factors."""

    rows: Annotated[int, Meta(ge=1)]
    """How many held-out rows gave the quantiles."""
    quantiles: tuple[Annotated[float, Meta(ge=0, le=1e100)], ...]
    """Of those rows' errors over their spreads, at each level from 0.50 to 0.99."""
    factors: tuple[SpreadFactor, ...]
    non_negative: bool
    """Whether an interval stops at 0, as the targets did."""

    def __post_init__(self) -> None:
        if len(self.quantiles) != len(LEVELS) or list(self.quantiles) != sorted(self.quantiles):
            raise ValueError(f"`quantiles` must be {len(LEVELS)} numbers in order")

    def fits(self, columns: Sequence[Column]) -> bool:
        """Whether the columns have every feature that the factors read."""
        names = source_places(features_of(columns))
        return all(factor.feature is None or factor.feature in names for factor in self.factors)


def source_places(features: Sequence[Feature]) -> dict[str, int]:
    """The features that a factor may read: those that stay the same when the encodings are learned again."""
    return {each.name: place for place, each in enumerate(features) if each.is_input and not each.is_encoded}


def step_numbers(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in a factor's `logs`."""
    return np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))
