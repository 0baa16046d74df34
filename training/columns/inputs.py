"""Checks what scikit-learn's `fit` and `predict` are given."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from glasswood.columns.kinds import Label
from glasswood.errors import InputError, quoted
from glasswood.predict.classes import label_array, label_text

LARGEST_TARGET = 1e30  # a model answers in float32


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
    # NumPy would give a list one type, and so turn NaN among texts into "nan".
    targets = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    try:
        targets = column_or_1d(targets, warn=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(targets) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(targets)}")
    if targets.dtype == object:
        cells = targets.tolist()
        blank = [_is_blank(cell) for cell in cells]
        if any(blank):
            raise InputError(f"y is missing in row {blank.index(True)}; drop the rows that have no target")
        if len({isinstance(cell, str) for cell in cells}) > 1:
            raise InputError("y mixes text and numbers; give all its values one type")
        if not isinstance(cells[0], str):
            targets = label_array(cells) if {type(cell) for cell in cells} == {int} else np.array(cells)
    if targets.dtype.kind in "mM":
        raise InputError("y holds dates or durations; give a number, such as of days, or text")
    if targets.dtype.kind == "f" and not np.isfinite(targets).all():
        raise InputError(f"y contains NaN or infinity, first in row {np.isfinite(targets).argmin()}")
    return targets


def known_targets(y: Any, n_rows: int, classes: Sequence[Label], estimator: Any) -> np.ndarray:
    """The targets of a model that is fitted already, as `Rows` holds them."""
    targets = checked_targets(y, n_rows, estimator)
    if not classes:
        return target_values(targets)
    numbers = {label: number for number, label in enumerate(classes)}
    try:
        return np.array([numbers[label] for label in targets.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"y holds {quoted(error.args[0])}, which is not among the model's classes") from None


def target_name(y: Any) -> str | None:
    return name if isinstance(name := getattr(y, "name", None), str) and name else None


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return False
    # pandas' NA cannot be compared, so it is known by its text.
    return cell is None or str(cell) in ("<NA>", "NaT") or cell != cell


def target_values(targets: np.ndarray) -> np.ndarray:
    try:
        values = targets.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"a regression target must be numbers ({error})") from None
    if len(bad := np.flatnonzero(~(np.abs(values) <= LARGEST_TARGET))):
        raise InputError(
            f"a regression target must be within ±{LARGEST_TARGET:g}, and row {bad[0]} has {values[bad[0]]}"
        )
    for warning in coarseness_warnings(values):
        warnings.warn(warning, stacklevel=4)
    return values


def coarseness_warnings(targets: np.ndarray) -> list[str]:
    """Whether a regression's target lies so far from zero that float32 answers blur its differences."""
    step = float(np.spacing(np.float32(np.abs(targets).max())))
    if not step > 0.01 * targets.std() > 0:
        return []
    return [f"the target is far from zero, so answers move in steps of {step:g}; subtract a constant from it"]


def class_numbers(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError("Unknown label type: continuous. Use a regressor, or give such labels as text")
    kinds = set(map(type, labels)) if labels.dtype == object else {labels.dtype.type}
    for kind in kinds:
        if not issubclass(kind, str | int | np.integer | np.floating | np.bool_):
            raise InputError(f"Unknown label type: {kind.__name__}. Use text, whole numbers or booleans")
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) > max(len(labels) / 2, 20):
        warnings.warn(
            f"y has {len(classes):,} classes in {len(labels):,} rows; is it a regression?", stacklevel=4
        )
    return classes, numbers.astype(np.int64)


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    """A row with no group is one of its own."""
    names = np.asarray(groups, dtype=object)
    if names.shape != (n_rows,):
        raise InputError(f"groups has shape {names.shape}, and there are {n_rows} rows")
    numbers: dict[object, int] = {}
    return np.array(
        [numbers.setdefault(object() if _is_blank(name) else name, len(numbers)) for name in names.tolist()]
    )


def checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"sample weights must be numbers ({error})") from None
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
    places: dict[Any, int] = {}
    for spell in (str, label_text, lambda label: label):
        places |= {spell(label): place for place, label in enumerate(classes.tolist())}
    weights = np.ones(len(classes))
    for label, weight in setting.items():
        if label not in places:
            raise InputError(f"class_weight names {quoted(label)}, which is not one of the classes")
        if not (isinstance(weight, int | float | np.number) and 0 < weight < np.inf):
            raise InputError(f"class_weight for {quoted(label)} must be a positive number")
        weights[places[label]] = weight
    return weights
