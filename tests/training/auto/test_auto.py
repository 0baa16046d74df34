import json
import pkgutil
import signal
import time
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import glasswood
from glasswood.store.versions import list_versions
from tests.support.commands import run_glasswood
from tests.support.models import PENGUINS_CSV, customers, penguins
from training import AutoClassifier, AutoRegressor, export
from training.auto import search
from training.auto.blending import choose_blend
from training.auto.candidates import Candidate
from training.auto.refit import using_spare_time
from training.auto.trials import Learner, Trial
from training.base.job import Aim, Fit
from training.rows import Rows, fold_numbers

STUMP = Candidate("stump", "tao", {"depth": 1, "mode": "conservative"}, 0.2)
FOREST = Candidate("forest", "bagged-tao", {"depth": 4, "n_estimators": 8}, 0.2)


@pytest.fixture(autouse=True)
def no_student(monkeypatch):
    """These tests are of the search for a teacher."""
    monkeypatch.setattr("training.auto.estimator.shapes", lambda *sizes: [])


@pytest.fixture
def two_candidates(monkeypatch):
    monkeypatch.setattr(search, "candidates", lambda *sizes: [STUMP, FOREST])


@pytest.fixture
def fits(monkeypatch):
    """The rows that each fit is given."""
    seen, real = [], Learner.fit
    monkeypatch.setattr(search, "warm_up", lambda *arguments: None)

    def fit(self, job, rows, valid=None):
        seen.append(rows)
        return real(self, job, rows, valid)

    monkeypatch.setattr(Learner, "fit", fit)
    return seen


def blend_of(answers, truth, affordable=lambda keys: True, aim=None):
    rows = Rows(np.zeros((len(truth), 1), np.float32), truth, np.ones(len(truth)))
    answers = {name: values[:, None] for name, values in answers.items()}
    return choose_blend(answers, rows, aim, len, affordable).weights


@pytest.mark.parametrize("aim", [None, Aim("mae")])
def test_models_with_independent_errors_are_blended_and_a_useless_one_is_not(aim):
    truth, *errors = np.random.default_rng(0).normal(size=(3, 2000))
    answers = {"a": truth + errors[0], "b": truth + 1.5 * errors[1], "worse": truth + 2 * errors[0]}
    weights = blend_of(answers, truth, aim=aim)
    assert set(weights) == {"a", "b"} and weights["a"] == pytest.approx(1.5**2 / (1 + 1.5**2), abs=0.08)
    assert blend_of(answers, truth, affordable=lambda keys: len(keys) < 2) == {"a": 1.0}


def test_of_two_equal_models_the_smaller_is_kept():
    truth, error = np.random.default_rng(0).normal(size=(2, 500))
    assert blend_of({"the larger": truth + error, "small": truth + error}, truth) == {"small": 1.0}


@pytest.mark.parametrize(("name", "is_kept"), [("b", True), ("b" * 100_000, False)], ids=["quick", "slow"])
def test_a_small_but_certain_gain_must_be_worth_its_time(name, is_kept):
    truth, shared, *own = np.random.default_rng(0).normal(size=(4, 50_000))
    answers = {"a": truth + shared + own[0] / 8, name: truth + shared + own[1] / 8}  # together 0.8 % better
    assert (name in blend_of(answers, truth)) == is_kept


def test_folds_keep_groups_whole_and_deal_classes_evenly():
    targets = np.repeat([0, 1], [80, 20])
    rows = Rows(np.zeros((100, 1), np.float32), targets, np.ones(100))
    assert np.bincount(fold_numbers(rows, 4, 0)[targets == 1]).tolist() == [5, 5, 5, 5]
    grouped = fold_numbers(Rows(rows.coded, targets, rows.weights, groups=np.arange(100) // 10), 4, 0)
    assert (grouped.reshape(10, 10).std(axis=1) == 0).all() and len(set(grouped)) == 4


def test_the_better_model_wins_and_its_plan_rebuilds_it(two_candidates, fits):
    frame, species = penguins()
    auto = AutoClassifier(random_state=0).fit(frame, species)
    assert [line.name for line in auto.leaderboard_] == ["forest", "stump"]
    assert [step["model"] for step in auto.settings_["plan"]] == ["bagged-tao"]
    assert len(fits[-1]) == len(frame)
    again = AutoClassifier(plan=json.loads(json.dumps(auto.settings_["plan"])), random_state=0).fit(
        frame, species
    )
    assert not again.leaderboard_
    np.testing.assert_array_equal(again.parts_[0][1].nodes.thresholds, auto.parts_[0][1].nodes.thresholds)


def test_with_times_no_fit_before_the_last_sees_the_latest_rows(two_candidates, fits, tmp_path):
    frame, churn = customers()
    frame.assign(churn=churn, day=np.arange(len(frame)) // 3).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--target", "churn", "--model", "auto", "--time", "day", "--out", tmp_path / "m"]
    ran = run_glasswood("train", tmp_path / "t.csv", *flags)
    assert ran.status == 0 and "µs a row" in ran.out and "the latest rows" in ran.out
    assert [rows.times.max() < 130 for rows in fits[:2]] == [True, True]
    assert all(len(rows) == len(frame) for rows in fits[2:])


def test_half_of_a_validation_file_chooses_and_the_other_half_scores(two_candidates, tmp_path):
    """The second column matters in the table and not in the file, where the stump is therefore better."""
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    rows = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 4.0 * (x[:, 0] > 0) + 0.01 * x[:, 0]})
    rows[:600].assign(y=rows.y + 2 * x[:, 1]).to_csv(tmp_path / "table.csv", index=False)
    rows[600:].to_csv(tmp_path / "later.csv", index=False)

    def trained(*flags):
        ran = run_glasswood("train", tmp_path / "table.csv", "--target", "y", "--out", tmp_path / "m", *flags)
        assert ran.status == 0
        return json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)

    assert [step["model"] for step in trained()["settings"]["plan"]] == ["bagged-tao"]
    found = trained("--valid", tmp_path / "later.csv")
    assert [step["model"] for step in found["settings"]["plan"]] == ["tao"]
    assert (found["rows"], found["scores"]["rows"]) == (600, 200)
    # The file's halves would share groups, so it then only scores.
    assert trained("--valid", tmp_path / "later.csv", "--group", "b")["scores"]["rows"] == 400


def test_only_what_was_cut_short_grows_and_only_into_spare_time():
    def trial(candidate, trees, cut_short):
        return Trial(candidate, Fit(None, cut_short=cut_short), {"n_estimators": trees}, 100, 10.0, 1.0)

    boosted = Candidate("boosted", "gb-tao")
    winners = [trial(boosted, 100, True), trial(boosted, 100, False)]
    sizes = {
        seconds: [grown.settings["n_estimators"] for grown in using_spare_time(winners, 100, seconds)]
        for seconds in (15, 25, 1000)
    }
    assert sizes == {15: [100, 100], 25: [150, 100], 1000: [200, 100]}
    assert using_spare_time([trial(FOREST, 6, True)], 100, 1000)[0].settings == {"n_estimators": 8}


def test_compiling_is_not_charged_to_the_limit(two_candidates, monkeypatch):
    real, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(skipped))
    monkeypatch.setattr(search, "warm_up", lambda *arguments: skipped.append(1000))
    assert len(AutoClassifier(random_state=0).fit(*penguins()).leaderboard_) == 2


@pytest.mark.parametrize("at", ["the second candidate", "the refit"])
def test_an_interrupted_search_leaves_its_best_model(two_candidates, monkeypatch, tmp_path, at):
    real = Learner.fit

    def fit(self, job, rows, valid=None):
        if len(rows) == 344 or (
            at != "the refit" and job.deadline and "Bagged" in type(self._estimator).__name__
        ):
            raise KeyboardInterrupt
        return real(self, job, rows, valid)

    monkeypatch.setattr(Learner, "fit", fit)
    ran = run_glasswood(
        "train", PENGUINS_CSV, "--target", "species", "--model", "auto", "--out", tmp_path / "m"
    )
    assert ran.status == 0 and "Interrupted" in ran.out
    frame, species = penguins()
    accuracy = (glasswood.load(tmp_path / "m").predict(frame).labels == species).mean()
    assert json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)["rows"] < 0.7 * len(frame)
    assert accuracy > (0.95 if at == "the refit" else 0.7)


def test_the_latency_bound_rules_out_the_slow(two_candidates, monkeypatch):
    monkeypatch.setattr(
        "training.auto.trials.microseconds_per_row", lambda part, *_: len(part.member_weights)
    )
    assert [step["model"] for step in AutoClassifier(max_latency=5).fit(*penguins()).settings_["plan"]] == [
        "tao"
    ]
    with pytest.raises(glasswood.InputError, match="the fastest, stump, takes 1"):
        AutoClassifier(max_latency=0.5).fit(*penguins())


def test_an_interrupted_retraining_is_saved_but_not_made_current(two_candidates, monkeypatch, tmp_path):
    command = ["train", PENGUINS_CSV, "--target", "species", "--out", tmp_path / "m"]
    run_glasswood(*command, "--model", "cart")
    monkeypatch.setattr("training.auto.teacher.refits", Mock(side_effect=KeyboardInterrupt))
    assert "not current" in run_glasswood(*command).out
    assert glasswood.load(tmp_path / "m").version == 1 and glasswood.load(tmp_path / "m/2").version == 2
    with pytest.warns(UserWarning, match="Interrupted"):
        AutoClassifier().fit(*penguins())


@pytest.mark.parametrize(
    ("how", "at", "times"),
    [
        (signal.SIGINT, "training.base.classifier.calibrated", 1),
        (signal.SIGTERM, "training.base.classifier.calibrated", 2),
        (signal.SIGTERM, "training.saving.export.add_version", 1),
        (signal.SIGINT, "training.saving.export.add_version", 2),
    ],
)
def test_a_signal_after_the_search_loses_nothing_unless_repeated(
    two_candidates, monkeypatch, tmp_path, how, at, times
):
    command = ["train", PENGUINS_CSV, "--target", "species", "--out", tmp_path]
    run_glasswood(*command, "--model", "cart")
    real, to_send = pkgutil.resolve_name(at), [how] * times

    def signalled(*arguments):
        while to_send:
            signal.raise_signal(to_send.pop())
        return real(*arguments)

    monkeypatch.setattr(at, signalled)
    before = signal.signal(how, signal.default_int_handler)
    try:
        ran = run_glasswood(*command)
        assert signal.getsignal(how) is signal.default_int_handler
    finally:
        signal.signal(how, before)
    assert (ran.status, list_versions(tmp_path)) == ((0, [1, 2]) if times == 1 else (130, [1]))
    assert glasswood.load(tmp_path).version == 1


def test_a_refit_that_breaks_the_latency_bound_is_not_kept(two_candidates, monkeypatch):
    monkeypatch.setattr("training.auto.trials.microseconds_per_row", lambda *_: 1.0)
    monkeypatch.setattr("training.auto.teacher.microseconds_per_row", lambda *_: 6.0)
    with pytest.warns(UserWarning, match="too slow"):
        auto = AutoClassifier(max_latency=5, random_state=0).fit(*penguins())
    assert auto.parts_[0][1] is auto._winners[0].fit.part


def test_one_failing_candidate_does_not_lose_the_search(monkeypatch):
    failing = Candidate("failing", "dtn-s", {"depth": -1})
    monkeypatch.setattr(search, "candidates", lambda *sizes: [FOREST, failing])
    with pytest.warns(UserWarning, match="Left out the failing: depth must be"):
        assert AutoClassifier(random_state=0).fit(*penguins()).score(*penguins()) > 0.95


def test_with_one_group_it_still_searches_and_says_how(two_candidates):
    frame, species = penguins()
    with pytest.warns(UserWarning, match="random rows did the choosing"):
        auto = AutoClassifier(random_state=0).fit(frame, species, groups=np.zeros(len(frame)))
    assert len(auto.leaderboard_) == 2


def test_a_gpu_that_cannot_be_used_is_refused_before_any_fit(two_candidates, fits):
    with pytest.raises(glasswood.InputError, match="CPU only"):
        AutoRegressor(device="cuda").fit(np.eye(50), np.arange(50.0))
    assert not fits


def test_labels_that_tie_are_told_apart_by_their_probabilities(monkeypatch, tmp_path):
    """No row is likelier positive than not, so every model's F1 is 0."""
    boosted = Candidate("boosted", "gb-tao", {"mode": "conservative", "depth": 2}, searches=True)
    monkeypatch.setattr(search, "candidates", lambda *sizes: [boosted])
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(6000, 2))
    pd.DataFrame(x).add_prefix("c").assign(y=rng.random(6000) < 0.25 * x[:, 0] ** 4).to_csv(
        tmp_path / "t.csv", index=False
    )
    run_glasswood("train", tmp_path / "t.csv", "--target", "y", "--metric", "f1", "--out", tmp_path / "m")
    found = json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)
    assert found["settings"]["plan"][0]["settings"]["n_estimators"] > 3


def test_a_sample_keeps_a_rare_class_and_its_true_share():
    targets = np.repeat([0, 1], [99_980, 20])
    some = Rows(np.zeros((100_000, 1), np.float32), targets, np.ones(100_000)).sample_keeping_rare_classes(
        1000, 0
    )
    assert np.bincount(some.targets).tolist() == [999, 20]
    assert np.average(some.targets, weights=some.weights) == pytest.approx(targets.mean())


def test_class_weights_are_undone(two_candidates):
    frame, churn = customers(2000)
    auto = AutoClassifier(class_weight={True: 10}, random_state=0).fit(frame, churn)
    assert auto.predict_proba(frame)[:, 1].mean() == pytest.approx(churn.mean(), abs=0.04)


def test_the_real_candidates_on_a_regression(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_ENOUGH_ROWS_FOR_VALUES", 100)  # two folds, not five
    x = np.random.default_rng(0).uniform(-1, 1, (500, 3))
    y = np.sin(2 * (x[:, 0] + x[:, 1])) + (x[:, 2] > 0)
    auto = AutoRegressor(time_limit=60, random_state=0).fit(x[:400], y[:400])
    assert auto.score(x[400:], y[400:]) > 0.85
    np.testing.assert_allclose(
        glasswood.load(export(auto, tmp_path)).predict(x).values, auto.predict(x), atol=1e-4
    )


@pytest.mark.parametrize("n_rows", [20, 60])
def test_the_real_candidates_on_few_rows_with_a_class_of_one(n_rows, monkeypatch, tmp_path):
    monkeypatch.setattr("training.networks.presets._LEAST_STEPS", 100)
    x = np.random.default_rng(0).normal(size=(n_rows, 2))
    y = np.where(x[:, 0] > 0, "high", "low")
    y[0] = "odd"
    model = glasswood.load(export(AutoClassifier(time_limit=10, random_state=0).fit(x, y), tmp_path))
    assert model.classes == ("high", "low", "odd")
    assert model.predict(np.array([[1.0, 0], [-1, 0]])).labels.tolist() == ["high", "low"]


def test_idle_columns_are_left_out_and_the_plan_says_so(monkeypatch):
    boosted = Candidate("boosted", "gb-tao", {"mode": "conservative", "depth": 4}, narrows=True)
    monkeypatch.setattr(search, "candidates", lambda *sizes: [boosted, FOREST])
    monkeypatch.setattr(search, "_ENOUGH_ROWS_FOR_VALUES", 400)  # two folds, not five
    x = np.random.default_rng(0).normal(size=(1200, 30))
    frame, y = pd.DataFrame(x).add_prefix("c"), x[:, 3] * x[:, 7] + x[:, 3] + x[:, 7]
    auto = AutoRegressor(random_state=0).fit(frame, y)
    plan = json.loads(json.dumps(auto.settings_["plan"]))
    assert all({"c3", "c7"} <= set(step["features"]) and len(step["features"]) < 8 for step in plan)
    idle = frame.columns.difference(plan[0]["features"])
    again = AutoRegressor(plan=plan, random_state=0).fit(frame, y)
    np.testing.assert_allclose(again.predict(frame.assign(**dict.fromkeys(idle, 0.0))), auto.predict(frame))


@pytest.mark.parametrize(
    "plan",
    [
        "dtn-s",
        [],
        [{"model": "auto"}],
        [{"model": "tao", "weight": -1}],
        [{"model": "tao", "features": ["x"]}],
    ],
)
def test_a_bad_plan_is_named(plan):
    with pytest.raises(glasswood.InputError, match="plan"):
        AutoClassifier(plan=plan).fit(*penguins())
