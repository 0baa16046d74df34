"""What only a regression has: intervals, and an exposure."""

import numpy as np
import pandas as pd
import pytest

import glasswood
from tests.support.commands import run_glasswood
from tests.support.models import ROOT

ROW = {"age": 30, "region": "north", "years": 2.0}


def policies(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "region": rng.choice(["north", "south"], n_rows),
            "years": rng.uniform(0.2, 5, n_rows).round(2),
        }
    )
    rate = 300 / frame.age * np.where(frame.region == "north", 2, 1)
    return frame.assign(claims=rng.poisson(rate * frame.years))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    policies(5000, 0).to_csv(folder / "train.csv", index=False)
    flags = "--model", "hist-gb", "--loss", "poisson", "--exposure", "years"
    ran = run_glasswood(
        "train", folder / "train.csv", "--target", "claims", "--out", folder / "model", *flags
    )
    assert ran.status == 0, ran.err
    return folder / "model"


@pytest.fixture(scope="module")
def model(folder):
    return glasswood.load(folder)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_a_trained_models_intervals_hold_their_share_of_new_outcomes(model, level):
    frame = policies(5000, 1)
    result = model.predict(frame, interval=level)
    held = (result.lower <= frame.claims) & (frame.claims <= result.upper)
    assert held.mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 800))
    assert ((result.lower >= 0) & (result.lower <= result.values) & (result.values <= result.upper)).all()
    # A count's variance is its mean.
    assert np.corrcoef(result.upper - result.lower, np.sqrt(result.values))[0, 1] > 0.8


def test_score_writes_the_bounds_and_leaves_a_bad_row_empty(folder, model, tmp_path):
    pd.DataFrame([ROW, ROW | {"years": -1}]).to_csv(tmp_path / "in.csv", index=False)
    ran = run_glasswood(
        "score", folder, tmp_path / "in.csv", "--out", tmp_path / "out.csv", "--interval", 0.8
    )
    assert ran.status == 3 and "expected an exposure of 0 or more" in ran.err
    scored, expected = pd.read_csv(tmp_path / "out.csv"), model.predict([ROW], interval=0.8)
    bounds = [[expected.lower[0], expected.upper[0]], [np.nan, np.nan]]
    np.testing.assert_allclose(scored[["lower", "upper"]], bounds, rtol=1e-5)


@pytest.mark.parametrize("level", [0.49, 1, 90, float("nan"), "0.9"])
def test_a_level_out_of_range_is_refused(model, level):
    with pytest.raises(glasswood.InputError, match=r"interval must be from 0\.5 to 0\.99"):
        model.predict([ROW], interval=level)


def test_a_model_of_the_first_release_says_why_it_has_no_intervals():
    model = glasswood.load(ROOT / "tests/release/released/0.1.0/models/gb-tao-regression")
    with pytest.raises(glasswood.InputError, match="has none stored; train it again"):
        model.predict([], interval=0.9)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_each_bad_exposure_is_its_rows_own_error(model, form):
    rows = form([ROW | {"years": years} for years in (2, -0.5, None, "NA", "long", 0)])
    result = model.predict(rows, on_error="row", explain=["reasons"], interval=0.9)
    codes = {row: [problem.code for problem in found] for row, found in result.errors.items()}
    assert codes == {1: ["bad_exposure"], 2: ["bad_exposure"], 3: ["bad_exposure"], 4: ["not_a_number"]}
    assert result.values[0] > 0 and result.values[5] == 0 and np.isnan(result.upper[1:5]).all()
    with pytest.raises(glasswood.InputError, match=r"row 1, column 'years': expected an exposure.*got -0\.5"):
        model.predict(rows)


def test_an_absent_exposure_is_not_taken_for_one(model):
    with pytest.raises(glasswood.InputError, match="got a missing cell"):
        model.predict([{"age": 30, "region": "north"}], allow_absent=True)


def test_the_exposure_gets_its_own_contribution(model):
    result = model.predict([ROW | {"years": 5}], explain="contributions", reference=[ROW | {"years": 1}])
    by_column = dict(zip(model.columns, result.contributions.values[0], strict=True))
    assert by_column == pytest.approx({"age": 0, "region": 0, "years": 0.8 * result.values[0]}, abs=1e-4)
