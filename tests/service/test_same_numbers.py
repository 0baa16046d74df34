"""The same rows get the same numbers by every way in."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import glasswood
import training
from tests.support.bodies import GOOD_CELLS, as_json_rows, good_rows
from tests.support.models import QUICK_DTN, customers
from tests.support.server import running_server

pytest_plugins = ["tests.support.scoring"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    frame, target = customers()
    rng = np.random.default_rng(0)
    frame = frame.drop(columns="noise").assign(
        grade=pd.Categorical(np.where(target, "01", rng.choice(["01", "1", "2"], len(frame)))),
        since=pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 10**4, len(frame)), "h"),
    )
    folder = tmp_path_factory.mktemp("models") / "churn"
    training.export(training.DTNClassifier(**QUICK_DTN).fit(frame, target), folder)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with running_server(folder.parent) as running:
        yield running


@given(rows=good_rows, order=st.permutations(list(GOOD_CELLS)))
@settings(max_examples=20, suppress_health_check=list(HealthCheck))
def test_json_csv_parquet_and_frames_agree(rows, order, folder, server, run, tmp_path):
    frame = pd.DataFrame(rows, columns=order)
    frame.to_parquet(tmp_path / "rows.parquet")
    text = io.StringIO()
    csv.writer(text).writerows([order, *([row[name] for name in order] for row in rows)])
    (tmp_path / "rows.csv").write_bytes(text.getvalue().encode())

    wanted = glasswood.load(folder, device="cpu").predict(frame).probabilities[:, 1]
    as_csv = server.client.post("/predict", content=text.getvalue(), headers={"content-type": "text/csv"})
    found = [
        [each["probabilities"][1] for each in answer["predictions"]]
        for answer in (server.predict(as_json_rows(rows)), as_csv.json())
    ]
    for name in ("rows.csv", "rows.parquet"):
        scored = run("score", folder, tmp_path / name, "--out", "-", "--keep-empty-rows", "--device", "cpu")
        found.append([float(row["probability_true"]) for row in scored.rows])
    # The graph that also gives layers may add in another order, which moves float32's last digits.
    assert_allclose(found, [wanted] * 4, atol=1e-6)
