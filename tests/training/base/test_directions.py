"""Monotone models, through every way of making one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

import glasswood
from glasswood.errors import InputError
from glasswood.model.monotone import check_monotone
from training import AutoClassifier, AutoRegressor, DTNClassifier, export
from training.families import MODEL_NAMES, make_estimator

pytestmark = pytest.mark.usefixtures("small_students")

BOOSTED = {"n_estimators": 30, "learning_rate": 0.2}
LADDER = {
    "width": 6,
    "depth": 3,
    "members": 2,
    "ramps": 4,
    "epochs": 10,
    "learning_rate": 0.05,
    "device": "cpu",
}
BLEND = [{"model": "dtn-s", "settings": LADDER}, {"model": "hist-gb", "settings": BOOSTED}]
STUDENT = {"model": "student", "settings": {"depth": 3, "width": 8, "columns": 3, "steps": 200}}
MODELS = {
    "boosted": ("hist-gb", BOOSTED),
    "ladder": ("dtn-s", LADDER),
    "blend": ("auto", {"plan": BLEND, "device": "cpu"}),
    "student": ("auto", {"plan": [*BLEND, STUDENT], "device": "cpu"}),
}
SWEEPS = {"a": [-1e30, *np.linspace(-4, 4, 60), 1e30], "b": np.linspace(-1, 9, 40), "flag": [False, True]}


def table(rng, n_rows):
    """The signal rises with `a` and `flag` and falls with `b` on the whole, but not everywhere."""
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=n_rows),
            "b": rng.integers(8, size=n_rows).astype(float),
            "flag": rng.random(n_rows) < 0.5,
            "free": rng.normal(size=n_rows),
            "kind": rng.choice(list("pqr"), n_rows),
        }
    )
    signal = frame.a * (1 + frame.free) + np.sin(4 * frame.a) - frame.b / 3 + np.cos(2 * frame.b) / 2
    signal += frame.flag * np.where(frame.kind == "p", -1, 2) - frame.free
    return frame.assign(a=frame.a.mask(rng.random(n_rows) < 0.1)), signal.to_numpy()


def fitted(name, task, directions, rng, **more):
    frame, signal = table(rng, 1300)
    target = {
        "classes": rng.random(len(frame)) < expit(signal + rng.normal()),
        "squared": signal + rng.normal(size=len(frame)),
        "poisson": rng.poisson(np.exp(signal / 3)),
    }[task]
    model, chosen = MODELS[name]
    flags = {"monotonic_cst": directions, "loss": None if task == "classes" else task, "random_state": 0}
    kind = "classification" if task == "classes" else "regression"
    return make_estimator(model, kind, chosen | more, **flags).fit(frame, target)


def worst_reversal(answer, rows, directions):
    worst = 0.0
    for column, direction in directions.items():
        swept = rows.loc[rows.index.repeat(len(SWEEPS[column]))]
        answers = answer(swept.assign(**{column: np.tile(SWEEPS[column], len(rows))})).reshape(len(rows), -1)
        worst = max(worst, (-direction * np.diff(answers, axis=1)).max() / np.abs(answers).max())
    return worst


@settings(max_examples=3)
@pytest.mark.parametrize("name", MODELS)
@given(
    seed=st.integers(0, 2**32),
    task=st.sampled_from(["classes", "squared", "poisson"]),
    directions=st.dictionaries(st.sampled_from(list(SWEEPS)), st.sampled_from([1, -1]), min_size=1),
)
def test_a_served_model_keeps_any_order_that_it_was_given(name, tmp_path_factory, seed, task, directions):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("monotone")
    estimator = fitted(name, task, directions, rng)
    export(estimator, folder)
    model, rows = glasswood.load(folder), table(rng, 40)[0]
    check_monotone(model.stored.features, model.stored.blend, directions)
    assert worst_reversal(lambda swept: model.predict(swept).answer[:, -1], rows, directions) < 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_the_order_survives_class_weights_and_leaves_something_learned(name):
    rng, directions = np.random.default_rng(0), {"a": 1, "b": -1, "flag": 1}
    estimator, (rows, signal) = (
        fitted(name, "classes", directions, rng, class_weight={True: 4}),
        table(rng, 300),
    )
    check_monotone(estimator.encoder_.features, estimator.blend_, directions)
    assert worst_reversal(lambda swept: estimator.predict_proba(swept)[:, 1], rows, directions) < 1e-9
    assert roc_auc_score(signal > 0, estimator.predict_proba(rows)[:, 1]) > 0.85


def test_without_directions_the_same_table_reverses():
    rng = np.random.default_rng(0)
    estimator, rows = fitted("boosted", "squared", None, rng), table(rng, 40)[0]
    assert all(worst_reversal(estimator.predict, rows, {column: 1}) > 0.02 for column in SWEEPS)


@pytest.mark.parametrize("n_rows", [12, 1500])
def test_the_search_keeps_the_order_and_crosses_no_ordered_column(n_rows):
    rng, directions = np.random.default_rng(0), {"a": 1, "b": -1}
    (frame, signal), (rows, truth) = table(rng, n_rows), table(rng, 200)
    auto = AutoRegressor(monotonic_cst=directions, time_limit=6, random_state=0).fit(frame, signal)
    crossed = {column for each in auto.encoder_.features if each.is_crossing for column in each.columns}
    assert crossed.isdisjoint({0, 1}) and worst_reversal(auto.predict, rows, directions) < 1e-9
    assert n_rows < 100 or (crossed and r2_score(truth, auto.predict(rows)) > 0.5)


@pytest.mark.parametrize("directions", [[1, 0, -1], {0: 1, 2: -1}, {"x1": 1, "x2": 0, "x3": -1}])
def test_an_array_takes_its_directions_as_in_scikit_learn(directions):
    x = np.random.default_rng(0).normal(size=(50, 3))
    estimator = make_estimator("hist-gb", "regression", BOOSTED, monotonic_cst=directions).fit(x, x[:, 0])
    assert estimator.monotone_ == {"x1": 1, "x3": -1}


@pytest.mark.parametrize("model", sorted({*MODEL_NAMES} - {"auto", "hist-gb", "dtn-s"}))
def test_a_family_that_cannot_keep_an_order_refuses(model):
    with pytest.raises(InputError, match=f"{model} cannot guarantee"):
        make_estimator(model, "classification", {}, monotonic_cst={"a": 1})


@pytest.mark.parametrize(
    ("estimator", "n_classes", "message"),
    [
        (AutoClassifier(monotonic_cst={"a": 1}), 3, "there are 3 classes"),
        (AutoClassifier(monotonic_cst={"kind": 1}), 2, "'kind' is a category column"),
        (AutoClassifier(monotonic_cst={"fre": 1}), 2, "did you mean 'free'"),
        (AutoClassifier(monotonic_cst={"a": 2}), 2, "monotonic_cst must be"),
        (AutoClassifier(monotonic_cst="a"), 2, "monotonic_cst must be"),
        (AutoClassifier(monotonic_cst=[1]), 2, "there are 5 columns"),
        (AutoClassifier(monotonic_cst={"a": 1, 0: -1}), 2, "'a' twice"),
        (AutoClassifier(monotonic_cst={"a": 1}, plan=[{"model": "fao"}]), 2, "fao cannot guarantee"),
        (
            AutoClassifier(plan=[{"model": "hist-gb", "settings": {"monotonic_cst": {"a": 1}}}]),
            2,
            "whole model",
        ),
        (DTNClassifier(monotonic_cst={"a": 1}, edges="dense"), 2, "edges='local'"),
        (make_estimator("hist-gb", "classification", {"passes": 1}, monotonic_cst={"a": 1}), 2, "passes"),
    ],
)
def test_an_order_that_cannot_be_kept_is_refused(estimator, n_classes, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(table(np.random.default_rng(0), 60)[0], np.arange(60) % n_classes)
