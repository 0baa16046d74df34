"""The loop of docs/production.md, with the commands and a real server."""

import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import metrics

from tests.support.commands import QUICK_DTN_FLAGS, run_glasswood
from tests.support.models import customers
from tests.support.server import eventually, json_rows, running_server


def month(folder, name, n_rows, seed):
    """Its customers, saved with their labels."""
    frame, churn = customers(n_rows, seed)
    frame["contract"], labels = frame.contract.astype("category"), np.where(churn, "Yes", "No")
    frame.assign(churn=labels).to_csv(folder / name, index=False)
    return frame, labels


def glasswood(*arguments):
    ran = run_glasswood(*arguments)
    assert ran.status == 0, ran.err
    return json.loads(ran.out) if "--json" in arguments else ran.out


def answered(server, frame):
    """The version, and each row's probability of Yes."""
    found = server.predict(json_rows(frame), keep=["id"])
    return found["version"], [each["probabilities"][1] for each in found["predictions"]]


def test_import_serve_log_shadow_evaluate_compare_promote_and_roll_back(tmp_path):
    models, log = tmp_path / "models", tmp_path / "log"
    model, past = models / "churn", tmp_path / "past.csv"
    old = LGBMClassifier(n_estimators=3, num_leaves=3, verbose=-1).fit(*month(tmp_path, past.name, 1000, 0))
    old.booster_.save_model(tmp_path / "old.txt")
    live, labels = month(tmp_path, "later.csv", 500, 1)
    wanted = old.predict_proba(live)[:, 1]
    live["id"] = np.arange(500) + 7000

    glasswood("import", tmp_path / "old.txt", "--data", past, "--target", "churn", "--out", model)
    with running_server(models, "--log-predictions", log) as server:
        assert answered(server, live[:100]) == (1, pytest.approx(wanted[:100], abs=1e-5))

    glasswood("train", past, "--target", "churn", "--out", model, "--no-promote", *QUICK_DTN_FLAGS)
    with running_server(
        models, "--log-predictions", log, "--log-flush-seconds", 1, "--shadow", "churn=2"
    ) as server:
        for start in range(100, 500, 100):
            rows = slice(start, start + 100)
            assert answered(server, live[rows]) == (1, pytest.approx(wanted[rows], abs=1e-5))
            eventually(lambda count=start: server.metric("shadow_rows_total") == count)

        live[["id"]].assign(churn=labels)[:450][::-1].to_csv(tmp_path / "labels.csv", index=False)
        joining = "evaluate", model, log, "--labels", tmp_path / "labels.csv", "--on", "id", "--json"
        eventually(lambda: [each["rows"] for each in glasswood(*joining)["versions"]] == [450, 350])
        scored = glasswood(*joining)
        assert scored["rows_without_label"] == 50
        loss = scored["versions"][0]["metrics"]["log_loss"]
        assert loss == pytest.approx(metrics.log_loss(labels[:450], wanted[:450]), abs=1e-5)
        (in_shadow,) = scored["comparisons"]
        assert (in_shadow["version"], in_shadow["rows"], in_shadow["verdict"]) == (2, 350, "better")

        live[100:450].assign(churn=labels[100:450]).to_csv(tmp_path / "same.csv", index=False)
        compared = glasswood("compare", model / "2", model / "1", tmp_path / "same.csv", "--json")
        assert compared["verdict"] == "better"
        assert compared["disagreement"] == pytest.approx(in_shadow["disagreement"])
        difference = in_shadow["metrics"]["log_loss"]["difference"]
        assert compared["metrics"]["log_loss"]["difference"] == pytest.approx(difference, abs=1e-5)

        glasswood("promote", model, 2)
        eventually(lambda: answered(server, live[:1])[0] == 2)
        assert answered(server, live[:100])[1] != pytest.approx(wanted[:100], abs=0.01)
        glasswood("promote", model, 1)
        eventually(lambda: answered(server, live[:1])[0] == 1)
        assert answered(server, live[:100])[1] == pytest.approx(wanted[:100], abs=1e-5)

    assert (2, False) in {(each["version"], each["shadow"]) for each in glasswood(*joining)["versions"]}
