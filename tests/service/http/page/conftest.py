from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from tests.support.blends import saved_blend
from tests.support.families import saved_family
from tests.support.models import customer_dtn, penguins
from tests.support.server import Server, running_server
from training.trees.estimators import CARTClassifier


@dataclass
class Site:
    server: Server
    folder: Path
    key = "sésame"

    def model(self, name):
        return glasswood.load(self.folder / name, device="cpu")


def _awkward():
    """Names that would be markup, or that mean something to JavaScript; dates; and twelve classes."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "<img src=x onerror=alert(1)>": rng.uniform(0, 12, 600).round(2),
            "__proto__": rng.choice(["<b>bold</b>", "plain"], 600),
            "signup": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 600), "D"),
        }
    )
    return frame, pd.Series([f"<i>{int(value)}</i>" for value in frame.iloc[:, 0] % 12], name="</h2>")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    training.export(customer_dtn(), folder / "churn")
    saved_blend(folder / "blend", tmp_path_factory.mktemp("parts"))
    saved_family("tao", folder / "tree")
    saved_family("student-regression", folder / "student")
    saved_family("bagged-linear", folder / "mass")
    training.export(CARTClassifier(random_state=0).fit(*_awkward()), folder / "odd #1 & <b>")
    frame, species = penguins()
    codes = 2**53 + species.factorize()[0]  # JavaScript's numbers cannot tell the first two apart
    training.export(CARTClassifier(random_state=0).fit(frame, codes), folder / "codes")
    with running_server(folder, "--default-model", "churn", env={"GLASSWOOD_API_KEY": Site.key}) as server:
        yield Site(server, folder)
