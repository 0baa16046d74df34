import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import glasswood
from tests.support.commands import QUICK_DTN_FLAGS, run_glasswood
from tests.support.models import PENGUINS_CSV, customers
from training.base.fitting import CodedEstimator
from training.cli.train import train as train_command


@pytest.fixture
def churn_csv(tmp_path):
    frame, churn = customers()
    frame.assign(
        churn=np.where(churn, "yes", "no"), customer_id=[f"C-{n:04}" for n in range(len(frame))]
    ).to_csv(tmp_path / "churn.csv", index=False)
    return tmp_path / "churn.csv"


def train(data, out, *flags, target="churn"):
    quick = *QUICK_DTN_FLAGS, "--set=depth=2"
    return run_glasswood("train", data, "--target", target, "--out", out, *quick, *flags)


def facts(model):
    return json.loads(run_glasswood("inspect", model, "--json").out)


def test_help_lists_every_flag_once_and_the_required_ones_first():
    listed = re.findall(r"(?m)^  (--[\w-]+)", run_glasswood("train", "--help").out)
    assert listed[:2] == ["--target", "--out"]
    assert sorted(listed) == sorted(each.opts[0] for each in train_command.params if each.name != "data")


def test_it_drops_the_id_reports_scores_and_learns_from_all_rows(churn_csv, tmp_path):
    ran = train(churn_csv, tmp_path / "m")
    assert ran.status == 0 and "AUC" in ran.out
    assert any("customer_id" in line and "dropped" in line for line in ran.out.splitlines())
    found = facts(tmp_path / "m")
    assert "customer_id" not in [column["name"] for column in found["columns"]]
    assert (found["rows"], found["target"], found["positive"], found["threshold"]) == (
        600,
        "churn",
        "yes",
        0.5,
    )
    assert 115 < found["scores"]["rows"] < 125 and found["scores"]["metrics"]["auc"] > 0.85


def test_held_out_scores_do_not_flatter_a_model_that_memorises(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("c").assign(churn=rng.integers(0, 2, 400))
    frame.to_csv(tmp_path / "noise.csv", index=False)
    memorise = ["--set=early_stopping=false", "--set=calibrate=false", "--set=epochs=150", "--set=noise=0"]
    train(tmp_path / "noise.csv", tmp_path / "m", *memorise)
    assert (glasswood.load(tmp_path / "m").predict(frame).labels == frame.churn).mean() > 0.95
    assert facts(tmp_path / "m")["scores"]["metrics"]["accuracy"] < 0.68


def test_scores_on_a_validation_file_are_those_of_evaluate(churn_csv, tmp_path):
    frame, churn = customers(200, seed=1)
    frame.assign(churn=np.where(churn, "yes", "no")).to_csv(tmp_path / "later.csv", index=False)
    train(churn_csv, tmp_path / "m", "--valid", tmp_path / "later.csv")
    right = (glasswood.load(tmp_path / "m").predict(frame).labels == "yes") == churn
    scores = facts(tmp_path / "m")["scores"]
    assert scores["rows"] == 200 and scores["metrics"]["accuracy"] == pytest.approx(right.mean())


def test_the_positive_class_and_threshold_are_stored_and_used(churn_csv, tmp_path):
    train(churn_csv, tmp_path / "m", "--positive", "no", "--threshold", "0.9")
    result = glasswood.load(tmp_path / "m").predict(customers()[0])
    np.testing.assert_array_equal(result.labels == "no", result.probabilities[:, 0] >= 0.9)
    train(churn_csv, tmp_path / "m", "--threshold", "auto", "--metric", "F1")
    assert 0 < facts(tmp_path / "m")["threshold"] < 1 and facts(tmp_path / "m")["threshold"] != 0.5


def test_versions_promotion_and_roll_back(churn_csv, tmp_path):
    train(churn_csv, tmp_path / "m")
    assert "not current" in train(churn_csv, tmp_path / "m", "--no-promote").out
    assert (facts(tmp_path / "m")["current"], facts(tmp_path / "m")["versions"]) == (1, [1, 2])
    assert (tmp_path / "m/1/network.npz").read_bytes() == (tmp_path / "m/2/network.npz").read_bytes()
    assert run_glasswood("promote", tmp_path / "m", 2).status == 0
    assert "2 (current)" in run_glasswood("inspect", tmp_path / "m").out
    (tmp_path / "m/1/nodes.npz").write_bytes(b"")
    for version, cause in [(1, "nodes.npz"), (7, "no version 7")]:
        refused = run_glasswood("promote", tmp_path / "m", version)
        assert refused.status == 2 and cause in refused.err
    assert glasswood.load(tmp_path / "m").version == 2


def test_inspect_tells_nodes_and_shows_control_characters_as_text(churn_csv, tmp_path):
    churn_csv.write_text(churn_csv.read_text().replace("monthly", "\x1b[31m[bold]monthly"))
    outputs = [train(churn_csv, tmp_path / "m").out, run_glasswood("inspect", tmp_path / "m").out]
    outputs.append(run_glasswood("inspect", tmp_path / "m", "--layer", 2).out)
    assert "Layer 2, node 5:" in outputs[2] and "\\x1b[31m[bold]monthly" in outputs[1]
    assert not any("\x1b" in output for output in outputs)


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        ("absent.csv", [], "absent.csv"),
        ("empty.csv", [], "empty"),
        ("one.csv", [], "'Adelie'"),
        ("penguins.csv", ["--target", "specis"], "'species'"),
        ("penguins.csv", ["--set", "widht=3"], "did you mean 'width'"),
        ("penguins.csv", ["--set", "depth=deep"], "depth must be a whole number"),
        ("penguins.csv", ["--set", "depth"], "KEY=VALUE"),
        ("penguins.csv", ["--set", "random_state=-1"], "random_state must be"),
        ("penguins.csv", ["--group", "island", "--time", "body_mass_g"], "cannot be combined"),
        ("penguins.csv", ["--threshold", "0.3"], "exactly two classes"),
        ("penguins.csv", ["--metric", "auc"], "does not apply to 3 classes"),
        ("penguins.csv", ["--target", "sex", "--positive", "man"], "no class 'man'"),
        ("penguins.csv", ["--target", "bill_length_mm", "--model", "sdt"], "only classifies"),
        ("penguins.csv", ["--out", "empty.csv/m"], "is a file"),
    ],
)
def test_bad_input_gets_one_sentence_and_writes_nothing(data, flags, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PENGUINS_CSV, tmp_path)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "one.csv").write_text("".join(PENGUINS_CSV.read_text().splitlines(keepends=True)[:50]))
    ran = train(data, "m", *flags, target="species")
    assert ran.status == 2 and cause in ran.err and ran.err.count("\n") == 1
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--group", "site"], "the same in every row"), (["--time", "day"], "only one class")],
)
def test_it_says_why_there_are_no_scores(flags, cause, tmp_path):
    day = np.arange(60)
    pd.DataFrame({"x": day % 7, "site": "a", "day": day, "churn": day > 52}).to_csv(
        tmp_path / "t.csv", index=False
    )
    ran = train(tmp_path / "t.csv", tmp_path / "m", *flags)
    assert ran.status == 0 and cause in ran.out


def test_a_reader_that_leaves_early_costs_neither_the_model_nor_the_status(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (
        ["train", PENGUINS_CSV, "--target", "species", "--model", "cart", "--out", tmp_path],
        ["score", tmp_path, PENGUINS_CSV, "--out", "-"],
    ):
        assert subprocess.run([sys.executable, "-m", "glasswood", *arguments], stdout=writer).returncode == 0
    os.close(writer)
    assert glasswood.load(tmp_path).version == 1


def test_the_default_model_is_auto_and_takes_a_regression(tmp_path):
    flags = ["--target", "bill_length_mm", "--out", tmp_path / "m"]
    assert "--model" in run_glasswood("train", PENGUINS_CSV, *flags, "--set", "preset=paper").err
    ran = run_glasswood("train", PENGUINS_CSV, *flags, "--time-limit", "10")
    assert "Trained auto" in ran.out
    assert ran.status == 0 and facts(tmp_path / "m")["scores"]["metrics"]["r2"] > 0.5


def test_a_new_version_keeps_the_positive_class(tmp_path):
    for name, share in (("first", 0.3), ("second", 0.7)):
        size = np.linspace(0, 1, 100)
        pd.DataFrame({"size": size, "label": np.where(size < share, "leave", "stay")}).to_csv(
            tmp_path / name, index=False
        )
        run_glasswood(
            "train", tmp_path / name, "--target", "label", "--model", "cart", "--out", tmp_path / "m"
        )
    model = glasswood.load(tmp_path / "m")
    assert (model.version, model.positive) == (2, "leave")


def test_a_refit_that_loses_the_reported_recall_is_not_saved(tmp_path, monkeypatch):
    size = np.random.default_rng(0).random(1000)
    pd.DataFrame({"size": size, "label": size > 0.6}).to_csv(table := tmp_path / "t.csv", index=False)
    real = CodedEstimator.refit
    monkeypatch.setattr(
        CodedEstimator,
        "refit",
        lambda self, rows: real(self, replace(rows, targets=1 * (rows.coded[:, 0] > 0.8))),
    )
    ran = run_glasswood("train", table, "--target", "label", "--model", "cart", "--out", tmp_path / "m")
    assert "did not keep these scores" in ran.out
    assert glasswood.load(tmp_path / "m").predict([[0.7], [0.5]]).labels.tolist() == [True, False]


def test_a_trees_rules_give_the_answers_that_are_served(tmp_path):
    size = np.random.default_rng(0).random(600)
    pd.DataFrame({"size": size, "label": size > 0.5}).to_csv(table := tmp_path / "t.csv", index=False)
    flags = [
        "--model",
        "cart",
        "--set",
        "depth=1",
        "--set",
        "min_samples_leaf=330",
        "--set",
        'class_weight={"true": 9}',
    ]
    run_glasswood("train", table, "--target", "label", *flags, "--out", tmp_path / "m")
    (rule,) = json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)["rules"]
    assert rule.endswith(f"({glasswood.load(tmp_path / 'm').predict([[0.5]]).probabilities.max():.0%})")
