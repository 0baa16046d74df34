"""Columns that a model should not learn from, and those that it might learn too much from."""

import re

import numpy as np
import pyarrow as pa

from glasswood.tables.header import ROW_NAME
from training.columns.survey import Kind, Survey

LONGEST_CATEGORY = 1000
"""Characters. A column with a longer cell is free text."""

_FEWEST_ROWS = 10
"""With fewer, any column may be all different by chance."""

_INDEX_NAME = re.compile(rf"{ROW_NAME}|Unnamed: 0|__index_level_\d+__|__null_dask_index__")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|number)\.?$|^id[\W_]|^(index|row|#)$)|[a-z]I[dD]$"
)
_LEAK_ROWS = 5000


def plain_reason_to_drop(survey: Survey) -> str | None:
    """What can be told without knowing the column's kind."""
    if _INDEX_NAME.fullmatch(survey.name):
        return "row names"
    if pa.types.is_nested(survey.cells.type):
        return "lists or records"
    if survey.declared == "number":
        known = survey.numbers[~np.isnan(survey.numbers)]
        present, varied = len(known), len(known) > 0 and known.min() < known.max()
    else:
        present, varied = survey.counts.total(), len(survey.counts) > 1
    if not present:
        return "empty"
    # One value and blanks is a tick box.
    return "constant" if not varied and present == len(survey.cells) else None


def reason_to_drop(survey: Survey, kind: Kind) -> str | None:
    if kind == "number":
        return "an id" if _is_numeric_id(survey) else None
    if kind != "category":
        return None
    counts = survey.counts
    different, rows = len(counts), counts.total()
    words = sum(text.count(" ") + 1 for text in counts) / different
    if max(map(len, counts)) > LONGEST_CATEGORY or (words >= 10 and different > 128):
        return "free text"
    if (different == rows >= _FEWEST_ROWS) or (different > 2 * _FEWEST_ROWS and different > 0.6 * rows):
        if words >= 2:
            return "free text"
        return "an id" if different > 0.95 * rows else f"like an id: {different:,} values in {rows:,} rows"
    return None


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def _is_numeric_id(survey: Survey) -> bool:
    known = survey.numbers[np.isfinite(survey.numbers)]
    if len(known) < _FEWEST_ROWS or (known != np.floor(known)).any():
        return False
    # Long ids collide as floats, so those are counted by their spelling.
    long = np.abs(known).min() >= 1e15
    different = len(survey.counts) if long else len(np.unique(known))
    if has_id_name(survey.name):
        return different > max(_FEWEST_ROWS - 1, 0.6 * len(known))
    return different == len(known) >= 2 * _FEWEST_ROWS and bool(long or np.ptp(known) < 1.1 * len(known))


def telltale_features(features: np.ndarray, targets: np.ndarray) -> list[int]:
    """The features that alone give the target away: sorted by one, neighbouring rows have the same target."""
    if len(targets) < 3 * _FEWEST_ROWS:
        return []
    # The shuffle breaks ties at random; a file is often sorted by its target.
    rows = np.random.default_rng(0).permutation(len(targets))[:_LEAK_ROWS]
    _, levels, counts = np.unique(targets[rows], return_inverse=True, return_counts=True)
    has_classes = targets.dtype.kind == "i"
    ranks = (counts.cumsum() - counts / 2)[levels]

    def disorder(order: np.ndarray) -> float:
        if has_classes:  # even a perfect order changes class between one class and the next
            return int(np.count_nonzero(np.diff(levels[order]))) - (len(counts) - 1)
        return float(np.square(np.diff(ranks[order])).sum())

    by_chance = disorder(np.arange(len(rows)))
    if by_chance < _FEWEST_ROWS:
        return []
    limit = by_chance * (0.02 if has_classes else 0.005)
    telltales = []
    for place, feature in enumerate(features[rows].T):
        values, codes = np.unique(feature, return_inverse=True)
        # Each change of value may change the target too, which matters where values are few.
        allowed = len(values) if has_classes and len(values) < by_chance / 10 else 0
        if disorder(np.argsort(codes, kind="stable")) <= limit + allowed:
            telltales.append(place)
    return telltales
