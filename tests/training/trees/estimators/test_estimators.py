import json
import subprocess
import sys
import time
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import glasswood
from glasswood.backends.reference.runner import part_answers
from glasswood.columns.kinds import features_of
from glasswood.errors import InputError
from glasswood.store.trees.writer import dump_forests
from tests.support import forests
from tests.support.models import customers, penguins
from training import export
from training.base.job import Aim, Job
from training.trees import estimators
from training.trees.estimators import (
    AdaBoostTAORegressor,
    BaggedTAOClassifier,
    FAOClassifier,
    GradientBoostedTAOClassifier,
    GradientBoostedTAORegressor,
    TAOClassifier,
    TAORegressor,
)
from training.trees.search import Climb

FIXED = {"depth": 3, "penalty": 0.1, "mode": "free", "scaling": "standard", "criterion": "error"}
SMALL = {"n_estimators": 4, "n_forests": 2, "passes": 1, "sweeps": 4, "leaf_penalty": 1.0, "n_jobs": 1}


def small(kind, **changes):
    """Quick, with nothing left to search for."""
    known = kind().get_params()
    settings = FIXED | SMALL | {"learning_rate": 0.5, "random_state": 0}
    if "max_leaves" in known:  # histogram boosting, whose passes have modes of their own
        settings |= {"mode": "guarded", "n_estimators": 8}
    return kind(**{name: value for name, value in settings.items() if name in known} | changes)


ALL = [small(getattr(estimators, name)) for name in estimators.__all__]
VARIANTS = [
    small(TAORegressor, leaves="linear"),
    small(AdaBoostTAORegressor, leaves="linear"),
    small(FAOClassifier, tree_per_class=True),
    small(BaggedTAOClassifier, mode="conservative", criterion="brier"),
]


def name_of(estimator):
    return type(estimator).__name__


def expected_failures(estimator):
    reason = "random starts and validation rows are drawn by row, so a weight of 2 is not a repeated row"
    failures = {"check_sample_weight_equivalence_on_dense_data": reason}
    if "leaf_penalty" not in estimator.get_params():
        failures["check_class_weight_classifiers"] = (
            "a pure leaf votes for its class, however light; scikit-learn's own trees pass only because "
            "the check gives them min_weight_fraction_leaf"
        )
    if "max_leaves" in estimator.get_params():
        failures["check_class_weight_classifiers"] = "the calibrator undoes the class weights"
    return failures


@parametrize_with_checks(ALL, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def penguin_task(estimator):
    frame, species = penguins()
    if is_classifier(estimator):
        return frame, species
    frame = frame.assign(species=species).dropna(subset="body_mass_g")
    return frame, frame.pop("body_mass_g")


@pytest.mark.parametrize("estimator", ALL + VARIANTS, ids=name_of)
def test_the_saved_model_and_its_json_answer_as_the_estimator_does(estimator, tmp_path):
    frame, target = penguin_task(estimator)
    estimator = clone(estimator).set_params(**{"calibrate": False} if is_classifier(estimator) else {})
    version = export(estimator.fit(frame, target), tmp_path)
    expected = (
        estimator.predict_proba(frame) if is_classifier(estimator) else estimator.predict(frame)[:, None]
    )

    result = glasswood.load(tmp_path).predict(frame, explain=["layers"], top_nodes=0)
    np.testing.assert_allclose(result.answer, expected, rtol=1e-5, atol=1e-5)
    for layer in result.layers:
        np.testing.assert_allclose(layer.membership.sum(axis=1), 1, atol=1e-5)
    (forest,) = json.loads((version / "trees.json").read_text())["forests"]
    walked = [forests.predict(forest, row) for row in forests.rows_of(frame)]
    np.testing.assert_allclose(walked, expected, rtol=1e-5, atol=1e-5)
    assert len(estimator.loss_curve_) > 1


@pytest.mark.parametrize("name", estimators.__all__)
def test_untuned_it_predicts_new_rows_well(name):
    estimator = getattr(estimators, name)(random_state=0)
    frame, target = penguin_task(estimator)
    new = np.arange(len(frame)) % 3 == 0
    estimator.fit(frame[~new], target[~new])
    assert estimator.score(frame[new], target[new]) > (0.92 if is_classifier(estimator) else 0.75)
    # What it chose, given as parameters, makes the same model.
    again = clone(estimator).set_params(**estimator.settings_).fit(frame[~new], target[~new])
    assert dumped(again) == dumped(estimator)


def dumped(estimator):
    return dump_forests([estimator.forest_], estimator.columns_)


def test_the_search_picks_the_mode_that_suits_the_table():
    x = np.random.default_rng(0).normal(size=(1500, 12))
    oblique = x[:, :6].sum(axis=1) > 0
    thresholds = (x[:, :3] > [0.4, -0.3, 0.1]) @ [1, 2, 4]
    modes = [TAOClassifier(random_state=0).fit(x, y) for y in (oblique, thresholds)]
    assert modes[0].forest_.nodes.sums.sizes[0] >= 6
    assert modes[1].settings_["mode"] == "conservative"


def test_a_table_that_only_wants_depth_is_not_left_in_the_conservative_mode():
    def loss(settings):
        return np.full(100, 1 / min(settings["depth"], 12) + 0.001 * (settings["mode"] == "conservative"))

    estimator = TAORegressor(scaling="standard")
    climb = Climb({"depth": 8, "penalty": 0.1, "mode": "free"}, loss, lambda: False)
    estimator._climb(climb, Job((), 0, 0), np.zeros(10_000))
    assert climb.best == {"depth": 12, "penalty": 0.1, "mode": "free"}


@pytest.mark.parametrize("kind", [TAOClassifier, TAORegressor, FAOClassifier, estimators.FAORegressor])
def test_the_guarded_curve_falls_and_never_rises(kind):
    frame, churn = customers()
    estimator = small(
        kind, mode="guarded", depth=5, sweeps=8, **{"passes": 6} if "FAO" in kind.__name__ else {}
    )
    curve = estimator.fit(frame, churn).loss_curve_
    assert np.diff(curve).max() <= 1e-6 * curve[0]  # the guard adds up float32 differences
    assert curve[-1] < curve[0]


def test_boosting_stops_when_validation_rows_stop_gaining():
    rng = np.random.default_rng(0)
    estimator = small(GradientBoostedTAORegressor, n_estimators="auto")
    estimator.fit(rng.normal(size=(400, 4)), rng.normal(size=400))
    assert estimator.forest_.nodes.n_trees == len(estimator.curves_["validation"]) < 5


def test_linear_leaves_fit_a_bent_plane():
    x = np.random.default_rng(0).normal(size=(3000, 3))
    y = 1e6 + 100 * np.where(x[:, 0] + x[:, 1] > 0, 3 * x[:, 2] + 9, x[:, 0] - x[:, 2])
    scores = [
        small(TAORegressor, depth=1, sweeps=10, leaves=leaves)
        .fit(x[:2000], y[:2000])
        .score(x[2000:], y[2000:])
        for leaves in ("constant", "linear")
    ]
    assert scores[0] < 0.85 < 0.98 < scores[1]


@pytest.mark.parametrize("scaling", ["standard", "global"])
def test_linear_leaves_follow_a_trend_but_not_a_long_tail(scaling, tmp_path):
    rng = np.random.default_rng(0)
    day, load = rng.uniform(0, 10, 2000), rng.lognormal(size=2000)
    tree = small(TAORegressor, depth=1, leaves="linear", leaf_penalty=0.01, scaling=scaling)
    export(tree.fit(np.column_stack([day, load]), 2 * day + load), tmp_path)
    beyond = np.array([[20, 1], [5, 1000 * load.max()]])
    expected = pytest.approx([2 * 20 + 1, 2 * 5 + load.max()], rel=0.02)
    assert tree.predict(beyond) == expected
    assert glasswood.load(tmp_path).predict(beyond).answer.ravel() == expected


@pytest.mark.parametrize("estimator", ALL, ids=name_of)
def test_heavier_rows_win_where_rows_disagree(estimator):
    x = np.tile(np.random.default_rng(0).normal(size=(200, 2)), (2, 1))
    y = np.concatenate([x[:200, 0] > 0, x[:200, 0] < 0]).astype(int)
    for heavy in (slice(200), slice(200, None)):
        weights = np.ones(400)
        weights[heavy] = 20
        assert (clone(estimator).fit(x, y, weights).predict(x[heavy]).round() == y[heavy]).mean() > 0.9


PARALLEL = [
    small(BaggedTAOClassifier),
    small(FAOClassifier, n_forests=3),
    small(GradientBoostedTAOClassifier, tree_per_class=True),
]


@pytest.mark.parametrize("estimator", PARALLEL, ids=name_of)
def test_the_number_of_threads_does_not_change_the_model(estimator):
    changes = [{"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1}]
    one, three, reseeded = (dumped(clone(estimator).set_params(**c).fit(*penguins())) for c in changes)
    assert one == three != reseeded


def test_members_can_train_in_other_processes():
    estimator = small(FAOClassifier, n_jobs=2, calibrate=False)
    with joblib.parallel_config(backend="loky"):
        elsewhere = dumped(clone(estimator).fit(*penguins()))
    assert elsewhere == dumped(estimator.fit(*penguins()))


@pytest.mark.parametrize("name", [name for name in estimators.__all__ if name.endswith("AOClassifier")])
def test_past_the_deadline_it_returns_its_first_member(name):
    job, rows = job_and_rows(deadline=time.monotonic())
    fit = getattr(estimators, name)()._search(job, rows, rows)
    assert fit.part.nodes.n_trees == len(fit.curves["training"]) == 1
    assert (part_answers(fit.part, job.features, rows.coded).argmax(axis=1) == rows.targets).mean() >= 0.7


def job_and_rows(**options):
    fitted = small(TAOClassifier).fit(*customers())
    return Job(features_of(fitted.columns_), 2, 0, **options), fitted.rows_


def test_a_search_goes_by_the_metric_that_it_is_given():
    class LikesCaution(Aim):
        def loss(self, answers, rows):
            return answers.std()

    for estimator, setting in (
        (small(TAOClassifier, depth="auto"), "depth"),
        (small(GradientBoostedTAOClassifier, n_estimators="auto"), "n_estimators"),
    ):
        job, rows = job_and_rows(aim=LikesCaution("caution"))
        assert estimator._search(job, rows, rows).settings[setting] == 1
        assert estimator._search(replace(job, aim=None), rows, rows).settings[setting] > 1


@pytest.mark.parametrize("estimator", ALL, ids=name_of)
def test_awkward_tables_train_and_export(estimator, tmp_path):
    frame = pd.DataFrame({"same": [1.0] * 6, "empty": np.nan, "huge": [-3e38, 0, 1, 2, 3, 3e38]})
    for columns in (["same", "empty"], ["same", "huge"]):
        fitted = clone(estimator).fit(frame[columns], [0, 0, 0, 1, 1, 1])
        export(fitted, tmp_path)
        assert np.isfinite(glasswood.load(tmp_path).predict(frame, explain=["layers", "path"]).answer).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 0}, "depth must be a whole number from 1 to 20, or 'auto', got 0"),
        ({"penalty": -1}, "penalty must be a number from 0"),
        ({"mode": "fast"}, "mode must be 'free' or 'guarded' or 'conservative' or 'auto'"),
        ({"n_estimators": "auto"}, "n_estimators must be a whole number"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_parameter_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        FAOClassifier(**settings).fit(*penguins())


def test_training_a_forest_does_not_load_torch():
    script = (
        "import sys, training; training.FAOClassifier(n_forests=1).fit([[0], [1]], [0, 1]); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
