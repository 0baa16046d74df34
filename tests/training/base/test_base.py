import numpy as np
import pytest
from scipy.special import softmax

from glasswood.backends.onnx.builder import GraphBuilder
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.backends.onnx.terms import emit_terms
from glasswood.backends.reference.head import calibrated
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import BooleanColumn, CategoryColumn, NumberColumn, features_of
from glasswood.evaluate.metrics import score_answers
from training.base.calibration import fit_calibrator
from training.base.terms import choose_terms
from training.rows import Rows, held_out_mask


def rows_of(targets, **more):
    return Rows(np.zeros((len(targets), 1), np.float32), np.asarray(targets), np.ones(len(targets)), **more)


def test_a_random_split_is_stratified_and_leaves_every_class_a_row():
    targets = np.repeat([0, 1, 2], [900, 100, 1])
    held = held_out_mask(rows_of(targets), 0.2, seed=0)
    assert np.bincount(targets[held], minlength=3).tolist() == [180, 20, 0]


def test_groups_are_held_out_whole():
    groups = np.random.default_rng(0).integers(0, 30, 600)
    held = held_out_mask(rows_of(groups % 2, groups=groups), 0.2, seed=0)
    assert not set(groups[held]) & set(groups[~held]) and 0.15 < held.mean() < 0.25


def test_the_latest_rows_are_held_out_with_their_ties():
    times = np.random.default_rng(0).integers(0, 40, 600)
    held = held_out_mask(rows_of(times % 2, times=times), 0.2, seed=0)
    assert times[held].min() > times[~held].max() and 0.15 < held.mean() < 0.25


@pytest.mark.parametrize(("power", "class_weights"), [(3, [1, 1, 1]), (0.4, [1, 1, 1]), (1, [1, 8, 0.5])])
def test_calibration_recovers_the_true_probabilities(power, class_weights):
    rng, class_weights = np.random.default_rng(0), np.array(class_weights, float)
    scores = rng.normal(size=(8000, 3)) * 1.5
    truth, distorted = softmax(scores, axis=1), softmax(power * scores + np.log(class_weights), axis=1)
    targets = (rng.random((8000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    mended = calibrated(fit_calibrator(distorted, targets, np.ones(8000), class_weights), distorted)
    assert np.abs(mended - truth).mean() < 0.01 < 0.08 < np.abs(distorted - truth).mean()
    assert score_answers(mended, targets)["calibration_error"] < 0.02


def test_with_no_rows_a_calibrator_only_undoes_the_class_weights():
    calibrator = fit_calibrator(np.empty((0, 2)), np.empty(0, int), np.empty(0), np.array([1.0, 3.0]))
    np.testing.assert_allclose(calibrated(calibrator, np.array([[0.5, 0.5]])), [[0.75, 0.25]], atol=1e-3)


def test_a_mostly_zero_column_still_gets_its_ramps():
    values = np.where(np.arange(1000) < 920, 0, np.arange(1000)).astype(np.float32)[:, None]
    assert len(choose_terms(features_of([NumberColumn("gain")]), values, ramps=8)) >= 8


@pytest.mark.parametrize("scaling", ["standard", "log", "global"])
def test_the_graph_computes_the_terms_that_training_saw(scaling):
    rng = np.random.default_rng(0)
    features = features_of([NumberColumn("a"), CategoryColumn("b", ("p", "q"), ("r",)), BooleanColumn("c")])
    coded = np.column_stack([rng.lognormal(0, 2, 200), rng.integers(-1, 2, 200), rng.integers(0, 2, 200)])
    coded = np.where(rng.random(coded.shape) < 0.1, np.nan, coded).astype(np.float32)
    terms = choose_terms(features, coded, scaling=scaling, ramps=4)
    odd = np.float32([[3e38, -2, -2], [3e38, -1, np.nan], [-3e38, 0, 0]])
    coded = np.vstack([odd, coded])
    graph = GraphBuilder()
    lines = emit_terms(
        graph, terms, features, graph.op("Transpose", graph.input("features", np.float32, ["rows", 3]))
    )
    graph.output("terms", graph.op("Transpose", lines), np.float32, ["rows", len(terms)])
    wanted = compute_terms(terms, features, coded)
    np.testing.assert_allclose(CpuRunner(graph.build()).run(coded)["terms"], wanted, rtol=1e-6, atol=1e-6)
    assert np.isfinite(wanted).all()
    np.testing.assert_array_equal(wanted[0], wanted[1])  # unseen is rare where there is a pool, else missing


@pytest.mark.parametrize("seed", range(12))
def test_a_group_that_is_most_of_the_table_is_kept_to_learn_from(seed):
    groups = np.repeat([0, 1, 2, 3], [70, 10, 10, 10])
    held = held_out_mask(rows_of(np.arange(100) % 2, groups=groups), 0.2, seed)
    assert 0 < held.sum() <= 20
