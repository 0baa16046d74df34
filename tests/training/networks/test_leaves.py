"""DTNs with constant leaves: the classifier's option, and the regressor."""

import numpy as np
import pandas as pd
import pytest
import torch

import glasswood
from glasswood.backends.reference.head import calibrated
from tests.support.commands import QUICK_DTN_FLAGS, run_glasswood
from tests.support.models import QUICK_DTN, customers, penguins
from training import DTNClassifier, DTNRegressor, export
from training.base.calibration import fit_calibrator
from training.networks.leaves import ValueLeaves
from training.networks.start import share_leaves_start

CONSTANT = QUICK_DTN | {"leaves": "constant"}


def saddle(n_rows=900):
    x = np.random.default_rng(0).uniform(-1, 1, (n_rows, 2))
    return pd.DataFrame(x, columns=["a", "b"]), x[:, 0] * x[:, 1]


def test_leaves_start_as_even_grades_or_in_blocks():
    grades = share_leaves_start(5, 2)[:, 1]
    np.testing.assert_allclose(grades, np.linspace(0.025, 0.975, 5))
    assert share_leaves_start(6, 3).argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]
    for width in (2, 7):  # fewer nodes than classes, and no multiple of them
        shares = share_leaves_start(width, 5)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        np.testing.assert_allclose(shares.mean(axis=0), 1 / 5)


def test_a_regression_pays_for_its_error_and_for_a_spread_membership():
    leaves = ValueLeaves(np.array([[[-2.0], [0.0], [2.0]]]))
    membership = torch.tensor([[[0.0, 0.5], [1.0, 0.0], [0.0, 0.5]]])  # both rows answer 0
    losses = leaves.losses(membership, torch.tensor([3.0, 3.0])).detach()
    np.testing.assert_allclose(losses, [[9, 9 + 0.02 * 4]], rtol=1e-6)


@pytest.mark.parametrize("edges", ["local", "dense"])
def test_the_regressor_learns_what_no_linear_model_can(edges):
    frame, y = saddle()
    estimator = DTNRegressor(edges=edges, width=8, members=1, depth=3, epochs=100, random_state=0)
    estimator.set_params(early_stopping=False)
    assert estimator.fit(frame[:600], y[:600]).score(frame[600:], y[600:]) > 0.9


def test_the_units_of_the_target_do_not_matter(tmp_path):
    frame, y = saddle(300)
    estimator = DTNRegressor(**QUICK_DTN | {"epochs": 10})
    expected = 1e6 + 1e3 * estimator.fit(frame, y).predict(frame)
    np.testing.assert_allclose(estimator.fit(frame, 1e6 + 1e3 * y).predict(frame), expected, atol=1)
    np.testing.assert_allclose(
        glasswood.load(export(estimator, tmp_path)).predict(frame).values, expected, atol=1
    )


def test_a_regression_gives_the_weighted_mean_of_rows_that_contradict():
    x, y = np.tile([[0.0], [1.0]], (100, 1)), np.repeat([0.0, 1.0], 100)
    estimator = DTNRegressor(**QUICK_DTN | {"noise": 0.0}).fit(x, y, np.where(y == x[:, 0], 9.0, 1.0))
    np.testing.assert_allclose(estimator.predict([[0.0], [1.0]]), [0.1, 0.9], atol=0.05)


def test_a_saved_classifier_answers_with_membership_times_its_leaves(tmp_path):
    frame, species = penguins()
    estimator = DTNClassifier(**CONSTANT, class_weight="balanced").fit(frame, species)
    assert estimator.calibrator_ is None and estimator.score(frame, species) > 0.97
    model = glasswood.load(export(estimator, tmp_path))
    layers = model.predict(frame, explain=["layers"], top_nodes=0, explained_class="Gentoo").layers
    network = estimator.parts_[0][1]
    values = np.concatenate(network.leaves)[layers.nodes[:, -1], 2]
    expected = estimator.predict_proba(frame)[:, 2]
    np.testing.assert_allclose((layers.membership[:, -1] * values).sum(axis=1), expected, atol=1e-5)
    np.testing.assert_allclose(layers.estimate[:, -1], expected, atol=1e-5)


def test_the_leaves_undo_class_weights_and_a_later_fit_forgets_that():
    frame, churn = customers(3000)
    estimator = DTNClassifier(
        **CONSTANT | {"epochs": 10, "early_stopping": False, "class_weight": {True: 10}}
    )
    assert abs(estimator.fit(frame, churn).predict_proba(frame)[:, 1].mean() - churn.mean()) < 0.05
    valid, answers = estimator.validation_
    assert abs(answers[:, 1].mean() - valid.targets.mean()) < 0.05
    estimator.set_params(calibrate=False)
    assert estimator.fit(frame, churn).predict_proba(frame)[:, 1].mean() > churn.mean() + 0.1


def test_a_table_too_small_to_validate_has_its_class_weights_undone_in_the_leaves():
    x, y = np.zeros((12, 1)), np.arange(12) % 2
    estimator = DTNClassifier(**CONSTANT, class_weight={1: 9}).fit(x, y)
    assert estimator.validation_ is None and estimator.calibrator_ is None
    assert estimator.predict_proba(x)[0, 1] < 0.8


def test_calibration_recovers_planted_leaves_from_mixed_memberships():
    rng = np.random.default_rng(0)
    planted, membership = rng.dirichlet([2] * 3, 6), rng.dirichlet([0.3] * 6, 30_000)
    classes = (rng.random((30_000, 1)) > (membership @ planted).cumsum(axis=1)).sum(axis=1)
    distorted = planted**2 * [1, 2, 1]
    distorted /= distorted.sum(axis=1, keepdims=True)
    calibrator = fit_calibrator(distorted, classes, np.ones(30_000), np.ones(3), membership)
    assert np.abs(distorted - planted).max() > 0.15
    np.testing.assert_allclose(calibrated(calibrator, distorted), planted, atol=0.02)


def test_train_fits_a_regression_with_a_dtn(tmp_path):
    frame, y = saddle(400)
    frame.assign(y=y).to_csv(tmp_path / "saddle.csv", index=False)
    result = run_glasswood(
        "train", tmp_path / "saddle.csv", "--target", "y", "--out", tmp_path / "m", *QUICK_DTN_FLAGS
    )
    assert result.status == 0, result.err
    assert np.corrcoef(glasswood.load(tmp_path / "m").predict(frame).values, y)[0, 1] > 0.9
