import json

import numpy as np
import pytest
from scipy import stats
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


def test_groups_of_a_column_that_is_no_feature(run, churn, tmp_path):
    region = np.array(["north", "north", "=south", "north", None, "=south"] * 50)
    labels = LABELS.astype(object).mask(np.arange(300) % 7 == 0)
    FRAME.assign(churn=labels, Region=region).to_csv(tmp_path / "test.csv", index=False)
    arguments = "evaluate", churn, tmp_path / "test.csv", "--by", "region", "--threshold", 0.3
    groups = json.loads(run(*arguments, "--json").out)["groups"]
    assert [group["group"] for group in groups] == ["north", "=south", None]

    chance = customer_dtn().predict_proba(FRAME)[:, 1]
    for group in groups:
        own = (region == group["group"]) & labels.notna()
        flagged = chance[own] >= 0.3
        wanted = {
            "auc": metrics.roc_auc_score(LABELS[own], chance[own]),
            "mean_predicted": chance[own].mean(),
            "mean_observed": LABELS[own].mean(),
            "flagged": flagged.mean(),
            "recall": metrics.recall_score(LABELS[own], flagged),
            "false_positive_rate": flagged[~LABELS[own]].mean(),
        }
        assert group["rows"] == own.sum()
        assert {name: group["metrics"][name] for name in wanted} == pytest.approx(wanted, abs=1e-4)
        wilson = stats.binomtest(flagged.sum(), own.sum()).proportion_ci(method="wilson")
        assert group["intervals"]["flagged"] == pytest.approx(list(wilson))
        assert group["ratios"]["flagged"] == pytest.approx(flagged.mean() / groups[0]["metrics"]["flagged"])
    low, high = groups[1]["ratio_intervals"]["flagged"]
    assert low < groups[1]["ratios"]["flagged"] < high
    assert "(missing)" in run(*arguments).out
    assert "did you mean 'Region'" in run("evaluate", churn, tmp_path / "test.csv", "--by", "regoin").err


def test_many_numbers_are_banded_and_many_names_pooled(run, churn, tmp_path):
    FRAME.assign(churn=LABELS, name=[f"n{row % 100}" for row in range(300)]).to_parquet(tmp_path / "test")
    found = run("evaluate", churn, tmp_path / "test", "--by", "tenure", "--by", "name", "--json").out
    bands, names = (
        [g for g in json.loads(found)["groups"] if g["column"] == by] for by in ("tenure", "name")
    )
    assert [band["rows"] for band in bands] == pytest.approx([60] * 5, abs=8)
    for band in bands:
        assert band["rows"] == FRAME.tenure.between(*map(int, band["group"].split(" to "))).sum()
    assert (len(names), names[-1]["group"], names[-1]["rows"]) == (50, "(51 smaller groups)", 153)
    assert names[0]["intervals"]["log_loss"] is None


def test_missing_cells_are_the_reference_only_if_there_is_no_other_group(run, churn, tmp_path):
    sparse = FRAME.assign(churn=LABELS, sex=[None, None, None, "f", "f", "m"] * 50, blank=None)
    sparse.to_csv(tmp_path / "test.csv", index=False)
    found = run("evaluate", churn, tmp_path / "test.csv", "--by", "sex", "--by", "blank", "--json").out
    assert [group["group"] for group in json.loads(found)["groups"] if group["is_largest"]] == ["f", None]
