import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import glasswood
from tests.support.models import QUICK_DTN, customers, penguin_dtn, penguins
from training import DTNClassifier, DTNRegressor, SoftTreeClassifier
from training.networks import feed

TINY = {
    "epochs": 30,
    "members": 1,
    "ramps": 0,
    "learning_rate": 0.05,
    "early_stopping": False,
    "calibrate": False,
}


@parametrize_with_checks(
    [
        DTNClassifier(width=4, depth=2, device="cpu", **TINY),
        DTNClassifier(width=6, depth=2, leaves="constant", device="cpu", **TINY),
        DTNRegressor(width=4, depth=2, device="cpu", **{k: v for k, v in TINY.items() if k != "calibrate"}),
        SoftTreeClassifier(depth=2, device="cpu", **TINY),
    ],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": "repeating rows changes the batches and the scaling"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_seed_gives_the_same_model_and_another_seed_does_not():
    frame, species = penguins()
    same, other = (DTNClassifier(**QUICK_DTN | {"random_state": seed}).fit(frame, species) for seed in (0, 1))
    np.testing.assert_array_equal(same.predict_proba(frame), penguin_dtn().predict_proba(frame))
    assert not np.array_equal(other.predict_proba(frame), same.predict_proba(frame))


def test_a_table_whose_terms_are_not_all_held_gives_the_same_model(monkeypatch):
    frame, target = customers(1000)
    weights = 1 + np.arange(1000) % 3
    estimator = DTNClassifier(width=4, depth=2, batch_size=8, random_state=0, **TINY | {"epochs": 2})
    expected = estimator.fit(frame, target, weights).predict_proba(frame)
    sizes = []
    monkeypatch.setattr(feed, "_MOST_HELD_BYTES", 0)
    monkeypatch.setattr(feed, "_CELLS_AT_ONCE", 1000)
    fill = feed.Feed._fill
    monkeypatch.setattr(
        feed.Feed, "_fill", lambda self, rows: (sizes.append(len(self.held)), fill(self, rows))
    )
    np.testing.assert_array_equal(estimator.fit(frame, target, weights).predict_proba(frame), expected)
    assert set(sizes) == {400}


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_arrow_and_polars_train_the_model_that_pandas_does(convert):
    frame, species = penguins()
    estimator = DTNClassifier(**QUICK_DTN).fit(convert(frame), species.to_list())
    np.testing.assert_array_equal(estimator.predict_proba(frame), penguin_dtn().predict_proba(frame))


@pytest.mark.parametrize(
    "estimator",
    [
        DTNClassifier(width=8, members=1),
        DTNClassifier(edges="dense", width=8, members=1, learning_rate=0.03),
        SoftTreeClassifier(depth=4),
        SoftTreeClassifier(depth=2, hidden_units=8, column_fraction=1),
    ],
    ids=["dtn-s", "dtn-d", "sdt", "ndf"],
)
def test_it_learns_what_no_linear_model_can(estimator):
    x = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    y = x[:, 0] * x[:, 1] > 0
    estimator.set_params(epochs=100, early_stopping=False, calibrate=False, random_state=0)
    assert estimator.fit(x[:600], y[:600]).score(x[600:], y[600:]) > 0.9


def test_early_stopping_cuts_short_a_fit_to_noise():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2000, 40)), rng.integers(0, 2, 2000)
    settings = QUICK_DTN | {
        "epochs": 30,
        "l1": 0.0,
        "noise": 0.0,
        "learning_rate": 0.002,
        "early_stopping": True,
    }
    estimator = DTNClassifier(**settings, validation_fraction=0.4).fit(x, y)
    assert estimator.settings_["stop_fraction"] < 0.5 and len(estimator.curves_["validation"]) < 20


def test_a_noisy_table_gets_the_stronger_penalty():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 30))
    y = x[:, 0] + rng.logistic(size=3000) > 0
    estimator = DTNClassifier(width=8, depth=2, members=1, validation_fraction=0.4, random_state=0).fit(x, y)
    assert estimator.settings_["l1"] > 0.1


def test_numbered_columns_are_bound_by_their_numbers():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)))
    estimator = DTNClassifier(**QUICK_DTN).fit(frame[[1, 0]], frame[0] > 0)
    np.testing.assert_array_equal(estimator.predict_proba(frame), estimator.predict_proba(frame[[1, 0]]))


def test_the_settled_settings_rebuild_the_model_with_no_search():
    frame, species = penguins()
    settings = QUICK_DTN | penguin_dtn().settings_ | {"calibrate": False}
    again = DTNClassifier(**settings).fit(frame, species)
    assert again.validation_ is None
    for ours, theirs in zip(*(e.parts_[0][1].transitions for e in (again, penguin_dtn())), strict=True):
        np.testing.assert_array_equal(ours.weights, theirs.weights)


def test_sample_weights_decide_between_rows_that_contradict():
    x, y = np.tile([[0.0], [1.0]], (100, 1)), np.repeat([0, 1], 100)
    weights = np.where(y == x[:, 0], 9.0, 1.0)
    estimator = DTNClassifier(**QUICK_DTN | {"calibrate": False, "noise": 0.0}).fit(x, y, weights)
    np.testing.assert_allclose(estimator.predict_proba([[0.0], [1.0]])[:, 1], [0.1, 0.9], atol=0.05)


def test_class_weights_move_the_probabilities_and_calibration_moves_them_back():
    frame, churn = customers(3000)
    settings = QUICK_DTN | {"epochs": 8, "early_stopping": False, "class_weight": {True: 10}}
    raw, undone = (
        DTNClassifier(**settings, calibrate=calibrate).fit(frame, churn).predict_proba(frame)[:, 1].mean()
        for calibrate in (False, True)
    )
    assert raw > churn.mean() + 0.1 and abs(undone - churn.mean()) < 0.03


def test_the_paper_preset_is_one_plain_network():
    estimator = DTNClassifier(preset="paper", epochs=3).fit(*penguins())
    part = estimator.parts_[0][1]
    assert len(part.member_weights) == 1 and estimator.calibrator_ is None and estimator.validation_ is None
    assert sum(term.kind == "value" for term in part.terms) == 5
    assert {transition.normalisation for transition in part.transitions} == {"spherical"}


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"width": 0}, [0, 1], "width must be a whole number from 2"),
        ({"edges": "wide"}, [0, 1], "edges must be 'local' or"),
        ({"leaves": "flat"}, [0, 1], "leaves must be 'linear' or 'constant'"),
        ({"class_weight": {"z": 2}}, ["a", "b"], "names 'z'"),
        ({}, ["a", "a"], "only one class, 'a'"),
        ({}, ["a", None], "y is missing in row 1"),
    ],
)
def test_bad_input_names_its_cause(settings, labels, message):
    with pytest.raises(glasswood.InputError, match=message):
        DTNClassifier(**settings).fit([[0.0], [1.0]], labels)


def test_odd_tables_still_train():
    x = np.array([[1.0, np.nan, 1e30], [1.0, np.nan, -1e30], [1.0, np.nan, 0], [1.0, np.nan, 3e38]])
    for table in (x, x[:, :2]):
        probabilities = DTNClassifier(**QUICK_DTN).fit(table, ["a", "b", "b", "c"]).predict_proba(table)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
