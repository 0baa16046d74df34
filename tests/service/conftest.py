import numpy as np
import pandas as pd
import pytest

import training
from tests.support.families import saved_family
from tests.support.models import customer_dtn, penguin_dtn
from tests.support.server import running_server


def _odd_forest(labels):
    """Awkward names, codes that look like numbers, and a date."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            '100% "sure"': rng.normal(size=300),
            "code": rng.choice(["01", "1", "3", "None"], 300),
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, 300), "D"),
        }
    )
    target = np.array(labels)[(frame.code == "01") + (frame.code == "3") * 2]
    return training.TAOClassifier(depth=3, random_state=0).fit(frame, target)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Networks of two and three classes, a forest, a regression, a blend, a student, odd trees. Read only."""
    folder = tmp_path_factory.mktemp("models")
    training.export(penguin_dtn(), folder / "penguins")
    training.export(customer_dtn(), folder / "churn")
    saved_family("fao", folder / "forest")
    saved_family("bagged-linear", folder / "mass")
    saved_family("blend", folder / "mixed")
    saved_family("student-regression", folder / "student")
    training.export(_odd_forest(["01", "1", 'é"%b']), folder / "texts")
    training.export(_odd_forest([7, 8, 2**40]), folder / "numbers")
    (folder / "README.md").write_text("Not a model.")
    return folder


@pytest.fixture(scope="session")
def server(models):
    with running_server(models, "--default-model", "penguins") as running:
        yield running
        assert not running.events("crash")
