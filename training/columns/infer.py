"""Makes the `Column` that a model remembers, from its cells and its kind."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from glasswood.columns.binding import find_column
from glasswood.columns.cells import PLAIN, Missing, exact_number
from glasswood.columns.dates import DAY, calendar_field
from glasswood.columns.frames import as_frame, numbered_names
from glasswood.columns.kinds import (
    DEFAULT_MISSING,
    BooleanColumn,
    CategoryColumn,
    Column,
    DateColumn,
    DateField,
    TextColumn,
    TimeColumn,
)
from glasswood.errors import InputError, quoted
from training.columns.advice import IN_PYTHON
from training.columns.detection import kind_of
from training.columns.prose import are_phrases
from training.columns.survey import Kind, Survey

MOST_CATEGORIES = 128
"""Per column. The others are pooled as rare."""

MOST_RARE = 2_000_000
"""Rare names that a column remembers. A name past these counts as unseen. Levels must fit 21 bits."""

FEW_CATEGORIES = 16
"""A column with no more than this pools none."""

RARE_BELOW = 5
"""Rows."""

_CYCLES: tuple[DateField, ...] = ("month", "day", "weekday", "hour")


def infer_columns(data: Any, text: Sequence[str] = ()) -> tuple[Column, ...]:
    """One `Column` for every column of a table that was passed in Python. `text` names those of free text."""
    frame = as_frame(data)
    names = frame.names or numbered_names(frame.width)
    _refuse_twins(names)
    markers = Missing(DEFAULT_MISSING)
    columns, named = [], {find_column(name, names, "text") for name in text}
    for place, name in enumerate(names):
        survey = Survey(name, frame.column(place), markers, PLAIN, advice=IN_PYTHON, typed=True)
        kind, warning = ("text", None) if place in named else kind_of(survey)
        if warning:
            warnings.warn(warning, stacklevel=2)
        columns.append(make_column(survey, kind))
    return tuple(columns)


def _refuse_twins(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{count} columns are named {quoted(name)}; rename all but one",
                [{"code": "ambiguous_column", "column": name}],
            )


def make_column(survey: Survey, kind: Kind) -> Column:
    match kind:
        case "number":
            return replace(survey.number_column, offset=_offset(survey.numbers))
        case "text":
            return TextColumn(survey.name)
        case "time":
            return TimeColumn(survey.name)
        case "boolean":
            return BooleanColumn(survey.name)
        case "date":
            column = _date_column(survey.name, survey.moments)
            return replace(column, date_order=survey.date_order, time_zone=survey.time_zone)
    return _category_column(survey.name, survey.merged_counts)


def _in_natural_order(names: Sequence[str]) -> list[str]:
    """By value if all are numbers, else as text."""
    numbers = {name: number for name in names if (number := exact_number(name)) is not None}
    return sorted(sorted(names), key=numbers.__getitem__) if len(numbers) == len(names) else sorted(names)


def _offset(numbers: NDArray[np.float64]) -> float:
    """The median, if the values lie so far from zero that float32 would blur the gaps between them."""
    sample = numbers[:: max(1, len(numbers) // 1000)]
    sample = np.sort(sample[np.isfinite(sample)])
    if not len(sample):
        return 0.0
    low, middle, high = (float(sample[int(share * (len(sample) - 1))]) for share in (0.1, 0.5, 0.9))
    spread = (high - low) or float(sample[-1]) - float(sample[0])
    # float32 keeps 24 bits: past 2**24 it drops whole units, and at 1000 spreads it has 14 bits left.
    blurred = abs(middle) > 1000 * spread or (abs(middle) > 2**24 and abs(middle) > 2 * spread)
    return middle if blurred and spread > 0 and abs(middle) < 1e30 else 0.0


def _date_column(name: str, moments: NDArray[np.float64]) -> DateColumn:
    known = moments[np.isfinite(moments)]
    if not len(known):
        return DateColumn(name, ("days",))
    varying = (field for field in _CYCLES if np.ptp(calendar_field(known, field)) > 0)
    return DateColumn(name, ("days", *varying), float(np.median(known) // DAY))


def _category_column(name: str, counts: Counter[str]) -> CategoryColumn:
    # Ties go by name, so that the order of the rows does not matter.
    ranked = sorted(counts, key=lambda category: (-counts[category], category))
    kept = len(ranked)
    if kept > FEW_CATEGORIES:
        kept = max(1, sum(counts[category] >= RARE_BELOW for category in ranked[:MOST_CATEGORIES]))
    rare = ranked[kept : kept + MOST_RARE]
    categories, levels = tuple(_in_natural_order(ranked[:kept])), len(rare) > FEW_CATEGORIES
    return CategoryColumn(name, categories, tuple(sorted(rare)), levels, are_phrases(counts))
