import json
import os
import pickle
from threading import Event

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import glasswood
import training
from glasswood.backends.reference.networks import NetworkPass
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import CategoryColumn, NumberColumn, features_of
from glasswood.evaluate.metrics import deviances
from tests.support.commands import run_glasswood
from tests.support.models import PENGUINS_CSV
from training.auto import search
from training.auto.candidates import Candidate
from training.distillation import freezing, gradient
from training.distillation.curves import curve_of
from training.distillation.ladder import LadderStudent
from training.distillation.lessons import Lessons
from training.distillation.student import Shape, Student
from training.distillation.verdict import falls_short
from training.rows import Rows

SMALL = Shape(3, 8, 3, steps=500)
BOOSTED = Candidate("boosted", "hist-gb", {"depth": 4, "learning_rate": 0.2}, 0.2, searches=True)


@pytest.fixture(autouse=True)
def quickly(monkeypatch, small_students):
    monkeypatch.setattr(search, "candidates", lambda *sizes: [BOOSTED])


def try_shapes(monkeypatch, *shapes):
    monkeypatch.setattr("training.auto.estimator.shapes", lambda *sizes: list(shapes))


def log_odds(frame):
    return 1.5 * np.tanh(frame["debt"]) + 1.5 * (frame["age"] < 30) + 1.0 * (frame["home"] == "rent") - 1.5


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["debt", "idle", "spare"])
    frame = frame.assign(age=rng.integers(18, 70, n), home=rng.choice(["own", "rent", "other"], n))
    return frame, rng.random(n) < expit(log_odds(frame))


class TrueModel:
    classes_ = np.array(["good", "bad"])

    def predict_proba(self, table):
        bad = expit(log_odds(pa.table(table).to_pandas())).to_numpy()
        return np.column_stack([1 - bad, bad])


@pytest.mark.parametrize(
    ("n_outputs", "is_ladder", "power"), [(1, False, 0), (3, False, 0), (2, True, 0), (1, True, 1.5)]
)
def test_the_kernel_gives_the_gradient_of_the_frozen_networks_loss(n_outputs, is_ladder, power):
    rng = np.random.default_rng(0)
    features = features_of([NumberColumn("x"), CategoryColumn("c", ("a", "b", "c"))])
    coded = np.column_stack([rng.normal(size=200), rng.integers(3, size=200)]).astype(np.float32)
    coded[rng.random(coded.shape) < 0.1] = np.nan
    wanted = rng.dirichlet(np.ones(n_outputs), 200) if n_outputs > 1 else rng.gamma(2, size=(200, 1))
    curves = [curve_of(features, place, coded[:, place], [0.3]) for place in range(2)]
    lessons = Lessons.of(curves, coded, wanted, power)
    given = Shape(3, 5, 2), curves, [frozenset([0]), frozenset([1])], lessons, 0
    signs = [np.zeros(len(curve.terms)) for curve in curves]
    student = LadderStudent(*given, signs) if is_ladder else Student(*given)
    student.learn(lessons, 25, np.inf, Event())
    leaves = student.leaves.copy()
    form = gradient.Form(3, 0.0 if power else 0.1, is_ladder, float(power))

    def loss():
        network = freezing._whole(student, leaves)
        answers, layers = NetworkPass(network).run(compute_terms(network.terms, features, coded))
        spread = (layers[-1] @ np.square(leaves) - np.square(answers)).sum()
        losses = deviances(answers, wanted, power) if n_outputs == 1 else -wanted * np.log(answers)
        return form.spread_penalty * spread + losses.sum()

    model = gradient.tabulate(student.links, student._changes, student.weights), student.bias, leaves
    found = tuple(map(np.zeros_like, model))
    gradient.add_gradients(
        student.links, lessons.slots, lessons.fractions, lessons.wanted, form, model, found, 0 * found[1]
    )
    by_weights = gradient.by_weights(student.links, student._changes, found[0])
    if is_ladder:
        by_weights[:, 4:] = 0  # the margins have no weights
    for values, slopes in zip((student.weights, student.bias), (by_weights, found[1]), strict=True):
        before, step = values.copy(), 1e-3 * np.sign(slopes)
        values[:] = before + step
        above = loss()
        values[:] = before - step
        assert above - loss() == pytest.approx(2 * np.vdot(step, slopes), rel=0.02)
        values[:] = before


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table], ids=["pandas", "polars", "arrow"])
def test_any_model_can_teach(kind, tmp_path):
    student = pickle.loads(pickle.dumps(training.distill(TrueModel(), kind(loans(1000)[0]))))
    frame, _ = loans(500, seed=1)
    model = glasswood.load(training.export(student, tmp_path))
    assert model.classes == ("good", "bad") and model.manifest.distillation.saved == "student"
    assert np.abs(model.predict(frame).probabilities - TrueModel().predict_proba(frame)).mean() < 0.015


def test_a_regression_students_layers_are_its_decision(tmp_path):
    class Teacher:
        def predict(self, x):
            return (
                1000
                + 50 * np.tanh(x[:, 0])
                + 30 * (x[:, 1] > 0)
                + 20 * x[:, 2].clip(-2, 2)
                + 25 * np.sin(x[:, 3])
            )

    x = np.random.default_rng(0).normal(size=(1500, 6))
    model = glasswood.load(training.export(training.distill(Teacher(), x[:1000]), tmp_path))
    result = model.predict(x[1000:], explain=["layers", "steps", "contributions"], top_nodes=0)
    assert np.std(result.values - Teacher().predict(x[1000:])) < 0.15 * result.values.std()
    for number, layer in enumerate(result.layers, 1):
        values = np.ravel([node.value for node in model.nodes(number)])
        assert (np.diff(values) > 0).all()
        np.testing.assert_allclose(
            (layer.membership * values[layer.nodes]).sum(axis=1), layer.estimate, rtol=1e-5
        )
        assert len(model.stored.blend.parts[0].layer_columns(model.stored.features, number - 1)) <= 3
    np.testing.assert_allclose(layer.estimate, result.values, rtol=1e-5)
    sizes = np.abs(result.contributions.values).mean(axis=0)
    assert sizes[4:].max() < 0.05 * sizes[:4].min()


def test_a_class_too_rare_for_any_row_is_still_taught(tmp_path):
    class Teacher:
        def predict_proba(self, x):
            rare = 1e-3 * expit(x[:, 0])
            return np.column_stack([1 - rare, rare])

    x = np.random.default_rng(0).normal(size=(100, 2))
    model = glasswood.load(training.export(training.distill(Teacher(), x), tmp_path))
    found = model.predict(x, explain=["layers", "contributions"]).probabilities
    assert model.manifest.profiles.target[1] == 0
    np.testing.assert_allclose(found, Teacher().predict_proba(x), atol=2e-4)


def test_a_constant_teacher_needs_one_layer(tmp_path):
    class Teacher:
        def predict(self, x):
            return np.full(len(x), 7.0)

    model = glasswood.load(training.export(training.distill(Teacher(), np.eye(3)), tmp_path))
    assert model.predict(np.ones((1, 3))).values[0] == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "predict_proba or predict"),
        ({"predict": lambda self, x: np.full(len(x), np.nan)}, "finite numbers"),
        ({"predict": lambda self, x: ["a"] * len(x)}, "classes_"),
        ({"predict": lambda self, x: x}, "shape"),
        ({"predict_proba": lambda self, x: x + 1}, "sum to 1"),
    ],
)
def test_a_teacher_that_cannot_teach_is_named(members, message):
    with pytest.raises(glasswood.InputError, match=message):
        training.distill(type("Teacher", (), members)(), np.eye(3))


@pytest.mark.parametrize(
    ("n_rows", "factor", "expected"), [(20_000, 1.005, False), (20_000, 1.05, True), (30, 1.05, False)]
)
def test_only_a_clear_excess_over_the_tolerance_counts(n_rows, factor, expected):
    errors, others = np.random.default_rng(0).normal(size=(2, n_rows, 1))
    rows = Rows(np.zeros((n_rows, 1), np.float32), np.zeros(n_rows), np.ones(n_rows))
    assert falls_short(errors + (factor**2 - 1) ** 0.5 * others, errors, rows, 0.01) is expected


def trained(tmp_path, *flags):
    frame, bad = loans(4000)
    frame.assign(bad=bad).to_csv(tmp_path / "loans.csv", index=False)
    ran = run_glasswood("train", tmp_path / "loans.csv", "--target", "bad", "--out", tmp_path / "m", *flags)
    assert ran.status == 0, ran.err
    return ran.out, json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)


def test_the_default_model_is_a_student_with_its_own_scores_and_its_plan_rebuilds_one(tmp_path):
    printed, found = trained(tmp_path)
    assert "--distill never" in printed and found["distillation"]["saved"] == "student"
    assert [part["kind"] for part in found["parts"]] == ["network"] and not found["calibrated"]
    assert found["scores"]["metrics"]["log_loss"] == pytest.approx(found["distillation"]["student"], rel=1e-6)
    assert found["rows"] == 4000
    _, again = trained(tmp_path, "--set", f"plan={json.dumps(found['settings']['plan'])}")
    assert (
        again["settings"]["plan"] == found["settings"]["plan"] and again["distillation"]["saved"] == "student"
    )
    assert again["scores"]["metrics"]["log_loss"] == pytest.approx(again["distillation"]["student"], rel=1e-6)


@pytest.mark.parametrize(
    ("flags", "saved"),
    [
        ((), "teacher"),
        (("--distill", "always"), "student"),
        (("--tolerance", 0.5), "student"),
        (("--distill", "never"), None),
    ],
)
def test_a_poor_student_is_saved_only_if_asked_for(monkeypatch, tmp_path, flags, saved):
    try_shapes(monkeypatch, Shape(1, 4, 1, steps=200))
    printed, found = trained(tmp_path, *flags)
    assert (found["distillation"] or {}).get("saved") == saved
    assert found["parts"][0]["kind"] == ("network" if saved == "student" else "forest")
    assert ("--distill always" in printed) == (saved == "teacher")
    result = glasswood.load(tmp_path / "m").predict(loans(50)[0], explain=["layers"])
    np.testing.assert_allclose(result.layers.estimate[:, -1], result.probabilities[:, 1], atol=1e-4)


def test_a_larger_student_is_taken_only_where_the_small_one_falls_short(monkeypatch):
    try_shapes(monkeypatch, Shape(1, 4, 1, steps=200), SMALL, Shape(4, 9, 4, steps=500))
    for tolerance, depth in ((0.5, 1), (0.02, 3)):
        auto = training.AutoClassifier(tolerance=tolerance, random_state=0).fit(*loans(4000))
        assert auto.settings_["plan"][-1]["settings"]["depth"] == depth


@pytest.mark.parametrize(("at", "kind"), [("teach", "forest"), ("revise", "network")])
def test_an_interruption_keeps_the_best_whole_model(monkeypatch, tmp_path, at, kind):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("training.auto.estimator.warm_up", lambda: None)
    monkeypatch.setattr(f"training.distillation.course.Course.{at}", interrupt)
    printed, found = trained(tmp_path)
    assert "Interrupted" in printed and found["parts"][0]["kind"] == kind


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_saved_model_can_teach(tmp_path, has_labels):
    frame = pd.read_csv(PENGUINS_CSV)
    rows = frame.rename(columns={"species": "Species"}) if has_labels else frame.drop(columns="species")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    teacher = PENGUINS_CSV.parent / "penguins-fao"
    ran = run_glasswood("distill", teacher, tmp_path / "rows.csv", "--out", tmp_path / "m")
    assert ran.status == 0, ran.err
    student = glasswood.load(tmp_path / "m")
    assert (student.predict(frame).labels == glasswood.load(teacher).predict(frame).labels).mean() > 0.97
    assert (student.manifest.held_out is not None) == has_labels and student.manifest.target == "species"


def test_a_pipe_is_refused_since_it_would_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "rows.csv")
    teacher = PENGUINS_CSV.parent / "penguins-fao"
    ran = run_glasswood("distill", teacher, tmp_path / "rows.csv", "--out", tmp_path / "m")
    assert ran.status == 2 and "a pipe" in ran.err
