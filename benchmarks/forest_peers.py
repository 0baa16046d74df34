"""LightGBM and XGBoost, given what the TAO estimators get: a choice on validation rows, then a refit on all.

Each tries a small and a large tree at a learning rate of 0.1, with early stopping. A split counts as two
parameters and a leaf as one, as in an axis-aligned Glasswood forest.
"""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.model_selection import train_test_split

from benchmarks.tables import Split

Fitted = tuple[Callable[[pd.DataFrame], np.ndarray], int, dict[str, Any]]
"""The predictor, its number of parameters, and the settings chosen."""

_MOST_ROUNDS = 2000
_PATIENCE = 30
_MOST_CELLS_FOR_A_CHOICE = 10_000_000


def _chosen_and_refitted(
    split: Split, seed: int, sizes: list[dict[str, int]], fit: Callable[..., tuple[Any, int, float]]
) -> tuple[Any, Callable[[pd.DataFrame], np.ndarray], dict[str, Any]]:
    """`fit(settings, x, y, validation)` gives a model, its best round and its loss there."""
    x, y, classes = split.train.to_numpy(), split.train_target, None
    if not split.is_regression:
        classes, y = np.unique(y, return_inverse=True)
    x_fit, x_valid, y_fit, y_valid = train_test_split(
        x, y, test_size=0.15, random_state=seed, stratify=None if classes is None else y
    )
    shared = {"learning_rate": 0.1, "n_jobs": 1, "random_state": seed}
    trials = []
    for size in sizes if x.size < _MOST_CELLS_FOR_A_CHOICE else sizes[:1]:
        _, rounds, loss = fit(
            shared | size | {"n_estimators": _MOST_ROUNDS}, x_fit, y_fit, (x_valid, y_valid)
        )
        trials.append((loss, size | {"n_estimators": rounds}))
    settings = min(trials, key=lambda trial: trial[0])[1]
    model = fit(shared | settings, x, y, None)[0]

    def predict(rows: pd.DataFrame) -> np.ndarray:
        answers = model.predict(rows.to_numpy())
        return answers if classes is None else classes[answers]

    return model, predict, settings


def fit_lightgbm(split: Split, seed: int) -> Fitted:
    def fit(settings: dict[str, Any], x: np.ndarray, y: np.ndarray, valid: Any) -> tuple[Any, int, float]:
        model = (lightgbm.LGBMRegressor if split.is_regression else lightgbm.LGBMClassifier)(
            verbose=-1, **settings
        )
        if valid is None:
            return model.fit(x, y), 0, 0.0
        model.fit(
            x,
            y,
            eval_X=valid[0],
            eval_y=valid[1],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        )
        return model, model.best_iteration_, min(model.best_score_["valid_0"].values())

    model, predict, settings = _chosen_and_refitted(
        split, seed, [{"num_leaves": 31}, {"num_leaves": 255}], fit
    )
    trees = model.booster_.dump_model()["tree_info"]
    return predict, sum(3 * tree["num_leaves"] - 2 for tree in trees), settings


def fit_xgboost(split: Split, seed: int) -> Fitted:
    def fit(settings: dict[str, Any], x: np.ndarray, y: np.ndarray, valid: Any) -> tuple[Any, int, float]:
        kind = xgboost.XGBRegressor if split.is_regression else xgboost.XGBClassifier
        if valid is None:
            return kind(**settings).fit(x, y), 0, 0.0
        model = kind(early_stopping_rounds=_PATIENCE, **settings).fit(x, y, eval_set=[valid], verbose=False)
        return model, model.best_iteration + 1, model.best_score

    model, predict, settings = _chosen_and_refitted(split, seed, [{"max_depth": 6}, {"max_depth": 10}], fit)
    return predict, sum(3 * tree.count("leaf=") - 2 for tree in model.get_booster().get_dump()), settings
