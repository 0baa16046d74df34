"""Wraps a fitted scikit-learn tree or random forest as an estimator that `export` can save."""

import warnings
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, BooleanColumn, Column, NumberColumn
from glasswood.errors import InputError, ModelError, quoted
from glasswood.parts.terms import Term
from training.base import inputs
from training.base.estimator import TableClassifier, TableRegressor
from training.base.job import Fit, Job
from training.base.rows import Rows
from training.columns.infer import infer_columns
from training.trees.estimators.forest import ForestEstimator
from training.trees.sklearn_trees import convert, plausible_rows

_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
_CHECKED_ROWS = 2000


class _Imported(ForestEstimator):
    """Its "fit" converts `model`, and keeps the rows only for their profiles."""

    random_state, verbose = 0, False

    def __init__(self, model: Any) -> None:
        self.model = model

    def _needs_search(self) -> bool:
        return False

    def _search(self, job: Job, train: Rows, valid: Rows) -> NoReturn:
        raise NotImplementedError("an imported model has no settings to choose")

    def _usable(self, rows: Rows) -> Rows:
        return rows

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        terms = [
            Term(place, "equals", category=1) if feature.categories else Term(place, "value")
            for place, feature in enumerate(job.features)
        ]
        forest = convert(_trees_of(self.model), terms, np.ones(len(terms), dtype=bool), job.n_classes)
        return Fit(forest, self.model.get_params(deep=False))


class ImportedClassifier(_Imported, TableClassifier):
    class_weight, calibrate = None, False


class ImportedRegressor(_Imported, TableRegressor):
    pass


def from_sklearn(model: Any, X: Any = None, y: Any = None) -> ForestEstimator:
    """The same model, checked to give scikit-learn's answers.

    `X` and `y` are the training rows. Without `y`, the model's own predictions stand in for it. Without
    `X`, rows are made up from the splits, which is enough for exact predictions but not for profiles.
    """
    _check_supported(model)
    names = getattr(model, "feature_names_in_", [f"x{place + 1}" for place in range(model.n_features_in_)])
    columns: list[Column] = [NumberColumn(str(name)) for name in names]
    estimator: Any = ImportedClassifier(model) if is_classifier(model) else ImportedRegressor(model)
    if X is not None:
        columns, coded = _read(inputs.checked_table(X, estimator), columns)
    elif y is not None:
        raise InputError("y needs X: pass the training rows as well")
    else:
        warnings.warn(
            "without X and y, the model's profiles come from rows made up from its splits. Predictions and "
            "paths are exact, but range warnings, drift, node profiles and contributions are rough; "
            "pass the training rows to export as X and y",
            stacklevel=3,
        )
        coded = plausible_rows(_trees_of(model), len(columns))
    targets = (
        _answers(model.predict, coded) if y is None else inputs.checked_targets(y, len(coded), estimator)
    )
    if is_classifier(model):
        estimator.classes_ = model.classes_
        targets = _class_numbers(targets, model.classes_)
    else:
        targets = estimator.encode_targets(targets)
    estimator.fit_coded(columns, DEFAULT_MISSING, Rows(coded, targets, np.ones(len(coded))))
    _check_agreement(estimator, model, coded[:_CHECKED_ROWS])
    return estimator


def _read(table: Any, numbers: list[Column]) -> tuple[list[Column], np.ndarray]:
    """scikit-learn reads true and false as numbers, and Glasswood does not: such a column becomes boolean."""
    columns, coded = numbers, Coder(numbers, DEFAULT_MISSING).code(table)
    if coded.problems:
        refused = {problem.column for problem in coded.problems}
        found = [column for column in infer_columns(table) if column.name in refused]
        booleans = {column.name: column for column in found if isinstance(column, BooleanColumn)}
        columns = [booleans.get(column.name, column) for column in numbers]
        coded = Coder(columns, DEFAULT_MISSING).code(table)
    coded.raise_first()
    if len(coded.features) == 0:
        raise InputError("X has no rows")
    return columns, coded.features


def _trees_of(model: Any) -> list[BaseDecisionTree]:
    return model.estimators_ if isinstance(model, _FORESTS) else [model]


def _check_supported(model: Any) -> None:
    if not isinstance(model, (BaseDecisionTree, *_FORESTS)):
        raise InputError(
            f"cannot export a {type(model).__name__}: only Glasswood's estimators, and scikit-learn's "
            "decision trees, random forests and extra trees"
        )
    check_is_fitted(model)
    if model.n_outputs_ != 1:
        raise InputError(f"the model predicts {model.n_outputs_} targets, and Glasswood serves one")
    if is_classifier(model) and len(model.classes_) < 2:
        raise InputError("the model knows only one class; two or more are needed")


def _class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([numbers[label] for label in labels.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"y holds {quoted(error.args[0])}, which is not among the model's classes") from None


def _answers(method: Any, coded: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return method(coded)


def _check_agreement(estimator: ForestEstimator, model: Any, coded: np.ndarray) -> None:
    expected = _answers(model.predict_proba if is_classifier(model) else model.predict, coded)
    expected = expected.reshape(len(coded), -1)
    if not np.allclose(estimator.answer_coded(coded), expected, rtol=0, atol=1e-5 * np.abs(expected).max()):
        raise ModelError(
            f"the converted trees disagree with the {type(model).__name__}, so nothing was written"
        )
