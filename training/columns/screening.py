"""Columns that a model should not learn from."""

import re

import numpy as np
import pyarrow as pa

from glasswood.tables.header import ROW_NAME
from training.columns.survey import Kind, Survey

_MANY_REPEATS = 1000
"""Rows that repeat an earlier value: enough to learn from, though most values occur once."""

_FEWEST_ROWS = 10
"""With fewer, any column may be all different by chance."""

_INDEX_NAME = re.compile(rf"{ROW_NAME}|Unnamed: 0|__index_level_\d+__|__null_dask_index__")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|number)\.?$|^id[\W_]|^(index|row|#)$)|[a-z]I[dD]$"
)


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
        return "an id" if survey.units.column is None and _is_numeric_id(survey) else None
    if kind != "category":
        return None
    if survey.declared is None and survey.units.are_mixed and len(survey.counts) > 2 * _FEWEST_ROWS:
        return "in mixed units"
    counts = survey.counts
    different, rows = len(counts), counts.total()
    if (different == rows >= _FEWEST_ROWS) or different > max(2 * _FEWEST_ROWS, 0.6 * rows):
        if rows - different >= max(_MANY_REPEATS, 0.05 * rows):
            return None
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
