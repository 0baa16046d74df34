"""`train`'s monotone columns, losses, exposure and intervals, as the saved model shows them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from glasswood.errors import ModelError
from tests.support.commands import run_glasswood
from tests.support.models import customers
from training.exporting import trained_of
from training.saving.export import save
from training.trees.estimators import HistogramBoostedClassifier, HistogramBoostedRegressor

pytestmark = pytest.mark.usefixtures("small_students")


def train(frame, tmp_path, *flags, model="hist-gb"):
    frame.to_csv(tmp_path / "in.csv", index=False)
    return run_glasswood(
        "train", tmp_path / "in.csv", "--target", "y", "--out", tmp_path / "m", "--model", model, *flags
    )


def facts(tmp_path):
    return json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)


def churn():
    frame, target = customers()
    return frame.assign(y=np.where(target, "yes", "no"))


def claims(n_rows=3000, seed=0, least_years=0.1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.uniform(0, 1, n_rows), "years": least_years + rng.random(n_rows)})
    return frame.assign(y=rng.poisson(frame.years / frame.years.mean() * np.exp(1 - 2 * frame.age)))


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_directions_are_those_of_the_positive_class(positive, tmp_path):
    rising, falling = ("charge", "tenure") if positive == "yes" else ("tenure", "charge")
    ran = train(churn(), tmp_path, "--positive", positive, "--increasing", rising, "--decreasing", falling)
    assert ran.status == 0 and "check the direction" not in ran.out
    model, rows = glasswood.load(tmp_path / "m", device="cpu"), customers(50, seed=1)[0]
    for column, sign in ((rising, 1), (falling, -1)):
        swept = [model.predict(rows.assign(**{column: x})).probabilities for x in range(-10, 150, 2)]
        steps = sign * np.diff(np.array(swept)[:, :, model.classes.index(positive)], axis=0)
        assert steps.min() > -1e-6 and steps.sum(axis=0).mean() > 0.1
    assert (facts(tmp_path)["increasing"], facts(tmp_path)["decreasing"]) == ([rising], [falling])
    for out in ran.out, run_glasswood("inspect", tmp_path / "m").out:
        assert f"the probability of {positive!r} never falls with {rising}" in out


def test_a_direction_that_runs_against_the_table_is_pointed_out(tmp_path):
    ran = train(churn(), tmp_path, "--positive", "no", "--decreasing", "tenure", "--increasing", "noise")
    (warning,) = (line for line in ran.out.splitlines() if "check the direction and --positive" in line)
    assert "'tenure' is --decreasing" in warning and "'no', rises with it" in warning


def test_an_order_that_the_parameters_do_not_keep_is_neither_saved_nor_loaded(tmp_path):
    free = HistogramBoostedClassifier(random_state=0).fit(*customers())
    claimed = replace(trained_of(free), directions={"tenure": 1})
    with pytest.raises(ModelError, match="cannot be proved increasing in 'tenure'"):
        save(claimed, tmp_path / "m", target=None, positive=None, threshold=None)
    assert not (tmp_path / "m").exists()
    manifest = training.export(free, tmp_path / "m", positive=True) / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"increasing": ["tenure"]}))
    with pytest.raises(ModelError, match="cannot be proved increasing in 'tenure'"):
        glasswood.load(tmp_path / "m")


def test_export_makes_the_class_of_monotonic_cst_the_positive_one(tmp_path):
    frame, churned = customers()
    commoner = churned if churned.mean() > 0.5 else ~churned
    estimator = HistogramBoostedClassifier(monotonic_cst={"noise": 1}).fit(frame, commoner)
    training.export(estimator, tmp_path / "m")
    assert (facts(tmp_path)["positive"], facts(tmp_path)["increasing"]) == (True, ["noise"])


@pytest.mark.parametrize("least_years", [0.1, 1e6], ids=["plain", "large enough for an offset"])
def test_the_answer_is_a_rate_times_the_exposure(least_years, tmp_path):
    frame = claims(least_years=least_years)
    ran = train(frame, tmp_path, "--loss", "poisson", "--exposure", "years", "--decreasing", "age")
    assert ran.status == 0, ran.err
    model = glasswood.load(tmp_path / "m", device="cpu")
    values, doubled = (model.predict(frame.assign(years=frame.years * k)).values for k in (1, 2))
    np.testing.assert_allclose(doubled, 2 * values, rtol=1e-5)
    truth = frame.years / frame.years.mean() * np.exp(1 - 2 * frame.age)
    assert values.min() > 0 and np.abs(values / truth - 1).mean() < 0.15
    found = facts(tmp_path)
    assert (found["task"], found["loss"], found["exposure"]) == ("regression", "poisson", "years")
    assert 0.9 < found["scores"]["metrics"]["poisson_deviance"] < 1.3


@pytest.mark.parametrize("in_valid", [False, True])
@pytest.mark.parametrize(("cell", "complaint"), [({"y": -1}, "0 or more"), ({"years": 0}, "must be above 0")])
def test_a_row_with_no_deviance_is_refused_before_any_fit(cell, complaint, in_valid, tmp_path, monkeypatch):
    monkeypatch.setattr(HistogramBoostedRegressor, "fit_coded", None)
    good = claims(99)
    bad = pd.concat([good, good[:1].assign(**cell)])
    bad.to_csv(tmp_path / "valid.csv", index=False)
    flags = ["--loss", "poisson", "--exposure", "years", *["--valid", tmp_path / "valid.csv"] * in_valid]
    ran = train(good if in_valid else bad, tmp_path, *flags)
    assert ran.status == 2 and complaint in ran.err and "1 of 100" in ran.err
    assert ("--valid:" in ran.err) == in_valid


def test_a_manifest_whose_fields_contradict_the_model_is_refused(tmp_path):
    assert train(claims(500), tmp_path, "--task", "regression").status == 0
    file = tmp_path / "m/1/model.json"
    manifest = json.loads(file.read_text())
    stray = {"feature": "nothing", "edges": [], "logs": [0, 0]}
    for change, complaint in (
        ({"exposure": "nothing"}, "`exposure` must name a column"),
        ({"variance_power": 0.5}, "`variance_power` must be 0"),
        ({"increasing": ["age"], "decreasing": ["age"]}, "both `increasing` and `decreasing`"),
        ({"increasing": ["nothing"]}, "no such column"),
        ({"intervals": manifest["intervals"] | {"factors": [stray]}}, "`intervals` must read"),
    ):
        file.write_text(json.dumps(manifest | change))
        with pytest.raises(ModelError, match=complaint):
            glasswood.load(tmp_path / "m")


def test_the_tweedie_power_is_stored(tmp_path):
    assert train(claims(500), tmp_path, "--loss", "tweedie", "--set", "tweedie_power=1.2").status == 0
    assert json.loads((tmp_path / "m/1/model.json").read_text())["variance_power"] == 1.2


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--increasing", "tenur"], "did you mean 'tenure'"),
        (["--increasing", "tenure", "--decreasing", "Tenure"], "both --increasing and --decreasing"),
        (["--increasing", "y"], "both --target and --increasing"),
        (["--decreasing", "noise", "--drop", "noise"], "both --drop and --decreasing"),
        (["--increasing", "contract"], "'contract' is read as a category"),
        (["--increasing", "same"], "'same' is left out"),
        (["--increasing", "tenure", "--model", "cart"], "cart cannot guarantee"),
        (["--increasing", "tenure", "--set", 'monotonic_cst={"noise": 1}'], "cannot be combined"),
        (["--exposure", "tenure"], "--exposure needs --loss"),
        (["--exposure", "tenure", "--loss", "poisson", "--increasing", "tenure"], "both --exposure and"),
        (["--loss", "poisson", "--task", "classification"], "is for a regression"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(flags, complaint, tmp_path):
    ran = train(churn().assign(same=1), tmp_path, *flags)
    assert (ran.status, complaint in ran.err) == (2, True), ran.err
    assert not (tmp_path / "m").exists()


def test_a_deviance_is_a_metric_only_of_its_own_loss(tmp_path):
    flags = "--loss", "poisson", "--metric"
    assert "use poisson_deviance, rmse" in train(claims(300), tmp_path, *flags, "gamma_deviance").err
    assert train(claims(300), tmp_path, *flags, "poisson_deviance").status == 0


def noisy_line(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, n_rows)
    return pd.DataFrame({"x": x, "y": 5 * x + (0.1 + x) * rng.normal(size=n_rows)})


@pytest.mark.parametrize("way", ["train", "valid", "export"])
def test_stored_intervals_cover_new_rows(way, tmp_path):
    frame, new = noisy_line(4000, 0), noisy_line(5000, 1)
    if way == "export":
        training.export(HistogramBoostedRegressor(random_state=0).fit(frame[["x"]], frame.y), tmp_path / "m")
    else:
        noisy_line(800, 2).to_csv(tmp_path / "valid.csv", index=False)
        assert train(frame, tmp_path, *["--valid", tmp_path / "valid.csv"] * (way == "valid")).status == 0
    result = glasswood.load(tmp_path / "m", device="cpu").predict(new[["x"]], interval=0.9)
    assert 0.86 < ((result.lower <= new.y) & (new.y <= result.upper)).mean() < 0.94


def test_a_student_has_intervals_only_if_it_had_labels(tmp_path):
    frame = noisy_line(400, 0)
    assert train(frame, tmp_path).status == 0
    frame[["x"]].to_csv(tmp_path / "bare.csv", index=False)
    for data, has_intervals in (("in.csv", True), ("bare.csv", False)):
        ran = run_glasswood(
            "distill", tmp_path / "m/1", tmp_path / data, "--out", tmp_path / "m", "--time-limit", 1
        )
        assert ran.status == 0, ran.err
        found = facts(tmp_path)
        assert (found["intervals"] is not None) == has_intervals
        assert found["distillation"]["against"] == ("labels" if has_intervals else "teacher")
