"""`score` on a prediction log as it lies."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.support.models import customer_dtn, customers
from tests.support.server import running_server

pytest_plugins = ["tests.support.scoring"]

ROWS = customers()[0][:6]


def write(log, model, second, frame):
    folder = log / f"model={model}" / "day=2026-01-31"
    folder.mkdir(parents=True, exist_ok=True)
    frame.assign(request_id=f"r{second}", prediction=True).to_parquet(
        folder / f"12000{second}-v1-0123456789ab.parquet", index=False
    )


@pytest.fixture
def log(tmp_path):
    """Only the second file's requests kept `customer`."""
    write(tmp_path / "log", "churn", 0, ROWS[:2])
    write(tmp_path / "log", "churn", 1, ROWS[2:4].assign(customer=["a", "b"]))
    write(tmp_path / "log", "churn", 2, ROWS[4:])
    write(tmp_path / "log", "another", 3, pd.DataFrame({"size": [1.0]}))
    return tmp_path / "log"


@pytest.mark.parametrize("within", ["", "model=churn", "model=churn/*/*"])
@pytest.mark.parametrize("keep", ["customer", "*"])
def test_a_models_own_rows_are_scored_with_what_any_request_kept(run, churn, log, within, keep):
    out = log.parent / "out.parquet"
    finished = run("score", churn, log / within, "--out", out, "--keep", keep)
    assert finished.status == 0, finished.err
    assert ("several models" in finished.out) == (not within)
    scored = pd.read_parquet(out)
    assert scored.customer.fillna("").tolist() == ["", "", "a", "b", "", ""]
    assert_allclose(scored.probability_true, customer_dtn().predict_proba(ROWS)[:, 1], atol=1e-5)


def test_a_model_of_another_name_scores_the_whole_log(run, churn, tmp_path):
    write(tmp_path / "log", "champion", 0, ROWS)
    assert len(run("score", churn, tmp_path / "log", "--out", "-").rows) == 6


def test_an_input_that_a_file_lacks_is_not_taken_as_missing(run, churn, log):
    write(log, "churn", 4, ROWS.drop(columns="tenure"))
    finished = run("score", churn, log, "--out", "-", "--keep", "*")
    assert finished.status == 2 and "lacks the column 'tenure'" in finished.err


def test_what_a_server_logged_is_scored_as_it_was_answered(run, churn, tmp_path):
    log, rows = tmp_path / "log", ROWS.dropna().assign(customer="a")[:2].to_dict("records")
    write(log, "another", 0, pd.DataFrame({"size": [1.0]}))
    with running_server(churn, "--log-predictions", log) as server:
        answers = server.predict(rows, keep=["customer"])["predictions"]
    scored = run("score", churn, log, "--out", "-", "--keep", "customer").rows
    assert [row["customer"] for row in scored] == ["a", "a"]
    assert_allclose(
        [float(row["probability_true"]) for row in scored], [each["probabilities"][1] for each in answers]
    )
