import json
import os
import pickle
import time

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import mean_poisson_deviance
from xgboost import XGBClassifier

import glasswood
from tests.support.boosters import policies, targets_of, with_gaps
from tests.support.commands import run_glasswood
from training.importing import files
from training.importing.from_lightgbm import LightGBMForest

FRAME, RISK = policies()
NEW = with_gaps(policies(300, seed=1)[0])
IS_CLAIM = targets_of(RISK, "binary")
LIGHT = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(FRAME, IS_CLAIM)
TEXT = LIGHT.booster_.model_to_string().encode()


@pytest.fixture
def imported(tmp_path):
    """Runs the command on a model's bytes and a table, whose labels sort as the model's classes do."""

    def run(content, *flags, frame=FRAME):
        (tmp_path / "old").write_bytes(content)
        labels = np.where(IS_CLAIM, "Yes", "No")[: len(frame)]
        frame.assign(claim=labels).to_csv(tmp_path / "rows.csv", index=False, na_rep="")
        paths = (tmp_path / "old", "--data", tmp_path / "rows.csv", "--out", tmp_path / "model")
        return run_glasswood("import", *paths, *flags)

    return run


@pytest.mark.parametrize("form", ["text", "windows", "json", "ubj"])
def test_a_file_gives_the_librarys_answers(form, imported, tmp_path):
    if form in ("text", "windows"):
        estimator, content = LIGHT, TEXT if form == "text" else b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n")
    else:
        estimator = XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1).fit(FRAME, IS_CLAIM)
        content = estimator.get_booster().save_raw(form)
    ran = imported(content, "--target", "claim", frame=FRAME.iloc[:, ::-1].assign(note="unread"))
    assert (ran.status, "Warning" in ran.out) == (0, False), ran.err
    assert "Imported 10 axis-aligned trees" in ran.out
    model = glasswood.load(tmp_path / "model")
    assert (model.columns, model.classes, model.positive) == (tuple(FRAME), ("No", "Yes"), "Yes")
    np.testing.assert_allclose(model.predict(NEW).probabilities, estimator.predict_proba(NEW), atol=1e-6)


def test_classes_by_number_by_name_and_in_the_wrong_order(imported, tmp_path):
    imported(TEXT)
    model = glasswood.load(tmp_path / "model")
    assert (model.classes, model.positive) == ((0, 1), 1)
    assert model.manifest.profiles.target[1] == pytest.approx(
        LIGHT.predict_proba(FRAME)[:, 1].mean(), abs=0.03
    )
    ran = imported(TEXT, "--target", "claim", "--class", "Yes", "--class", "No", "--threshold", 0.3)
    assert "a constant answer would do better" in ran.out
    model = glasswood.load(tmp_path / "model")
    assert (model.classes, model.threshold) == (("Yes", "No"), 0.3)


def test_a_model_without_names_takes_the_columns_by_place(imported, tmp_path):
    numbers = FRAME.select_dtypes("number")
    estimator = LGBMClassifier(n_estimators=5, verbose=-1).fit(numbers.to_numpy(), IS_CLAIM)
    content = estimator.booster_.model_to_string().encode()
    assert "the model reads 3, not 4" in imported(content, frame=numbers).err
    assert "taken to be ['car age', 'ratio'," in imported(content, "--target", "claim", frame=numbers).out
    found = glasswood.load(tmp_path / "model").predict(NEW).probabilities
    np.testing.assert_allclose(
        found, estimator.booster_.predict(NEW[numbers.columns])[:, None] * [-1, 1] + [1, 0], atol=1e-6
    )


@pytest.mark.usefixtures("small_students")
@pytest.mark.parametrize(("objective", "task"), [("regression", "value"), ("poisson", "count")])
def test_distill_gives_a_student_of_an_imported_model(objective, task, tmp_path):
    targets = targets_of(RISK, task)
    estimator = LGBMRegressor(n_estimators=30, objective=objective, verbose=-1).fit(FRAME, targets)
    estimator.booster_.save_model(tmp_path / "old.txt")
    FRAME.assign(cost=targets).to_parquet(rows := tmp_path / "rows.parquet")
    run_glasswood(
        "import", tmp_path / "old.txt", "--data", rows, "--target", "cost", "--out", tmp_path / "old"
    )
    scores = json.loads(run_glasswood("evaluate", tmp_path / "old", rows, "--json").out)["metrics"]
    if objective == "poisson":
        wanted = mean_poisson_deviance(targets, estimator.predict(FRAME))
        assert scores["poisson_deviance"] == pytest.approx(wanted, rel=1e-4)
    ran = run_glasswood("distill", tmp_path / "old", rows, "--out", tmp_path / "new", "--time-limit", 10)
    assert ran.status == 0, ran.err
    new = policies(300, seed=1)[0]
    assert (
        np.corrcoef(glasswood.load(tmp_path / "new").predict(new).values, estimator.predict(new))[0, 1] > 0.9
    )


@pytest.mark.parametrize(
    ("content", "flags", "frame", "complaint"),
    [
        (pickle.dumps(LIGHT), (), FRAME, "is a pickle"),
        (b"", (), FRAME, "is not a LightGBM or XGBoost model"),
        (json.dumps(LIGHT.booster_.dump_model()).encode(), (), FRAME, "save it with `save_model`"),
        (TEXT[:3000], (), FRAME, "is cut short"),
        (TEXT.replace(b"leaf_value=", b"leaf=", 1), (), FRAME, "the LightGBM model cannot be read"),
        (TEXT.replace(b"car_age", b'car"age', 1), (), FRAME, "the LightGBM model cannot be read"),
        (TEXT.replace(b"split_feature=", b"split_feature=9", 1), (), FRAME, "LightGBM model cannot be read"),
        (b'{"learner": {"attri', (), FRAME, "the XGBoost model cannot be read"),
        (TEXT, (), FRAME.drop(columns="ratio"), "column 'ratio' is absent"),
        (TEXT, (), FRAME.assign(ratio="high"), "column 'ratio' has 'high'"),
        (TEXT, (), FRAME.assign(town=FRAME.town.cat.codes), "categories ['Ashby'"),
        (TEXT, (), FRAME[:0], "no rows"),
        (TEXT, ("--target", "claims"), FRAME, "did you mean 'claim'"),
        (TEXT, ("--target", "ratio"), FRAME, "--target names 'ratio', which the model reads"),
        (TEXT, ("--target", "grade"), FRAME.assign(grade=FRAME.band), "2 classes, and 'grade' has 3"),
        (TEXT, ("--class", "a"), FRAME, "the model predicts 2 classes"),
        (TEXT, ("--target", "claim", "--class", "a", "--class", "b"), FRAME, "there is no class 'No'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_gets_a_sentence_and_writes_nothing(content, flags, frame, complaint, imported, tmp_path):
    ran = imported(content, *flags, frame=frame)
    assert (ran.status, (tmp_path / "model").exists()) == (2, False)
    assert complaint in ran.err


@pytest.mark.parametrize(
    ("read", "seconds", "complaint"),
    [(lambda _: os._exit(1), 60, "its library crashed"), (lambda _: time.sleep(600), 1, "had not ended")],
    ids=["crash", "hang"],
)
def test_a_file_that_stops_its_library_gets_a_sentence(read, seconds, complaint, imported, monkeypatch):
    monkeypatch.setattr(LightGBMForest, "of_file", read)
    monkeypatch.setattr(files, "_LEAST_SECONDS", seconds)
    ran = imported(TEXT)
    assert (ran.status, complaint in ran.err) == (2, True)


def test_only_a_worker_is_given_the_file(imported, monkeypatch):
    """A damaged file that one reading survives can crash the next."""
    monkeypatch.setattr("lightgbm.Booster.__init__", lambda *_, **__: pytest.fail("it was read here"))
    assert imported(TEXT).status == 0
