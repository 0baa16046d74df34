"""The line that `train` prints about each column of a file."""

from typing import NamedTuple

import numpy as np

from glasswood.columns.amounts import with_unit
from glasswood.columns.kinds import CategoryColumn, Column, DateColumn, NumberColumn, TextColumn, TimeColumn
from glasswood.columns.wording import clock_text
from training.columns.survey import Survey

_NAMED_CATEGORIES = 3
_LONGEST_NAME = 20
_FIELD_WORDS = {"days": "a point in time", "day": "day of the month"}


class Line(NamedTuple):
    column: str
    kind: str
    """For a column that is not a feature, its role, or `dropped`."""
    missing: str = ""
    values: str = ""


def feature_line(column: Column, kind: str, survey: Survey) -> Line:
    blank = np.isnan(survey.numbers).sum() if kind == "number" else (~survey.present).sum()
    return Line(column.name, kind, f"{blank:,}" if blank else "", _values(column, survey))


def span(numbers: np.ndarray, unit: str | None = None) -> str:
    """Six digits, or all those of a longer whole part."""
    ends = (f"{end:.0f}" if 1e5 <= abs(end) < 1e15 else f"{end:g}" for end in (numbers.min(), numbers.max()))
    return " to ".join(with_unit(end, unit) for end in ends)


def _values(column: Column, survey: Survey) -> str:
    match column:
        case NumberColumn():
            known = survey.numbers[np.isfinite(survey.numbers)]
            return span(known, column.unit) if len(known) else ""
        case TimeColumn():
            known = survey.hours[np.isfinite(survey.hours)]
            return (
                f"times of day, {clock_text(known.min())} to {clock_text(known.max())}" if len(known) else ""
            )
        case DateColumn():
            known = survey.moments[np.isfinite(survey.moments)]
            days = known.astype("datetime64[us]").astype("datetime64[D]")
            fields = ", ".join(_FIELD_WORDS.get(field, field) for field in column.fields)
            zone = f" in the time zone {column.time_zone}" if column.time_zone else ""
            return f"{days.min()} to {days.max()}{zone}, as {fields}" if len(days) else ""
        case TextColumn():
            lengths = np.array([len(text) for text in survey.counts] or [0])
            return f"{span(lengths)} characters, read as words"
        case CategoryColumn():
            counts = survey.merged_counts
            names = [_cut(name) for name, _ in counts.most_common(_NAMED_CATEGORIES)]
            listed = ", ".join(names + ["…"] * (len(counts) > len(names)))
            pooled = 0 if column.levels else len(counts) - len(column.categories)
            return f"{len(counts):,}: {listed}" + (
                f" (the rarest {pooled:,} count as one)" if pooled > 1 else ""
            )
    return "false, true"


def _cut(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
