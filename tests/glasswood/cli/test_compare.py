import json
import re

import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import training
from tests.support.commands import run_glasswood
from tests.support.models import customer_dtn, customers

pytest_plugins = ["tests.support.scoring"]

FRAME, LABELS = customers(400, seed=1)


def test_two_models_that_read_different_columns(run, churn, tmp_path):
    first, labels = customers()
    stump = DecisionTreeClassifier(max_depth=1).fit(first[["noise"]], labels)
    training.export(stump, tmp_path / "stump", X=first[["noise"]], y=labels)
    FRAME.assign(churn=LABELS).to_csv(tmp_path / "test.csv", index=False)

    report = json.loads(run("compare", churn, tmp_path / "stump", tmp_path / "test.csv", "--json").out)
    own = metrics.roc_auc_score(LABELS, customer_dtn().predict_proba(FRAME)[:, 1])
    other = metrics.roc_auc_score(LABELS, stump.predict_proba(FRAME[["noise"]])[:, 1])
    auc = report["metrics"]["auc"]
    assert (auc["model"], auc["other"], auc["difference"]) == pytest.approx(
        (own, other, own - other), abs=1e-4
    )
    assert 0 < auc["interval"][0] < auc["difference"] < auc["interval"][1]
    differ = customer_dtn().predict(FRAME) != stump.predict(FRAME[["noise"]])
    assert report["disagreement"] == pytest.approx(differ.mean())

    printed = run("compare", tmp_path / "stump", churn / "1", tmp_path / "test.csv").out
    assert "By log loss, stump/1 is clearly worse than churn/1." in printed


def test_rows_that_a_model_learned_from_get_a_warning(tmp_path):
    frame, labels = customers(900)
    words = [
        f"customer {n} said that the service was {'poor' if y else 'fine'}" for n, y in enumerate(labels)
    ]
    table = frame.assign(note=words, churn=labels)
    files = {"first": table[:300], "second": table[300:600], "mixed": table[150:450], "later": table[600:]}
    for name, rows in files.items():
        rows.to_csv(tmp_path / name, index=False)
    for name in ("first", "second"):
        flags = "--target", "churn", "--text", "note", "--model", "cart", "--out", tmp_path / "m"
        assert run_glasswood("train", tmp_path / name, *flags).status == 0

    def compared(name, *flags):
        return run_glasswood("compare", tmp_path / "m/2", tmp_path / "m/1", tmp_path / name, *flags)

    assert re.findall(r"Warning: (.*?),", compared("first").out) == ["m/1 learned from this very file"]
    shares = re.findall(r"about (\d+) % of these rows", compared("mixed", "--json").err)
    assert list(map(int, shares)) == pytest.approx([50, 50], abs=6)
    later = compared("later", "--json")
    alone = json.loads(run_glasswood("evaluate", tmp_path / "m", tmp_path / "later", "--json").out)
    assert "Warning" not in later.err
    assert json.loads(later.out)["metrics"]["log_loss"]["model"] == pytest.approx(
        alone["metrics"]["log_loss"]
    )
