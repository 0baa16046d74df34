"""The losses with a log link, and exposure."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_tweedie_deviance

import glasswood
from glasswood.errors import InputError
from training import AutoRegressor, FAORegressor, TAORegressor, export
from training.families import make_estimator

pytestmark = pytest.mark.usefixtures("small_students")

TREES = {"depth": 3, "penalty": 0.1, "mode": "conservative", "scaling": "standard", "leaf_penalty": 10.0}
BOOSTED = {"n_estimators": 40, "learning_rate": 0.15, "depth": 3}
STUDENT = {"model": "student", "settings": {"depth": 3, "width": 8, "columns": 3, "steps": 400}}
MODELS = {
    "hist-gb": BOOSTED,
    "gb-tao": TREES | {"n_estimators": 25, "learning_rate": 0.2, "sweeps": 1},
    "fao": TREES | {"n_forests": 3, "n_estimators": 3, "passes": 2},
    "dtn-s": {"width": 8, "depth": 2, "members": 2, "ramps": 2, "epochs": 15, "device": "cpu"},
    "auto": {"plan": [{"model": "hist-gb", "settings": BOOSTED}, STUDENT]},
}
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


def policies(n_rows, loss="poisson", seed=0):
    """The table, its claims and their true means. Risky policies are the short ones, so totals mislead."""
    rng = np.random.default_rng(seed)
    risk, region = rng.uniform(-1, 1, n_rows), rng.choice(["north", "south"], n_rows)
    years = rng.uniform(0.2, 2, n_rows) * np.exp(-risk)
    means = years * np.exp(1.5 * risk + 0.7 * (region == "south"))
    claims = {
        "poisson": rng.poisson(means),
        "gamma": rng.gamma(2, means / 2),
        "tweedie": rng.gamma(2 * rng.poisson(means), 0.5),
    }[loss]
    return (
        pd.DataFrame({"risk": risk, "years": years, "region": region, "idle": rng.random(n_rows)}),
        claims,
        means,
    )


def regressor(model="hist-gb", loss="poisson"):
    return make_estimator(model, "regression", MODELS[model], loss=loss, random_state=0)


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("model", MODELS)
def test_the_answer_is_the_true_rate_times_the_exposure(model, loss):
    (frame, claims, _), (rows, _, means) = policies(4000, loss), policies(500, loss, seed=1)
    estimator = regressor(model, loss).fit(frame, 1000 * claims, exposure="years")
    answers = estimator.predict(rows)
    assert np.abs(np.log(answers / (1000 * means))).mean() < 0.17
    assert answers.sum() == pytest.approx(1000 * means.sum(), rel=0.06)
    np.testing.assert_allclose(estimator.predict(rows.assign(years=3 * rows.years)), 3 * answers, rtol=1e-6)
    assert (estimator.predict(rows.assign(risk=np.linspace(-1e20, 1e20, 500))) > 0).all()


@pytest.mark.parametrize("loss", POWERS)
def test_with_nothing_to_learn_the_rate_minimises_the_deviance(loss):
    frame, claims, _ = policies(300, loss)
    frame, weights = frame[["years"]].assign(same=1.0), np.arange(300) % 3
    answers = regressor("gb-tao", loss).fit(frame, claims, weights, exposure="years").predict(frame)
    below, at, above = (
        mean_tweedie_deviance(claims, factor * answers, sample_weight=weights, power=POWERS[loss])
        for factor in (0.999, 1, 1.001)
    )
    assert at < min(below, above)


@pytest.mark.parametrize("loss", POWERS)
def test_guarded_fao_never_raises_the_deviance(loss):
    frame, claims, _ = policies(800, loss)
    settings = MODELS["fao"] | {"mode": "guarded", "n_forests": 1, "passes": 4}
    curve = FAORegressor(**settings, loss=loss, random_state=0).fit(frame, claims).loss_curve_
    assert (np.diff(curve) <= 1e-9).all() and curve[-1] < curve[0]


def test_auto_reports_the_deviance_of_the_amounts():
    frame, claims, _ = policies(1500)
    auto = AutoRegressor(loss="poisson", time_limit=6, random_state=0).fit(frame, claims, exposure="years")
    valid, answers = auto.validation_
    np.testing.assert_allclose(valid.targets, valid.targets.round(), atol=1e-9)
    wanted = mean_tweedie_deviance(valid.targets, answers[:, 0], power=1)
    assert auto.distillation_.metric == auto.leaderboard_[0].metric == "poisson_deviance"
    assert auto.leaderboard_[0].score == pytest.approx(wanted, rel=0.1)
    assert auto.distillation_.saved == "teacher" or auto.distillation_.student == pytest.approx(wanted)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(auto)).predict(frame), auto.predict(frame))


def test_an_exposure_is_a_name_a_place_or_values():
    frame, claims, _ = policies(500)
    wanted = regressor().fit(frame, claims, exposure="years").predict(frame)
    for same in (1, frame.years, frame.years.tolist()):
        np.testing.assert_array_equal(regressor().fit(frame, claims, exposure=same).predict(frame), wanted)
    without = frame.drop(columns="years")
    rates = regressor().fit(without, claims, exposure=frame.years).predict(without)
    assert np.abs(np.log(rates * frame.years / wanted)).mean() < 0.05


def test_an_exposure_far_from_zero_still_multiplies():
    frame, claims, _ = policies(200)
    frame["years"] += 5e7
    estimator = regressor().fit(frame, claims, exposure="years")
    np.testing.assert_allclose(
        estimator.predict(frame.assign(years=1e8)), 2 * estimator.predict(frame), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("estimator", "claims", "exposure", "message"),
    [
        (regressor(), [1, -2, 0], None, "0 or more, and 1 of 3 are not, such as -2"),
        (regressor(loss="gamma"), [1, 2, 0], None, "tweedie allows 0"),
        (regressor(), [0, 0, 0], None, "all are 0"),
        (regressor(), [1, 2, 0], "risk", "must be above 0"),
        (regressor(), [1, 2, 0], [1, np.nan, 1], "an empty cell"),
        (regressor(), [1, 2, 0], [1, 2], "each of the 3 rows"),
        (regressor(), [1, 2, 0], "region", "column of numbers"),
        (regressor(), [1, 2, 0], "yeers", "did you mean 'years'"),
        (regressor(loss="squared"), [1, 2, 0], "years", "needs a regression with the poisson"),
        (TAORegressor(), [1, 2, 0], "years", "TAORegressor does not have"),
        (AutoRegressor(loss="poisson", monotonic_cst={"years": -1}), [1, 2, 0], "years", "no direction"),
        (AutoRegressor(loss="poisson", plan=[{"model": "cart"}]), [1, 2, 0], None, "cart has no poisson"),
        (AutoRegressor(loss="tweedie", tweedie_power=2.5), [1, 2, 0], None, "tweedie_power must be"),
    ],
)
def test_what_has_no_deviance_or_no_rate_is_refused(estimator, claims, exposure, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(policies(3)[0], claims, exposure=exposure)


def test_a_classifier_has_no_loss_to_choose():
    with pytest.raises(InputError, match="--task regression"):
        make_estimator("auto", "classification", {}, loss="poisson")


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_answers_alike_and_its_layers_end_at_the_answer(model, tmp_path):
    frame, claims, _ = policies(600)
    estimator = regressor(model).fit(frame, claims, exposure="years")
    result = glasswood.load(export(estimator, tmp_path)).predict(frame, explain=["layers"])
    np.testing.assert_allclose(result.values, estimator.predict(frame), rtol=1e-4)
    np.testing.assert_allclose(result.layers[-1].estimate, result.values, rtol=1e-4)
    assert result.layers[0].estimate.mean() == pytest.approx(claims.mean(), rel=0.35)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_the_only_claim_may_fall_among_the_validation_rows(loss):
    frame, held = policies(60)[0], []
    for seed in range(6):
        estimator = regressor(loss=loss).set_params(
            n_estimators="auto", validation_fraction=0.5, random_state=seed
        )
        assert (estimator.fit(frame, np.eye(60)[3]).predict(frame) > 0).all()
        held.append(estimator.validation_[0].targets.any())
    assert any(held)
