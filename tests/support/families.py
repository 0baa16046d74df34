"""One small saved model of each shape that the compiler knows."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

import training
from tests.support.models import QUICK_DTN, customers, penguins
from tests.support.students import as_student

_QUICK_TREE = {"depth": 3, "epochs": 60, "ramps": 2, "device": "cpu"}
_QUICK_FOREST = {"depth": 3, "penalty": 0.1, "mode": "free", "scaling": "standard"}
_BLEND = [
    {"model": "sdt", "weight": 0.2, "settings": _QUICK_TREE | {"depth": 2}},
    {"model": "dtn-s", "weight": 0.3, "settings": QUICK_DTN},
    {"model": "bagged-tao", "weight": 0.4, "settings": _QUICK_FOREST | {"n_estimators": 4, "depth": 5}},
    {"model": "cart", "weight": 0.1},
]


def _masses():
    frame, _ = penguins()
    frame = frame.dropna(subset="body_mass_g")
    return frame, frame.pop("body_mass_g")


_RECIPES = {
    "dtn-s": ("DTNClassifier", QUICK_DTN, penguins),
    "dtn-d": ("DTNClassifier", QUICK_DTN | {"edges": "dense", "members": 1}, customers),
    "sdt": ("SoftTreeClassifier", _QUICK_TREE | {"members": 1}, customers),
    "ndf": ("SoftTreeClassifier", _QUICK_TREE | {"members": 2, "hidden_units": 3}, penguins),
    "tao": ("TAOClassifier", _QUICK_FOREST | {"depth": 5, "criterion": "brier"}, customers),
    "bagged-linear": ("BaggedTAORegressor", _QUICK_FOREST | {"n_estimators": 4, "leaves": "linear"}, _masses),
    "adaboost": ("AdaBoostTAOClassifier", _QUICK_FOREST | {"n_estimators": 6, "depth": 2}, customers),
    "adaboost-median": ("AdaBoostTAORegressor", _QUICK_FOREST | {"n_estimators": 5}, _masses),
    "fao": (
        "FAOClassifier",
        _QUICK_FOREST | {"n_forests": 2, "n_estimators": 3, "leaf_penalty": 1},
        penguins,
    ),
    "blend": ("AutoClassifier", {"plan": _BLEND, "device": "cpu"}, penguins),
}
_STUDENTS = {"student": "tao", "student-regression": "bagged-linear"}
FAMILIES = [*_RECIPES, *_STUDENTS]


@dataclass(frozen=True)
class Saved:
    estimator: object
    frame: pd.DataFrame
    target: pd.Series
    folder: Path


@cache
def _fitted(name):
    if name in _STUDENTS:
        teacher, frame, target = _fitted(_STUDENTS[name])
        return as_student(teacher), frame, target
    estimator, settings, table = _RECIPES[name]
    frame, target = table()
    return getattr(training, estimator)(**settings | {"random_state": 0}).fit(frame, target), frame, target


def saved_family(name, folder):
    estimator, frame, target = _fitted(name)
    training.export(estimator, folder)
    return Saved(estimator, frame, target, folder)
