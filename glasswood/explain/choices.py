"""The values that a counterfactual may give each column, and how far each is from a row's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import BooleanColumn, CategoryColumn, Column, Feature, Label, NumberColumn
from glasswood.model.profiles import FeatureProfile, Profiles

_MOST_CATEGORIES = 24
_COARSE_NUMBERS = 9
_BETWEEN_QUANTILES = 5
_JUMP = 0.35
"""How far it is to another category, or from a missing cell to the median."""


@dataclass(frozen=True, eq=False)
class Choices:
    """One column's."""

    name: str
    values: list[Label]
    """As a caller would send them. Numbers are in order."""
    places: np.ndarray
    """Those of the column's features, its own cell's first."""
    coded: np.ndarray
    """float32 [values, places]."""
    positions: np.ndarray | None
    """[values]: 0 at the median, and about 1 apart from one end of the usual values to the other.

    None for categories.
    """
    coarse: np.ndarray
    """The few values that a search tries first."""

    def distances(self, own: float) -> np.ndarray:
        """[values], from a row's coded cell."""
        cells = self.coded[:, 0]
        if self.positions is None:
            return np.full(len(cells), _JUMP)
        if np.isnan(own):
            return _JUMP + np.abs(self.positions)
        return np.abs(self.positions - np.interp(own, cells, self.positions))


def most_coarse(column: Column) -> int:
    """A bound on the size of its `coarse`. Dates, times and free text have no choices."""
    if isinstance(column, CategoryColumn):
        return min(len(column.categories), _MOST_CATEGORIES)
    return {NumberColumn: _COARSE_NUMBERS, BooleanColumn: 2}.get(type(column), 0)


def choices_by_column(
    coder: Coder, features: Sequence[Feature], profiles: Profiles, used: Sequence[int]
) -> dict[int, Choices]:
    owners = np.array([feature.column for feature in features])
    places = {column: np.flatnonzero(owners == column) for column in used}
    values = {column: _values(coder.columns[column], profiles.features[places[column][0]]) for column in used}
    most = max(map(len, values.values()), default=0)
    # Coded as a request would be, so that what is tried is what would be sent back.
    table = {coder.names[column]: own + [None] * (most - len(own)) for column, own in values.items()}
    coded = coder.code(table, allow_absent=True).features
    found = {}
    for column, own in places.items():
        present = np.flatnonzero(~np.isnan(coded[:, own[0]]))
        if len(present):
            positions, coarse = None, np.arange(len(present))
            if isinstance(coder.columns[column], NumberColumn):
                profile, cells = profiles.features[own[0]], coded[present, own[0]].astype(np.float64)
                positions, coarse = _positions(profile, cells), _spread(_ranks(profile, cells))
            usable = [values[column][row] for row in present]
            found[column] = Choices(
                coder.names[column], usable, own, coded[np.ix_(present, own)], positions, coarse
            )
    return found


def _values(column: Column, profile: FeatureProfile) -> list[Label]:
    if isinstance(column, NumberColumn) and profile.quantiles:
        return [*_numbers(profile, column.offset)]
    if isinstance(column, CategoryColumn | BooleanColumn):
        known = column.categories if isinstance(column, CategoryColumn) else (False, True)
        shares = np.array(profile.frequencies[:-1])
        return [known[code] for code in np.argsort(-shares, kind="stable")[:_MOST_CATEGORIES] if shares[code]]
    return []


def _numbers(profile: FeatureProfile, offset: float) -> list[int | float]:
    """The training quantiles and some values between them, with no more decimals than they have."""
    seen, counts = np.unique(profile.quantiles, return_counts=True)
    own, numbers = seen + offset, list(seen + offset)
    for (low, n_low), (high, n_high) in pairwise(zip(own, counts, strict=True)):
        # Beside a value that many rows share there may be a gap, as between terms of 36 and 60 months.
        if n_low == n_high == 1:
            numbers += list(np.linspace(low, high, _BETWEEN_QUANTILES + 2)[1:-1])
    finest = max(int(np.ceil(2 - np.log10(np.median(np.diff(seen))))), 0) if len(seen) > 1 else 15
    decimals = next(
        (
            count
            for count in range(finest)
            if (np.float32(own.round(count) - offset) == np.float32(seen)).all()
        ),
        finest,
    )
    rounded = np.unique([round(float(number), decimals) for number in numbers])
    coded = np.float32(rounded - offset)
    inside = rounded[(coded >= np.float32(seen[0])) & (coded <= np.float32(seen[-1]))].tolist()
    return [int(number) if not decimals and abs(number) < 2**53 else number for number in inside]


def _positions(profile: FeatureProfile, cells: np.ndarray) -> np.ndarray:
    """Half by rank and half by size. By rank alone, a move far out into a tail would seem short."""
    least, low, median, high, greatest = np.quantile(profile.quantiles, [0, 0.025, 0.5, 0.975, 1])
    return (_ranks(profile, cells) - 0.5 + (cells - median) / (high - low or greatest - least or 1)) / 2


def _ranks(profile: FeatureProfile, cells: np.ndarray) -> np.ndarray:
    """About what share of the training rows lies below each."""
    seen, among = np.unique(profile.quantiles, return_inverse=True)
    levels = np.bincount(among, np.linspace(0, 1, len(among))) / np.bincount(among)
    return np.interp(cells, seen, levels)


def _spread(ranks: np.ndarray) -> np.ndarray:
    if len(ranks) <= _COARSE_NUMBERS:
        return np.arange(len(ranks))
    wanted = np.linspace(ranks[0], ranks[-1], _COARSE_NUMBERS)
    return np.unique(np.abs(ranks[:, None] - wanted).argmin(axis=0))
