"""Summaries of the training rows, by feature and by node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from glasswood.columns.kinds import FLOAT32_MAX, RARE, Feature, Single

Share = Annotated[float, Meta(ge=0, le=1)]

_MARGIN = 0.5  # of the training range, on each side: near enough to catch kilograms given for grams


class FeatureProfile(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one feature was distributed in training, as coded: a column's offset is already taken off."""

    missing: Share
    """The share of rows where it was missing."""
    quantiles: tuple[Single, ...] = ()
    """For a number: evenly spaced, from the least value to the greatest."""
    below: tuple[Share, ...] = ()
    """For a number: the share of the present values that are at most each quantile."""
    frequencies: tuple[Share, ...] = ()
    """For a category: each one's share of the present values, and last the pooled rare ones'."""


class Profiles(msgspec.Struct, frozen=True):
    """Summaries of the training rows. Those of the nodes, being many, are arrays in nodes.npz."""

    rows: Annotated[int, Meta(ge=1)]
    features: tuple[FeatureProfile, ...]
    target: tuple[Single, ...]
    """Each class's share of the rows, or the mean target."""


def usual_range(features: Sequence[Feature], profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """float32 [features] twice: the least and the greatest coded value that earn no warning."""
    low, high = np.full(len(features), -np.inf), np.full(len(features), np.inf)
    for place, (feature, profile) in enumerate(zip(features, profiles.features, strict=True)):
        if feature.categories is not None:
            low[place] = RARE
        elif feature.role == "coverage" and profile.quantiles:
            # A category's new name has its own warning.
            is_text = any(each.role == "length" and each.column == feature.column for each in features)
            low[place] = _MARGIN * profile.quantiles[len(profile.quantiles) // 10] * is_text
        elif profile.quantiles and feature.role == "cell" and feature.field in (None, "days"):
            least, greatest = profile.quantiles[0], profile.quantiles[-1]
            if least < greatest:  # a model cannot depend on a constant, so no value of it is unusual
                margin = _MARGIN * (greatest - least)
                low[place], high[place] = least - margin, greatest + margin
                if feature.field is None and least + feature.offset >= 0:  # -9 is a code, not a small amount
                    low[place] = max(low[place], -feature.offset)
    return low.clip(-FLOAT32_MAX).astype(np.float32), high.clip(max=FLOAT32_MAX).astype(np.float32)


class Trait(msgspec.Struct, frozen=True):
    """Something that can be averaged over rows: a feature's value, or its being one category or missing."""

    feature: int
    kind: Literal["value", "equals", "missing"]
    category: int
    mean: Single
    spread: Annotated[float, Meta(ge=1e-100)]  # so that a shift in spreads is finite


@dataclass(frozen=True, eq=False)
class NodeProfiles:
    membership: np.ndarray
    """float32 [nodes]: the mean membership, which sums to 1 over a layer."""
    share: np.ndarray
    """float32 [nodes]: the share of the rows, which sums to 1 over one member's nodes in a layer."""
    outcome: np.ndarray
    """float32 [nodes, outputs]: the class mix or the mean target; that of all rows where none came."""
    traits: tuple[Trait, ...]
    marks: np.ndarray
    """int32 [nodes, few]: the traits, of different columns, that most set the node's rows apart; or -1."""
    mark_means: np.ndarray
    """float32 [nodes, few]: their means over the node's rows."""
    values: tuple[np.ndarray, ...] = ()
    """For each part, float32 [its nodes, outputs of a member]: what a member gives if a row stops there.

    With these, a layer's estimate is the answer so far. Without, it is made from `outcome`.
    """
