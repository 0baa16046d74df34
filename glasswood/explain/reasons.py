"""The `reasons` explanation: the few columns that pushed a row most toward the explained class."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, time

import msgspec
import numpy as np

from glasswood.columns.amounts import with_unit
from glasswood.columns.coded import Coded
from glasswood.columns.kinds import Feature
from glasswood.columns.wording import clock_text
from glasswood.explain.contributions import Contributions
from glasswood.model.profiles import FeatureProfile, Profiles

MOST_REASONS = 4

_ROUNDING = 1e-6
_LONGEST_SHOWN = 60

Value = bool | int | float | str | None


class Reason(msgspec.Struct):
    column: str
    value: Value
    """The row's own cell; null if it counts as missing."""
    contribution: float
    """Always positive."""
    text: str


class Reasoner:
    def __init__(self, features: Sequence[Feature], profiles: Profiles) -> None:
        self._features, self._profiles = features, profiles.features
        self._first = {feature.column: place for place, feature in reversed(list(enumerate(features)))}

    def reasons(self, coded: Coded, contributions: Contributions) -> list[list[Reason]]:
        """For each row, strongest first."""
        values = contributions.values
        strongest = np.argsort(-values, axis=1, kind="stable")[:, :MOST_REASONS]
        # What float32 rounding alone could give has no sign.
        floors = _ROUNDING * (np.abs(contributions.base) + np.abs(values).sum(axis=1))
        return [
            [
                self._reason(coded, row, column, values[row, column])
                for column in columns
                if values[row, column] > floor
            ]
            for row, (columns, floor) in enumerate(zip(strongest.tolist(), floors.tolist(), strict=True))
        ]

    def _reason(self, coded: Coded, row: int, column: int, contribution: float) -> Reason:
        place = self._first[column]
        feature, number = self._features[place], coded.features[row, place]
        value, words = _described(feature, self._profiles[place], number, coded.cell(row, column))
        name = feature.column_name
        return Reason(name, value, float(str(np.float32(contribution))), f"{name} is {words}")


def _described(
    feature: Feature, profile: FeatureProfile, number: np.float32, cell: object
) -> tuple[Value, str]:
    """A cell as a value for JSON, and in words."""
    if math.isnan(number):
        return None, "missing"
    if feature.categories is not None:
        value = cell if isinstance(cell, bool | int | float | str) else str(cell)
        if number < 0:
            return value, f"{_shortened(str(value))}, a rare or new value"
        return value, _shortened(feature.categories[int(number)])
    if feature.is_time_of_day:
        return clock_text(float(number)), clock_text(float(number))
    if feature.field is not None:
        text = cell.isoformat() if isinstance(cell, date | time) else str(cell)
        return text, text.removesuffix("T00:00:00")
    if feature.role == "length":
        return str(cell), f'"{_shortened(str(cell))}"'
    amount = _amount(feature, number, cell)
    return amount, with_unit(f"{amount:.15g}", feature.unit) + _standing(profile, float(str(number)))


def _amount(feature: Feature, number: np.float32, cell: object) -> int | float:
    """The same number whether it came as one or as text, with all its digits if the text is plain."""
    amount = float(f"{float(str(number)) + feature.offset:.15g}")
    if isinstance(cell, int | float | str):
        try:
            exact = float(cell)
        except (ValueError, OverflowError):
            exact = amount
        # A float32 that was widened has digits that nobody wrote.
        if (
            abs(exact) < 1e38
            and np.float32(exact - feature.offset) == number
            and float(np.float32(exact)) != exact
        ):
            amount = exact
    return int(amount) if amount.is_integer() and abs(amount) < 2**53 else amount


def _standing(profile: FeatureProfile, number: float) -> str:
    """Against the training rows. The shares come from a few quantiles, and are rounded down."""
    if not profile.quantiles:
        return ""
    n_lower, n_not_higher = bisect_left(profile.quantiles, number), bisect_right(profile.quantiles, number)
    lower = profile.below[n_lower - 1] if n_lower else 0.0
    higher = 1 - profile.below[n_not_higher - 1] if n_not_higher else 1.0
    word, share = ("higher", lower) if lower >= higher else ("lower", higher)
    if share < 0.6:
        ends = {profile.quantiles[0]: "lowest", profile.quantiles[-1]: "highest"}
        is_an_end = number in ends and len(set(profile.quantiles)) > 2
        return f", the {ends[number]} value in the training rows" if is_an_end else ""
    if share >= 1:
        return f", {word} than in all the training rows"
    percent = math.floor(share * 20) * 5
    is_true_of_all = share * (1 - profile.missing) >= percent / 100
    return f", {word} than in {percent}% of the training rows{'' if is_true_of_all else ' that have one'}"


def _shortened(text: str) -> str:
    text = " ".join(text[: 10 * _LONGEST_SHOWN].split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 1]}…"
