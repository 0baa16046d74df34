"""Other libraries' boosters in Python, for `export` to save."""

import warnings
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from glasswood.columns.frames import as_frame
from glasswood.columns.kinds import DEFAULT_MISSING
from glasswood.errors import InputError
from training.columns import inputs
from training.importing.foreign import ForeignForest
from training.importing.takeover import Labels, Takeover
from training.saving.trained import Trained, classes_of


def from_booster(model: Any, library: str, X: Any, y: Any) -> Trained:
    """`model` is an estimator of that package, or its bare `Booster`, whose classes are 0, 1, …"""
    if is_estimator := isinstance(model, BaseEstimator):
        check_is_fitted(model)
    if X is None:
        raise InputError(f"a {type(model).__name__} keeps no rows; pass its training rows to export as X")
    takeover = Takeover(foreign := _foreign(model, library, X))
    classes = classes_of(model) if is_estimator else tuple(range(takeover.n_classes))
    if len(classes) != takeover.n_classes:
        raise foreign.unsupported(f"the objective '{foreign.objective}' in a {type(model).__name__}")
    table = as_frame(inputs.checked_table(X, model))
    targets = None if y is None else inputs.known_targets(y, table.rows, classes, model)
    trained = takeover.trained(table, Labels(inputs.target_name(y), classes, targets), DEFAULT_MISSING)
    for warning in takeover.warnings:
        warnings.warn(warning, stacklevel=4)
    settings = model.get_params(deep=False) if is_estimator else trained.settings
    return replace(trained, estimator=type(model).__name__, settings=settings)


def _foreign(model: Any, library: str, X: Any) -> ForeignForest:
    if library == "lightgbm":
        from training.importing.from_lightgbm import LightGBMForest

        return LightGBMForest(getattr(model, "booster_", model).model_to_string())
    if library == "xgboost":
        from training.importing.from_xgboost import XGBoostForest

        return XGBoostForest.of_model(model, X)
    from training.importing.from_histogram import HistogramForest

    return HistogramForest(model)
