"""Logs are written here by hand, in the server's layout. tests/test_production.py reads a real one."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import training
from tests.support.commands import run_glasswood

RNG = np.random.default_rng(0)
CHANCE = RNG.uniform(0.05, 0.95, 400)
IS_YES = RNG.random(400) < CHANCE
IDS = np.arange(400) + 1000
X = pd.DataFrame({"x": CHANCE})


def write_log(folder, rows, version, answers, *, shadow=False, model="risk", **columns):
    day = folder / f"model={model}" / "day=2026-01-01"
    day.mkdir(parents=True, exist_ok=True)
    call = {
        "time": pd.Timestamp("2026-01-01", tz="UTC"),
        "request_id": [f"r{n // 4}" for n in rows],
        "row": rows % 4,
    }
    frame = pd.DataFrame(call | {"version": version, "shadow": shadow} | columns | answers)
    frame.to_parquet(day / f"{len(list(day.iterdir()))}.parquet")


def chances(chance):
    return {"probability_no": 1 - chance, "probability_yes": chance}


@pytest.fixture
def evaluated(tmp_path):
    """Version 1 serves rows 0 to 299 with version 2 in its shadow from row 100; then 2 serves the rest."""
    tree = DecisionTreeClassifier(max_depth=1).fit(X, labels := np.where(IS_YES, "yes", "no"))
    for threshold in (0.5, 0.3):
        training.export(
            tree, tmp_path / "risk", X=X, y=labels, target="y", positive="yes", threshold=threshold
        )
    rows, ids, log = np.arange(400), IDS.astype(str), tmp_path / "log"
    write_log(log, rows[:10], 1, chances(1 - CHANCE[:10]))  # these callers kept nothing
    spoiled = np.where(rows == 10, np.nan, 1 - CHANCE)
    write_log(log, rows[10:300], 1, chances(spoiled[10:300]), id=ids[10:300])
    write_log(log, rows[299:99:-1], 2, chances(CHANCE[299:99:-1]), shadow=True, id=ids[299:99:-1])
    write_log(log, rows[300:], 2, chances(CHANCE[300:]), id=ids[300:])
    write_log(log, rows, 1, {"prediction": CHANCE}, model="other", id=ids)
    usual = pd.DataFrame({"id": IDS * 1.0, "y": labels, "shop": IDS % 2})[:380].sample(frac=1, random_state=0)

    def run(*flags, labels=usual, model="risk"):
        labels.to_csv(tmp_path / "labels.csv", index=False)
        return run_glasswood("evaluate", tmp_path / model, log, "--labels", tmp_path / "labels.csv", *flags)

    return run


def test_each_version_is_scored_by_its_own_threshold_and_the_shadow_is_paired(evaluated):
    report = json.loads(evaluated("--on", "id", "--by", "shop", "--json").out)
    counts = ("version", "shadow", "rows", "rows_without_label", "rows_with_errors")
    assert [[each[name] for name in counts] for each in report["versions"]] == [
        [1, False, 289, 10, 1],
        [2, False, 80, 20, 0],
        [2, True, 200, 0, 0],
    ]
    assert (report["rows"], report["rows_without_label"]) == (369, 30)
    first, second, _ = report["versions"]
    assert first["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(IS_YES[11:300], 1 - CHANCE[11:300]))
    assert second["metrics"]["accuracy"] == np.mean((CHANCE >= 0.3)[300:380] == IS_YES[300:380])
    even = next(group for group in second["groups"] if group["group"] == "0")
    assert even["metrics"]["mean_observed"] == IS_YES[300:380:2].mean()

    (paired,) = report["comparisons"]
    assert [paired[name] for name in ("version", "other_version", "rows", "verdict")] == [2, 1, 200, "better"]
    served = metrics.log_loss(IS_YES[100:300], 1 - CHANCE[100:300])
    assert paired["metrics"]["log_loss"]["other"] == pytest.approx(served)
    assert "version 2 is clearly better than version 1" in evaluated("--on", "id", "--by", "shop").out


def test_one_versions_folder_and_a_key_of_two_columns(evaluated):
    rows = np.arange(400)
    labels = pd.DataFrame({"request_id": [f"r{n // 4}" for n in rows], "row": rows % 4, "y": "yes"})
    found = evaluated("--on", "request_id", "--on", "row", "--json", labels=labels, model="risk/1")
    assert [(each["version"], each["rows"]) for each in json.loads(found.out)["versions"]] == [(1, 299)]


@pytest.mark.parametrize("name", ["row", "Version", "prediction"])
def test_a_kept_column_with_the_name_of_one_of_the_logs(name, evaluated, tmp_path):
    answers = chances(CHANCE[:2]) | {"prediction": "no", f"input_{name}": ["a", "b"]}
    write_log(tmp_path / "log", np.arange(2), 3, answers)
    found = evaluated("--on", name, "--json", labels=pd.DataFrame({name: ["b"], "y": ["no"]}))
    assert json.loads(found.out)["versions"][-1]["metrics"]["log_loss"] == pytest.approx(
        -np.log(1 - CHANCE[1])
    )


def test_a_regression_whose_input_has_the_name_of_a_column_of_the_log(tmp_path):
    inputs = X.rename(columns={"x": "version"})
    training.export(DecisionTreeRegressor().fit(inputs, CHANCE), tmp_path / "risk", X=inputs, y=CHANCE)
    own = {"prediction": CHANCE + 2, "glasswood_version": 7}
    write_log(tmp_path / "log", np.arange(400), CHANCE, own, id=IDS.astype(str))
    pd.DataFrame({"id": IDS, "cost": CHANCE}).to_parquet(tmp_path / "labels")
    flags = "--labels", tmp_path / "labels", "--on", "id", "--target", "cost", "--json"
    (found,) = json.loads(run_glasswood("evaluate", tmp_path / "risk", tmp_path / "log", *flags).out)[
        "versions"
    ]
    assert (found["version"], found["metrics"]["rmse"]) == (7, pytest.approx(2))


@pytest.mark.parametrize(
    ("labels", "flags", "complaint"),
    [
        ({"id": [1], "y": ["no"]}, ("--on", "id"), "is ['1010'] in the log, for example, and ['1'] in"),
        (
            {"id": [1020, 1020], "y": ["no", "yes"]},
            ("--on", "id"),
            "different labels where ['id'] is ['1020']",
        ),
        ({"id": [1020], "y": ["perhaps"]}, ("--on", "id"), "got 'perhaps'"),
        ({"key": [1020], "y": ["no"]}, ("--on", "id"), "there is no column 'id'"),
        ({"key": [1020], "y": ["no"]}, ("--on", "key"), "requests named in `keep`"),
        ({"id": [1020], "y": ["no"]}, (), "--labels and --on go together"),
    ],
)
def test_bad_input_gets_a_sentence(labels, flags, complaint, evaluated):
    ran = evaluated(*flags, labels=pd.DataFrame(labels))
    assert (ran.status, complaint in ran.err) == (2, True), ran.err


@pytest.mark.parametrize("version", [None, "two", pytest.param("9" * 5000, id="long")])
def test_a_log_whose_version_is_no_number_is_refused(version, evaluated, tmp_path):
    write_log(tmp_path / "log", np.arange(4), version, chances(CHANCE[:4]))
    ran = evaluated("--on", "id")
    assert (ran.status, "is not a prediction log: a version is" in ran.err) == (2, True), ran.err
