from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from tests.support.blends import saved_blend
from tests.support.browser import chromium, watched_page
from tests.support.commands import run_glasswood
from tests.support.families import saved_family
from tests.support.models import customer_dtn, customers, penguins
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
    """Names that are long, would be markup or mean something to JavaScript; dates; and twelve classes."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "<img src=x onerror=alert(1)>" + "monthssincethemostrecentinquiry" * 2: rng.uniform(
                0, 12, 600
            ).round(2),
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
    saved_family("student", folder / "pupil")
    saved_family("bagged-linear", folder / "mass")
    table = tmp_path_factory.mktemp("table") / "customers.csv"
    customers()[0].dropna(subset="charge").to_csv(table, index=False)
    ran = run_glasswood("train", table, "--target", "charge", "--model", "cart", "--out", folder / "bounded")
    assert ran.status == 0, ran.err
    training.export(CARTClassifier(random_state=0).fit(*_awkward()), folder / "odd #1 & <b>")
    frame, species = penguins()
    codes = 2**53 + species.factorize()[0]  # JavaScript's numbers cannot tell the first two apart
    training.export(CARTClassifier(random_state=0).fit(frame, codes), folder / "codes")
    with running_server(folder, "--default-model", "churn", env={"GLASSWOOD_API_KEY": Site.key}) as server:
        yield Site(server, folder)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.server.url) as page:
        yield page


@pytest.fixture
def phone(browser, site):
    with watched_page(browser, site.server.url, 340, has_touch=True) as page:
        yield page


@pytest.fixture(params=["page", "phone"])
def any_page(request):
    """For what a screen's width could break. Other tests take one of the two."""
    return request.getfixturevalue(request.param)
