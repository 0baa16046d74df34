import json

import numpy as np
import pytest
from sklearn import metrics

from tests.support.families import saved_family
from tests.support.models import customer_dtn, customers

pytest_plugins = ["tests.support.scoring"]

FRAME, LABELS = customers(300, seed=1)


@pytest.fixture
def data(tmp_path):
    FRAME.assign(churn=LABELS, w=np.arange(300) % 3).to_csv(tmp_path / "test.csv", index=False, sep=";")
    return tmp_path / "test.csv"


def test_scores_agree_with_scikit_learn(run, churn, data):
    report = json.loads(run("evaluate", churn, data, "--json", "--weight", "w", "--threshold", 0.3).out)
    chance, weighted = customer_dtn().predict_proba(FRAME)[:, 1], {"sample_weight": np.arange(300) % 3}
    wanted = {
        "auc": metrics.roc_auc_score(LABELS, chance, **weighted),
        "pr_auc": metrics.average_precision_score(LABELS, chance, **weighted),
        "log_loss": metrics.log_loss(LABELS, chance, **weighted),
        "accuracy": metrics.accuracy_score(LABELS, chance >= 0.3, **weighted),
    }
    assert {name: report["metrics"][name] for name in wanted} == pytest.approx(wanted, abs=1e-4)
    assert (report["rows"], report["version"], report["positive"], report["threshold"]) == (300, 1, True, 0.3)
    at_half = next(line for line in report["thresholds"] if line["threshold"] == 0.5)
    assert at_half["recall"] == pytest.approx(metrics.recall_score(LABELS, chance >= 0.5, **weighted))
    precision = metrics.precision_score(LABELS, chance >= 0.3, average=None, **weighted)
    assert [line["precision"] for line in report["by_class"]] == pytest.approx(precision)


def test_the_printed_report(run, churn, data):
    printed = run("evaluate", churn, data).out
    assert all(words in printed for words in ("version 1", "semicolons", "PR-AUC", "threshold", "recall"))


def test_a_regression(run, tmp_path):
    model = saved_family("bagged-linear", tmp_path / "model")
    model.frame.assign(grams=model.target).to_parquet(tmp_path / "test.parquet")
    report = json.loads(
        run("evaluate", model.folder, tmp_path / "test.parquet", "--json", "--target", "grams").out
    )
    assert report["metrics"]["r2"] == pytest.approx(
        model.estimator.score(model.frame, model.target), abs=1e-4
    )


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({}, "there is no column 'churn'"),
        ({"churn": "perhaps"}, "got 'perhaps'"),
        ({"churn": None}, "no rows with a value of 'churn'"),
        ({"churn": LABELS, "charge": "free"}, "expected a number, got 'free'"),
    ],
)
def test_bad_input_gets_a_sentence(change, complaint, run, churn, tmp_path):
    FRAME.assign(**change).to_csv(tmp_path / "bad.csv", index=False)
    finished = run("evaluate", churn, tmp_path / "bad.csv")
    assert (finished.status, finished.out) == (2, "")
    assert complaint in finished.err
