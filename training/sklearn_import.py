"""Takes over another library's fitted model, for `export` to save."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from glasswood.columns.coder import Coder
from glasswood.columns.frames import numbered_names
from glasswood.columns.kinds import DEFAULT_MISSING, BooleanColumn, Column, NumberColumn, features_of
from glasswood.errors import InputError
from glasswood.lazy import naming_extras
from glasswood.model.blend import Blend
from glasswood.model.profiles import FeatureProfile, NodeProfiles, Profiles
from glasswood.model.terms import Term
from training.columns import inputs
from training.columns.infer import infer_columns
from training.rows import Rows
from training.saving.profiles import profile_rows
from training.saving.trained import CHECKED_ROWS, Trained, classes_of
from training.trees.sklearn_trees import convert, recorded_nodes, rows_at_thresholds

_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
_BOOSTERS = {
    ("lightgbm", "Booster"),
    ("lightgbm", "LGBMModel"),
    ("xgboost", "Booster"),
    ("xgboost", "XGBModel"),
}
_WITHOUT_ROWS = (
    "without X and y, the model stores nothing about its columns' values: it gives no range warnings, drift "
    "sees only missing cells and the layers, and contributions are measured from a row of missing cells. "
    "Pass the training rows to export as X and y"
)


def from_sklearn(model: Any, X: Any, y: Any) -> Trained:
    """`X` and `y` are the training rows."""
    if (library := _booster_library(model)) is None:
        return _from_trees(model, X, y)
    with naming_extras(f"exporting a {type(model).__name__}"):
        from training.importing.estimators import from_booster

        return from_booster(model, library, X, y)


def _booster_library(model: Any) -> str | None:
    """Told by names, since XGBoost may not be installed."""
    if isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return "sklearn"
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__}
    return next((library for library, _ in names & _BOOSTERS), None)


def _from_trees(model: Any, X: Any, y: Any) -> Trained:
    """Without `X` and `y`, the profiles hold only what the trees recorded."""
    _check_supported(model)
    if (X is None) != (y is None):
        raise InputError("X and y go together: pass the training rows and their targets, or neither")
    trees, classes = model.estimators_ if isinstance(model, _FORESTS) else [model], classes_of(model)
    names = getattr(model, "feature_names_in_", numbered_names(model.n_features_in_))
    columns: list[Column] = [NumberColumn(str(name)) for name in names]
    nodes: NodeProfiles | Rows
    if X is None:
        warnings.warn(_WITHOUT_ROWS, stacklevel=4)
        nodes, probes = (
            recorded_nodes(trees, len(classes)),
            rows_at_thresholds(trees, len(names), CHECKED_ROWS),
        )
        overall = nodes.outcome[: len(trees)].mean(axis=0)
        # A forest's trees count only the rows that they drew.
        n_rows = int(getattr(model, "_n_samples", trees[0].tree_.n_node_samples[0]))
        profiles = Profiles(n_rows, (FeatureProfile(0.0),) * len(names), tuple(overall.tolist()))
        # Class weights hide which class was the rarer.
        counts = overall if getattr(model, "class_weight", None) is None else np.ones_like(overall)
    else:
        columns, coded = _read(inputs.checked_table(X, model), columns)
        rows = Rows(coded, inputs.known_targets(y, len(coded), classes, model), np.ones(len(coded)))
        profiles = profile_rows(features_of(columns), rows, len(rows), len(classes), rows.extremes())
        nodes, probes, counts = rows, rows.sample(CHECKED_ROWS, seed=0).coded, rows.class_counts(len(classes))
    terms = [
        Term(place, "equals", category=1) if isinstance(column, BooleanColumn) else Term(place, "value")
        for place, column in enumerate(columns)
    ]
    return Trained(
        columns=tuple(columns),
        missing=DEFAULT_MISSING,
        target=inputs.target_name(y),
        classes=classes,
        class_counts=counts,
        blend=Blend((1.0,), (convert(trees, terms, np.ones(len(terms), dtype=bool), len(classes)),)),
        calibrator=None,
        profiles=profiles,
        nodes=nodes,
        estimator=type(model).__name__,
        settings=model.get_params(deep=False),
        curves={},
        probes=probes,
        answers=_answers(model, probes),
    )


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


def _check_supported(model: Any) -> None:
    if not isinstance(model, (BaseDecisionTree, *_FORESTS)):
        raise InputError(
            f"cannot export a {type(model).__name__}: only the models of Glasswood, LightGBM and XGBoost, "
            "and scikit-learn's decision trees, random forests, extra trees and histogram boosting"
        )
    check_is_fitted(model)
    if model.n_outputs_ != 1:
        raise InputError(f"the model predicts {model.n_outputs_} targets, and Glasswood serves one")
    if is_classifier(model) and len(model.classes_) < 2:
        raise InputError("the model knows only one class; two or more are needed")


def _answers(model: Any, coded: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return model.predict_proba(coded) if is_classifier(model) else model.predict(coded)[:, None]
