"""Histogram boosting: LightGBM's trees as a frozen forest, and their refinement by FAO."""

from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import glasswood
from glasswood.backends.reference.runner import part_answers
from glasswood.columns.kinds import RARE, UNSEEN, features_of
from training import export
from training.base.boosters import boost, booster_matrix
from training.trees.engine.sweep import Rule
from training.trees.ensembles.additive import summed_scores
from training.trees.ensembles.fao import leaf_values
from training.trees.ensembles.plan import TreeData
from training.trees.ensembles.refinement import refining_passes
from training.trees.estimators import HistogramBoostedClassifier, HistogramBoostedRegressor, histogram
from training.trees.thaw import Thawed

QUICK = {"n_estimators": 12, "learning_rate": 0.3, "max_leaves": 8, "max_features": 1.0, "random_state": 0}
each_task = pytest.mark.parametrize("n_classes", [0, 2, 3])


def table(n_classes, n_rows=1500):
    """Missing cells that tell, a category of many levels, zeros beside negatives, and a large offset."""
    rng = np.random.default_rng(0)
    shop, (a, b) = rng.integers(0, 12, n_rows), rng.normal(size=(2, n_rows))
    balance, gap = rng.choice([-2.0, 0.0, 3.0], n_rows), rng.random(n_rows) < 0.2
    y = a + b + 2 * (shop % 3 == 0) + 2 * gap + (balance < 0) + rng.normal(size=n_rows) / 3
    frame = pd.DataFrame(
        {
            "shop": np.where(rng.random(n_rows) < 0.05, None, np.char.add("s", shop.astype(str))),
            "a": np.where(gap, np.nan, a),
            "b": 20_000 + 100 * b,
            "balance": balance,
        }
    )
    return frame, np.asarray(pd.qcut(y, n_classes, labels=False)) if n_classes else 500 + 30 * y


def estimator_for(n_classes, **settings):
    if n_classes:
        return HistogramBoostedClassifier(calibrate=False, **QUICK | settings)
    return HistogramBoostedRegressor(**QUICK | settings)


@cache
def boosted(n_classes):
    """The estimator, and the LightGBM booster that it froze."""
    boosters = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(histogram, "boost", lambda *given: boosters.append(boost(*given)) or boosters[-1])
        return estimator_for(n_classes).fit(*table(n_classes)), boosters[-1]


def awkward_rows(estimator):
    """Coded rows, then copies with cells on and beside the thresholds, missing, unseen or huge."""
    rng, forest, coded = np.random.default_rng(1), estimator.forest_, estimator.rows_.coded
    sums, changed = forest.nodes.sums, np.tile(coded, (2, 1))
    read = np.array([term.feature for term in forest.terms])[sums.terms]
    for place, feature in enumerate(features_of(estimator.columns_)):
        cuts = forest.nodes.thresholds[sums.owners()[read == place]]
        numbers = [*cuts, *np.nextafter(cuts, np.float32(np.inf)), np.nan, 0, 3e38, -3e38]
        cells = numbers if feature.categories is None else [np.nan, UNSEEN, RARE]
        chosen = rng.random(len(changed)) < 0.3
        changed[chosen, place] = rng.choice(cells, chosen.sum())
    # LightGBM reads anything this small as 0.
    return np.concatenate([coded, np.where(np.abs(changed) < 1e-30, np.float32(0), changed)])


def thaw(estimator):
    rows, n_classes = estimator.rows_, len(getattr(estimator, "classes_", ()))
    center, scale = (0.0, 1.0) if n_classes else (rows.targets.mean(), rows.targets.std())
    thawed = Thawed(estimator.forest_, features_of(estimator.columns_), rows.coded, center, scale)
    targets = rows.targets if n_classes else (rows.targets - center) / scale
    return thawed, TreeData(thawed.x, targets, rows.weights, n_classes)


def frozen_loss(estimator, forest):
    """The summed training loss, by the reference back end."""
    rows = estimator.rows_
    answers = part_answers(forest, features_of(estimator.columns_), rows.coded)
    if rows.has_classes:
        return -np.log(answers[np.arange(len(rows)), rows.targets]).sum()
    return np.square(answers[:, 0] - rows.targets).sum() / rows.targets.var()


@parametrize_with_checks(
    [estimator_for(2), estimator_for(0, passes=1, penalty=0.1)],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": "repeating rows changes the bins and a leaf's count"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_task
def test_the_frozen_forest_answers_as_lightgbm_does(n_classes):
    estimator, booster = boosted(n_classes)
    features, rows, coded = features_of(estimator.columns_), estimator.rows_, awkward_rows(estimator)
    assert estimator.forest_.nodes.sums.sizes.max() > 1, "no split reads a set of categories"
    matrix = booster_matrix(features, coded)
    for place, feature in enumerate(features):
        if feature.categories is None:  # the median is NaN if training saw a missing cell
            matrix[np.isnan(matrix[:, place]), place] = np.median(rows.coded[:, place])
    expected, found = booster.predict(matrix), estimator.answer_coded(coded)
    if n_classes == 0:
        expected = rows.targets.mean() + rows.targets.std() * expected
    np.testing.assert_allclose(found if n_classes == 3 else found[:, -1], expected, rtol=1e-5)


@each_task
def test_thawing_and_freezing_change_no_answer(n_classes):
    estimator, _ = boosted(n_classes)
    coded, forest = awkward_rows(estimator), thaw(estimator)[0].freeze()
    found = part_answers(forest, features_of(estimator.columns_), coded)
    np.testing.assert_array_equal(found, estimator.answer_coded(coded))


@each_task
def test_the_engine_starts_from_the_boosted_function(n_classes):
    estimator, _ = boosted(n_classes)
    rows, forest, x = estimator.rows_, (thawed := thaw(estimator)[0]).ensemble, thawed.x
    scores = summed_scores(forest, [tree.leaves(x) for tree in forest.trees], forest.base)
    found = (
        np.exp(log_softmax(scores, axis=1))
        if n_classes
        else rows.targets.mean() + rows.targets.std() * scores
    )
    np.testing.assert_allclose(found, estimator.answer_coded(rows.coded), rtol=1e-6)


@each_task
def test_a_guarded_pass_never_raises_the_objective_of_the_frozen_forest(n_classes):
    estimator, _ = boosted(n_classes)
    thawed, data = thaw(estimator)
    forest, start = thawed.ensemble, leaf_values(thawed.ensemble)

    def objective():
        splits = 0.3 * sum(np.abs(tree.weights).sum() for tree in forest.trees)
        return (
            frozen_loss(estimator, thawed.freeze())
            + splits
            + 25 * np.square(leaf_values(forest) - start).sum()
        )

    curve = [objective()]
    for reported in islice(refining_passes(data, forest, Rule.GUARDED, 0.3, 50.0), 4):
        curve.append(objective())
        assert reported * len(data.x) == pytest.approx(curve[-1], rel=1e-4)
    assert (np.diff(curve) <= 0).all() and curve[-1] < 0.95 * curve[0]


def test_leaves_are_held_near_the_boosted_ones_and_not_near_zero():
    moves = []
    for anchor_penalty in (1.0, 1e9):
        thawed, data = thaw(boosted(0)[0])
        start = leaf_values(thawed.ensemble)
        next(refining_passes(data, thawed.ensemble, Rule.CONSERVATIVE, 3.0, anchor_penalty))
        moves.append(np.abs(leaf_values(thawed.ensemble) - start).max())
    assert moves[0] > 0.01 and moves[1] < 1e-5


def test_splits_that_lose_all_their_weights_are_dropped():
    estimator, _ = boosted(0)
    thawed, data = thaw(estimator)
    reported = next(refining_passes(data, thawed.ensemble, Rule.CONSERVATIVE, 100.0, 1e12))
    forest, splits = thawed.freeze(), 100 * sum(tree.weight_norm() for tree in thawed.ensemble.trees)
    assert 0 < forest.nodes.is_split.sum() < estimator.forest_.nodes.is_split.sum()
    assert forest.nodes.sums.sizes[forest.nodes.is_split].all()
    assert frozen_loss(estimator, forest) == pytest.approx(reported * len(data.x) - splits, rel=1e-4)


@each_task
def test_a_refined_forest_is_saved_whole(n_classes, tmp_path):
    frame, target = table(n_classes)
    estimator = estimator_for(n_classes, passes=1).fit(frame, target)
    expected = estimator.predict_proba(frame) if n_classes else estimator.predict(frame)[:, None]
    np.testing.assert_allclose(
        glasswood.load(export(estimator, tmp_path)).predict(frame).answer, expected, rtol=1e-4
    )


def test_passes_find_a_slanted_boundary_that_boosting_only_approaches():
    x = np.random.default_rng(0).normal(size=(3000, 4))
    y = x.sum(axis=1) > 0
    plain, refined = (
        estimator_for(2, passes=n).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:]) for n in (0, 2)
    )
    assert plain < 0.93 and refined > 0.97


def test_validation_rows_end_the_boosting_of_noise():
    rng = np.random.default_rng(0)
    estimator = HistogramBoostedRegressor(random_state=0).fit(
        rng.normal(size=(1000, 5)), rng.normal(size=1000)
    )
    assert estimator.forest_.nodes.n_trees == estimator.settings_["n_estimators"] < 30
