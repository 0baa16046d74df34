import numpy as np
import pandas as pd
import pytest

import training
from glasswood.store.versions import set_current


def _cars(n_rows=400):
    """Its columns have the names of the log's own."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "model": rng.choice(["golf", "polo", "7"], n_rows),
            "Time": rng.normal(size=n_rows).round(3),
            "day": rng.integers(1, 29, n_rows),
            "sold": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D")).astype(
                str
            ),
            "extra": rng.normal(size=n_rows).round(3),
        }
    )
    return frame, 10 * (frame.model == "golf") + 3 * frame.Time + frame.extra + rng.normal(size=n_rows)


@pytest.fixture(scope="session")
def cars():
    return _cars()[0]


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Two models, each with a first version that is current and a second that also reads `extra`."""
    folder, (frame, price) = tmp_path_factory.mktemp("fleet"), _cars()
    for name, estimator, target in (
        ("price", training.TAORegressor, price),
        ("dear", training.TAOClassifier, np.where(price > 3, "yes", "no")),
    ):
        for columns, depth in ((frame.columns[:-1], 2), (frame.columns, 4)):
            training.export(estimator(depth=depth, random_state=0).fit(frame[columns], target), folder / name)
        set_current(folder / name, 1)
    return folder
