"""A small model of each family and format, for a release's record. A new one needs a recipe here."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import training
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
    "hist-gb": ("hist-gb", "left", {"n_estimators": 3, "depth": 3}),
    "blend": ("auto", "grade", {"plan": _BLEND}),
}

_NAMES = ("tenure", "income", "stamp", "region", "paperless", "since")
_CELLS = [
    (3, 21000.5, 1_700_000_100, "r0", True, "2024-02-29T18:30:00"),
    (60, 95000, 1_700_000_900, "r1", False, "2024-11-03T06:00:00"),
    (None, None, None, None, None, None),
    (35, "NA", 1_700_000_500, "r17", True, "2024-07-14T12:00:00"),  # a pooled category
    (500, 40000, 1_700_000_333, "moon", False, "2025-01-01T00:00:00"),  # two warnings
    (20, 15000, 1_700_000_700, "r2", None, "2024-05-05T09:15:00"),
    (45, 60000, 1_700_000_250, "r1", True, "2024-09-20T21:00:00"),
]
*ROWS, _FIRST, _SECOND = (dict(zip(_NAMES, cells, strict=True)) for cells in _CELLS)
REFERENCE = [_FIRST, _SECOND]


def _table(n_rows=400):
    """Every kind of column, with missing cells, and a target with each type of label."""
    rng = np.random.default_rng(0)
    regions = [f"r{number}" for number in rng.integers(0, 3, n_rows - 30)]
    frame = pd.DataFrame(
        {
            "tenure": rng.integers(0, 72, n_rows).astype(float),
            "income": rng.lognormal(10.5, 1, n_rows).round(),
            "stamp": 1_700_000_000 + rng.integers(0, 1000, n_rows),
            "region": rng.permutation(regions + [f"r{number}" for number in range(3, 18)] * 2),
            "paperless": rng.random(n_rows) < 0.6,
            "since": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 8760, n_rows), "h"),
        }
    )
    gaps = rng.random(n_rows) < 0.15
    drivers = [-frame.tenure, np.log(frame.income), frame.stamp, frame.paperless, frame.since.dt.month]
    drivers += [frame.region == "r0", frame.region.str[1:].astype(int) > 2, gaps]
    risk = sum((driver - driver.mean()) / driver.std() for driver in map(np.float64, drivers))
    frame.loc[gaps, "income"] = np.nan
    thirds = np.digitize(risk, [-1.2, 1.2])
    targets = {
        "left": risk > 0.5,
        "code": np.where(risk > 0, "01", "1"),
        "half": np.where(risk > 0, 7.0, 2.0),
        "grade": np.array(["low", "mittelmäßig", "high"])[thirds],
        "stars": np.array([-1, 7, 30])[thirds],
        "spend": 5.5 + risk,
    }
    return frame, pd.DataFrame(targets)


def _numbers(frame):
    return frame[["tenure", "income"]].replace("NA", np.nan).astype(float)


def save_specimens(models, scratch):
    """Writes the model folders. Gives, by name, the estimator and what turns rows into its input, or None."""
    frame, targets = _table()
    sources = {}
    for name, (model, target, settings) in _RECIPES.items():
        task = "regression" if target == "spend" else "classification"
        estimator = make_estimator(model, task, settings, device="cpu", random_state=0, verbose=False)
        training.export(estimator.fit(frame, targets[target]), models / name)
        sources[name] = estimator, lambda rows: pd.DataFrame(rows, dtype=object)

    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(_numbers(frame), targets.grade)
    training.export(forest, models / "scikit-learn", X=_numbers(frame), y=targets.grade)
    sources["scikit-learn"] = forest, lambda rows: _numbers(pd.DataFrame(rows))

    # Only the command stores held-out scores and a list of missing words. Version 1 stays current.
    frame.assign(left=targets.left).to_csv(table := scratch / "table.csv", index=False)
    flags = ["--target", "left", "--model", "cart", "--na", "NA", "--na", "500", "--numeric", "stamp"]
    for more in (["--set", "depth=3", "--threshold", "0.1"], ["--set", "depth=1", "--no-promote"]):
        ran = run_glasswood("train", table, "--out", models / "by-command", *flags, *more)
        assert ran.status == 0, ran.err
    return sources | {"by-command": None}
