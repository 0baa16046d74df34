"""Takes over a fitted scikit-learn tree or random forest, for `export` to save."""

import warnings
from typing import Any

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
from glasswood.columns.frames import numbered_names
from glasswood.columns.kinds import DEFAULT_MISSING, BooleanColumn, Column, NumberColumn, features_of
from glasswood.errors import InputError, quoted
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
_WITHOUT_ROWS = (
    "without X and y, the model stores nothing about its columns' values: it gives no range warnings, drift "
    "sees only missing cells and the layers, and contributions are measured from a row of missing cells. "
    "Pass the training rows to export as X and y"
)


def from_sklearn(model: Any, X: Any, y: Any) -> Trained:
    """`X` and `y` are the training rows. Without them, the profiles hold only what the trees recorded."""
    _check_supported(model)
    if (X is None) != (y is None):
        raise InputError("X and y go together: pass the training rows and their targets, or neither")
    trees, classes = model.estimators_ if isinstance(model, _FORESTS) else [model], classes_of(model)
    names = getattr(model, "feature_names_in_", numbered_names(model.n_features_in_))
    columns: list[Column] = [NumberColumn(str(name)) for name in names]
    nodes: NodeProfiles | Rows
    if X is None:
        warnings.warn(_WITHOUT_ROWS, stacklevel=3)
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
        rows = Rows(coded, _targets(inputs.checked_targets(y, len(coded), model), model), np.ones(len(coded)))
        extremes = np.column_stack([np.fmin.reduce(coded), np.fmax.reduce(coded)])
        profiles = profile_rows(features_of(columns), rows, len(rows), len(classes), extremes)
        nodes, probes, counts = rows, rows.sample(CHECKED_ROWS, seed=0).coded, rows.class_counts(len(classes))
    terms = [
        Term(place, "equals", category=1) if isinstance(column, BooleanColumn) else Term(place, "value")
        for place, column in enumerate(columns)
    ]
    return Trained(
        columns=tuple(columns),
        missing=DEFAULT_MISSING,
        target=name if isinstance(name := getattr(y, "name", None), str) and name else None,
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
            f"cannot export a {type(model).__name__}: only Glasswood's estimators, and scikit-learn's "
            "decision trees, random forests and extra trees"
        )
    check_is_fitted(model)
    if model.n_outputs_ != 1:
        raise InputError(f"the model predicts {model.n_outputs_} targets, and Glasswood serves one")
    if is_classifier(model) and len(model.classes_) < 2:
        raise InputError("the model knows only one class; two or more are needed")


def _targets(targets: np.ndarray, model: Any) -> np.ndarray:
    """As `Rows` holds them."""
    if not is_classifier(model):
        return inputs.target_values(targets)
    numbers = {label: number for number, label in enumerate(model.classes_.tolist())}
    try:
        return np.array([numbers[label] for label in targets.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"y holds {quoted(error.args[0])}, which is not among the model's classes") from None


def _answers(model: Any, coded: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return model.predict_proba(coded) if is_classifier(model) else model.predict(coded)[:, None]
