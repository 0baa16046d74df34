"""Small models for tests, each trained once a process."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import training

ROOT = Path(__file__).parents[2]
PENGUINS_CSV = ROOT / "models" / "penguins.csv"
QUICK_DTN = {
    "width": 6,
    "depth": 3,
    "members": 2,
    "ramps": 3,
    "epochs": 60,
    "learning_rate": 0.03,
    "device": "cpu",
    "random_state": 0,
}


def penguins():
    """The columns and the species."""
    frame = pd.read_csv(PENGUINS_CSV)
    return frame, frame.pop("species")


def customers(n_rows=600, seed=0):
    """Every kind of column, with missing cells; `noise` has no bearing on the boolean target."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "tenure": rng.integers(0, 72, n_rows).astype(float),
            "charge": rng.normal(70, 20, n_rows).round(2),
            "contract": rng.choice(["monthly", "yearly", "<script>"], n_rows, p=[0.55, 0.3, 0.15]),
            "paperless": rng.random(n_rows) < 0.6,
            "noise": rng.normal(size=n_rows).round(3),
        }
    )
    risk = (
        2.5 * (frame.contract == "monthly")
        - frame.tenure / 15
        + (frame.charge - 70) / 20
        + frame.paperless
        - 0.8
    )
    frame.loc[rng.random(n_rows) < 0.05, "charge"] = np.nan
    return frame, pd.Series(risk + rng.logistic(size=n_rows) / 2 > 0, name="churn")


@cache
def penguin_dtn():
    return training.DTNClassifier(**QUICK_DTN).fit(*penguins())


@cache
def customer_dtn():
    return training.DTNClassifier(**QUICK_DTN).fit(*customers())
