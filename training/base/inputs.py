"""Checks what scikit-learn's `fit` and `predict` are given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from glasswood.errors import InputError, quoted


def has_names(table: Any) -> bool:
    """Whether this is a frame, an Arrow table, a mapping of columns or a list of mappings."""
    if isinstance(table, list | tuple):
        return len(table) > 0 and isinstance(table[0], Mapping)
    return not issparse(table) and (isinstance(table, Mapping) or hasattr(table, "columns"))


def checked_table(table: Any, estimator: Any) -> Any:
    """A table with names as it is; anything else as a two-dimensional array."""
    if has_names(table):
        return table
    if isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.asarray(table, dtype=object)  # or NumPy would turn the numbers among them into text
    return check_array(table, dtype=None, ensure_all_finite=False, estimator=estimator)


def checked_targets(y: Any, n_rows: int, estimator: Any) -> np.ndarray:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    targets = column_or_1d(np.asarray(y), warn=True)
    if len(targets) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(targets)}")
    if targets.dtype == object:
        cells = targets.tolist()
        # pandas' NA cannot be compared, so it is known by its text.
        blank = [cell is None or str(cell) in ("<NA>", "NaT") or cell != cell for cell in cells]
        if any(blank):
            raise InputError(f"y is missing in row {blank.index(True)}; drop the rows that have no target")
        if len({isinstance(cell, str) for cell in cells}) > 1:
            raise InputError("y mixes text and numbers; give all its values one type")
        if not isinstance(cells[0], str):
            targets = np.array(cells)
    if targets.dtype.kind == "f" and not np.isfinite(targets).all():
        raise InputError(f"y contains NaN or infinity, first in row {np.isfinite(targets).argmin()}")
    return targets


def class_numbers(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    check_classification_targets(labels)
    classes, numbers = np.unique(labels, return_inverse=True)
    return classes, numbers.astype(np.int64)


def checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, and there are {n_rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample weights must be finite and not negative")
    if not weights.any():
        raise InputError("every sample weight is zero; at least one must be a non-zero number")
    return weights


def class_weights(setting: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each class's weight, from None, 'balanced' or a mapping by label. `totals` is its rows' weight."""
    if setting is None:
        return np.ones(len(classes))
    if isinstance(setting, str) and setting == "balanced":
        return np.where(totals > 0, totals.sum() / len(classes) / np.maximum(totals, 1e-300), 1.0)
    if not isinstance(setting, Mapping):
        raise InputError(f"class_weight must be 'balanced' or a weight by label, got {quoted(setting)}")
    # By text too, because JSON keys, and so those of the command line, are always text.
    places: dict[Any, int] = {str(label): place for place, label in enumerate(classes.tolist())}
    places |= {label: place for place, label in enumerate(classes.tolist())}
    weights = np.ones(len(classes))
    for label, weight in setting.items():
        if label not in places:
            raise InputError(f"class_weight names {quoted(label)}, which is not one of the classes")
        if not (isinstance(weight, int | float | np.number) and 0 < weight < np.inf):
            raise InputError(f"class_weight for {quoted(label)} must be a positive number")
        weights[places[label]] = weight
    return weights
