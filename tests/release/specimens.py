"""A small model of each family and format, for a release's record. A new one needs a recipe here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBRegressor

import training
from tests.release.tables import customers, orders
from tests.support.commands import run_glasswood
from training.families import make_estimator

_NETWORK = {"width": 4, "depth": 2, "members": 1, "ramps": 0, "epochs": 60, "learning_rate": 0.03}
_SOFT_TREE = {"depth": 2, "ramps": 0, "epochs": 60}
_TREE = {"depth": 3, "penalty": 2, "mode": "free", "scaling": "standard"}
_FOREST = _TREE | {"depth": 2, "n_estimators": 3}
_BOOSTED = _FOREST | {"n_estimators": 2, "penalty": 1, "leaf_penalty": 1, "learning_rate": 0.5}
_BLEND = [
    {"model": "dtn-s", "weight": 0.4, "settings": _NETWORK},
    {"model": "sdt", "weight": 0.1, "settings": _SOFT_TREE | {"depth": 1}},
    {"model": "gb-tao", "weight": 0.3, "settings": _BOOSTED},
    {"model": "cart", "weight": 0.2, "settings": {"depth": 3, "min_samples_leaf": 5}},
]
_HISTOGRAM = {"n_estimators": 3, "depth": 3}
_TEACHER = {"model": "hist-gb", "settings": _HISTOGRAM | {"n_estimators": 6, "learning_rate": 0.4}}
_STUDENT = {"model": "student", "settings": {"depth": 2, "width": 4, "columns": 3, "steps": 300}}
_LADDER = {"model": "dtn-s", "settings": _NETWORK}
_DIRECTIONS = {"monotonic_cst": {"tenure": -1, "income": 1}}

_CUSTOMERS, _ORDERS = customers(), orders()
_REGRESSIONS = {"spend", "calls", "cost"}

# Folder: (--model, target, settings).
_RECIPES = {
    "dtn-s": ("dtn-s", "grade", _NETWORK | {"members": 2, "ramps": 2}),
    "dtn-d": ("dtn-d", "left", _NETWORK),
    "dtn-pruned": ("dtn-s", "code", _NETWORK | {"edges": "pruned", "calibrate": False}),
    "sdt": ("sdt", "stars", _SOFT_TREE),
    "sdt-hidden-units": ("sdt", "left", _SOFT_TREE | {"hidden_units": 2}),
    "cart": ("cart", "half", {"depth": 4, "min_samples_leaf": 30}),
    "tao": ("tao", "grade", _TREE | {"scaling": "log", "criterion": "brier"}),
    "tao-linear-leaves": ("tao", "spend", _TREE | {"depth": 2, "leaves": "linear"}),
    "bagged-tao": ("bagged-tao", "stars", _FOREST | {"criterion": "brier"}),
    "adaboost-vote": ("adaboost-tao", "left", _FOREST),
    "adaboost-median": ("adaboost-tao", "spend", _FOREST),
    "gb-tao-per-class": ("gb-tao", "grade", _BOOSTED | {"tree_per_class": True}),
    "gb-tao-regression": ("gb-tao", "spend", _BOOSTED),
    "fao": ("fao", "code", _BOOSTED | {"n_forests": 2}),
    "hist-gb": ("hist-gb", "left", _HISTOGRAM),
    "blend": ("auto", "grade", {"plan": _BLEND}),
    "student": ("auto", "grade", {"plan": [_TEACHER, _STUDENT]}),
    "student-gamma": ("auto", "cost", {"plan": [_TEACHER, _STUDENT], "loss": "gamma"}),
    "monotone": ("auto", "left", {"plan": [_TEACHER, _LADDER]} | _DIRECTIONS),
    "log-link": ("hist-gb", "calls", _HISTOGRAM | {"loss": "poisson"}),
    "text": ("hist-gb", "mood", _HISTOGRAM),
    "encoded-categories": ("auto", "returned", {"plan": [_TEACHER | {"crossings": True}]}),
}
# By target, where it is not the customers'. The server's contributions are exact only for a few columns.
_TABLES = {
    "mood": _ORDERS.only("review", "box"),
    "returned": _ORDERS.only("shop", "courier", "box"),
    "calls": _ORDERS.only("years", "courier", "price"),
    "cost": _ORDERS.only("price", "slot", "placed", "arrived"),
}


@dataclass(frozen=True)
class Specimen:
    rows: list[dict]
    estimator: Any = None
    """What the saved model must agree with. A command leaves none."""
    as_input: Callable = lambda rows: pd.DataFrame(rows, dtype=object)


def save_specimens(models, scratch):
    """Writes the model folders, and gives each one's Specimen by name."""
    return _fitted(models) | _imported(models) | _by_command(models, scratch)


def _fitted(models):
    specimens = {}
    for name, (model, target, settings) in _RECIPES.items():
        table = _TABLES.get(target, _CUSTOMERS)
        task = "regression" if target in _REGRESSIONS else "classification"
        estimator = make_estimator(model, task, settings, device="cpu", random_state=0, verbose=False)
        exposure = {"exposure": "years"} if target == "calls" else {}
        training.export(estimator.fit(table.frame, table.targets[target], **exposure), models / name)
        specimens[name] = Specimen(table.rows, estimator)
    return specimens


def _numbers(rows):
    return pd.DataFrame(rows)[["tenure", "income"]].replace("NA", np.nan).astype(float)


def _numbers_and_region(rows):
    regions, known = pd.DataFrame(rows).region, sorted(set(_CUSTOMERS.frame.region))
    return _numbers(rows).assign(region=pd.Categorical(regions.where(regions.isin(known)), known))


def _imported(models):
    small = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
    lightgbm = LGBMClassifier(**small, min_data_per_group=10, verbose=-1)
    xgboost = XGBRegressor(**small, objective="reg:tweedie", enable_categorical=True)
    specimens = {}
    for name, estimator, as_input, target in [
        ("scikit-learn", RandomForestClassifier(**small), _numbers, "grade"),
        ("imported-lightgbm", lightgbm, _numbers_and_region, "left"),
        ("imported-xgboost", xgboost, _numbers_and_region, "visits"),
    ]:
        X, y = as_input(_CUSTOMERS.frame), _CUSTOMERS.targets[target]
        training.export(estimator.fit(X, y), models / name, X=X, y=y)
        specimens[name] = Specimen(_CUSTOMERS.rows, estimator, as_input)
    return specimens


def _by_command(models, scratch):
    """Only the command stores held-out scores, fingerprints and a list of missing words."""

    def train(name, target, *flags):
        table = scratch / "table.csv"
        _CUSTOMERS.frame.join(_CUSTOMERS.targets[target]).to_csv(table, index=False)
        usual = ["--model", "cart", "--na", "NA", "--na", "500", "--numeric", "stamp"]
        ran = run_glasswood("train", table, "--target", target, "--out", models / name, *usual, *flags)
        assert ran.status == 0, ran.err

    train("by-command", "left", "--set", "depth=3", "--threshold", "0.1")
    train("by-command", "left", "--set", "depth=1", "--no-promote")
    train("intervals", "spend", "--set", "depth=3")
    return dict.fromkeys(["by-command", "intervals"], Specimen(_CUSTOMERS.rows))
