"""A table for other libraries' boosters, with every kind of column that they take."""

import numpy as np
import pandas as pd

TOWNS = ["Ashby", "Bexley", "NA", "Derry", "Épinal", "Frome", "<b>"]


def policies(n_rows=1500, seed=0):
    """The columns, and a risk that depends on each."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "car age": rng.integers(0, 20, n_rows),
            "town": pd.Categorical(rng.choice(TOWNS, n_rows), TOWNS),
            "ratio": rng.normal(size=n_rows).round(2),
            "leased": rng.random(n_rows) < 0.4,
            "band": pd.Categorical(rng.choice([10, 20, 30], n_rows)),
            "excess": np.where(rng.random(n_rows) < 0.3, np.nan, rng.integers(-3, 4, n_rows)),
        }
    )
    frame.loc[rng.random(n_rows) < 0.1, "town"] = None
    risk = (
        frame["car age"] / 8
        + 1.5 * frame.town.isin(TOWNS[1::2])
        + frame.town.isna()
        + frame.ratio
        - frame.leased
        + (frame.band == 20)
        + frame.excess.fillna(-6) / 4
    )
    return frame, (risk - risk.mean() + rng.normal(0, 0.3, n_rows)).to_numpy()


def targets_of(risk, task):
    return {
        "binary": (risk > 0.4).astype(int),
        "multi": np.digitize(risk, [-1, 0.7]),
        "value": 100 * risk,
        "count": np.exp(risk / 2),
    }[task]


def with_gaps(frame):
    """Missing cells in columns that had none, too."""
    gaps = np.random.default_rng(2).random(frame.shape) < 0.15
    return frame.mask(gaps & (frame.dtypes != "bool").to_numpy())


def own_answers(estimator, frame):
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(frame)
    return estimator.predict(frame)[:, None]
