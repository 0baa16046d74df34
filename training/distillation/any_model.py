"""`training.distill`: a student of any fitted model."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from glasswood.errors import InputError
from glasswood.predict.classes import label_array
from glasswood.predict.model import Model
from training.base.estimator import TableEstimator
from training.columns import inputs
from training.distillation.estimator import StudentClassifier, StudentRegressor
from training.rows import stand_in_targets

_SHARE_TOLERANCE = 1e-3


def distill(
    teacher: Any,
    X: Any,
    y: Any = None,
    *,
    tolerance: float = 0.01,
    time_limit: float = 60.0,
    monotonic_cst: Any = None,
    text: Any = None,
    random_state: Any = 0,
) -> StudentClassifier | StudentRegressor:
    """One small DTN that answers like `teacher`, as a fitted estimator that `export` can save.

    teacher: any fitted model with `predict_proba` or `predict`, or a `glasswood.Model`.
    X: an array, a pandas or polars frame or an Arrow table. The teacher is asked about its rows, and about
        copies in which some cells come from other rows, all as tables of this same type.
    y: if given, students are compared by their loss on it. Otherwise, by how closely they follow the teacher.
    tolerance: the smallest student is kept whose loss is within this share of the teacher's; else the best.
    monotonic_cst: the columns in which the student is monotone, whether or not the teacher is.

    The student of one of Glasswood's models keeps its loss, its exposure and by default its monotone columns.
    """
    if not (hasattr(teacher, "predict_proba") or hasattr(teacher, "predict")):
        raise InputError(
            f"the teacher needs predict_proba or predict, and a {type(teacher).__name__} has neither"
        )
    table = inputs.checked_table(X, teacher)
    if len(getattr(table, "shape", ())) != 2 or 0 in table.shape:
        raise InputError("X must be an array, a data frame or an Arrow table, with rows and columns")
    classes = _classes(teacher, table, y)
    student = (StudentRegressor if classes is None else StudentClassifier)(
        tolerance=tolerance, time_limit=time_limit, text=text, random_state=random_state
    )
    directions, power, exposure = _form(teacher, table)
    student.inherit(directions, power)
    if monotonic_cst is not None:
        student.set_params(monotonic_cst=monotonic_cst)
    student.check_parameters()
    answers = student.set_teacher(
        lambda donors: _answers(teacher, _mixed(table, donors), classes),
        *table.shape,
        has_labels=y is not None,
    )
    if classes is not None:
        student.classes_ = classes
    if y is None:
        y = stand_in_targets(answers) if classes is None else classes[stand_in_targets(answers)]
    student.fit(table, y, exposure=exposure).drop_teacher()
    return student


def _form(teacher: Any, table: Any) -> tuple[dict[Any, int], float, Any]:
    """The teacher's directions, variance power and exposure. An array's columns go by their places."""
    if isinstance(teacher, Model):
        manifest = teacher.manifest
        columns, directions = manifest.columns, manifest.directions
        power, exposure = manifest.variance_power, manifest.exposure
    elif isinstance(teacher := getattr(teacher, "best_estimator_", teacher), TableEstimator):
        check_is_fitted(teacher)
        columns, directions = teacher.columns_, dict(teacher.monotone_)
        power, exposure = teacher.power_, teacher.exposure_
    else:
        return {}, 0.0, None
    keys = {column.name: column.name if inputs.has_names(table) else at for at, column in enumerate(columns)}
    return {keys[name]: sign for name, sign in directions.items()}, power, keys.get(exposure or "")


def _classes(teacher: Any, table: Any, y: Any) -> np.ndarray | None:
    if isinstance(teacher, Model):
        return label_array(teacher.classes) if teacher.classes else None
    if (known := getattr(teacher, "classes_", None)) is not None and len(known):
        return np.asarray(known)
    if not hasattr(teacher, "predict_proba"):
        return None
    if y is not None:
        return np.unique(np.asarray(y))
    found = np.asarray(teacher.predict_proba(_mixed(table, np.zeros((2, table.shape[1]), int))))
    return np.arange(max(found.size // 2, 2))


def _answers(teacher: Any, table: Any, classes: np.ndarray | None) -> np.ndarray:
    if isinstance(teacher, Model):
        return teacher.predict(table).answer.astype(np.float64)
    if classes is not None and not hasattr(teacher, "predict_proba"):
        return (np.asarray(teacher.predict(table)).reshape(-1, 1) == classes).astype(np.float64)
    method = "predict" if classes is None else "predict_proba"
    found = np.asarray(getattr(teacher, method)(table))
    if found.dtype.kind not in "fiub" or not np.isfinite(found).all():
        raise InputError(
            f"the teacher's {method} must give finite numbers; if it gives labels, set its classes_"
        )
    answers = found.astype(np.float64).reshape(len(found), -1)
    if classes is not None and answers.shape[1] == 1:
        answers = np.hstack([1 - answers, answers])
    if answers.shape != (wanted := (table.shape[0], 1 if classes is None else len(classes))):
        raise InputError(f"the teacher's {method} gave the shape {found.shape}, and {wanted} was expected")
    if classes is not None and (
        answers.min() < 0 or np.abs(answers.sum(axis=1) - 1).max() > _SHARE_TOLERANCE
    ):
        raise InputError("the teacher's predict_proba must give probabilities that sum to 1")
    return answers


def _mixed(table: Any, donors: np.ndarray) -> Any:
    """A table of the same type, with each cell from its donor's row."""
    if isinstance(table, np.ndarray):
        return table[donors, np.arange(table.shape[1])]
    if hasattr(table, "iloc"):
        columns = {
            name: table.iloc[rows, place].reset_index(drop=True)
            for place, (name, rows) in enumerate(zip(table.columns, donors.T, strict=True))
        }
        return type(table)(columns)
    if hasattr(table, "column_names"):
        return table.from_arrays(
            [cells.take(rows) for cells, rows in zip(table.columns, donors.T, strict=True)],
            schema=table.schema,
        )
    return type(table)({name: table[name][rows] for name, rows in zip(table.columns, donors.T, strict=True)})
