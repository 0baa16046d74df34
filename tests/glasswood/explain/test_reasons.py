import datetime

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from tests.support.models import customer_dtn, customers
from training.trees.estimators.cart import CARTRegressor


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return glasswood.load(training.export(customer_dtn(), tmp_path_factory.mktemp("churn"), positive=True))


@pytest.mark.parametrize("explained", [True, False])
def test_reasons_are_the_strongest_contributions_toward_the_explained_class(model, explained):
    result = model.predict(
        customers(40, seed=1)[0], explain=["reasons", "contributions"], explained_class=explained
    )
    for reasons, values in zip(result.reasons, result.contributions.values, strict=True):
        pushing = sorted(
            ((-value, name) for value, name in zip(values, model.columns, strict=True) if value > 1e-5)
        )[:4]
        assert [reason.column for reason in reasons] == [name for _, name in pushing]
        assert [reason.contribution for reason in reasons] == pytest.approx([-value for value, _ in pushing])


def test_what_is_in_a_rows_favour_is_no_reason_however_strong(model):
    row = {"tenure": 71, "charge": 110.25, "contract": "monthly", "paperless": True, "noise": 0}
    result = model.predict([row], explain=["reasons", "contributions"])
    assert result.contributions.values[0].argmin() == model.columns.index("tenure")
    found = {reason.column: reason for reason in result.reasons[0]}
    assert "tenure" not in found
    assert (found["contract"].value, found["contract"].text) == ("monthly", "contract is monthly")
    assert found["charge"].value == 110.25
    assert found["charge"].text == "charge is 110.25, higher than in 95% of the training rows that have one"


def test_a_rows_standing_is_never_overstated(model):
    trained_on, rows = customers()[0], customers(60, seed=2)[0]
    reasons = [reason for own in model.predict(rows, explain="reasons").reasons for reason in own]
    ranked = [reason for reason in reasons if "%" in reason.text]
    assert len(ranked) > 30
    for reason in ranked:
        column = trained_on[reason.column]
        column = column.dropna() if reason.text.endswith("that have one") else column
        share = (column < reason.value if "higher" in reason.text else column > reason.value).mean()
        assert -1e-6 <= share - int(reason.text.split("%")[0].split()[-1]) / 100 < 0.09


def test_reasons_do_not_depend_on_the_other_rows_or_on_how_cells_are_written(model):
    rows = customers(12, seed=3)[0].dropna()
    together = model.predict(rows, explain="reasons").reasons
    as_text = rows.astype({"tenure": str, "charge": str, "noise": np.float32}).to_dict("records")
    for row, expected in zip(as_text, together, strict=True):
        (alone,) = model.predict([row], explain="reasons").reasons
        assert [(each.value, each.text) for each in alone] == [(each.value, each.text) for each in expected]


def test_a_bad_row_has_no_reasons(model):
    row = {"tenure": 1, "charge": 99, "contract": "monthly", "paperless": True, "noise": 0}
    good, bad = model.predict([row, row | {"tenure": "long"}], explain="reasons", on_error="row").reasons
    assert good and bad == []


def test_every_kind_of_cell_is_put_in_words(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=400), "D"),
            "income": np.where(rng.random(400) < 0.3, np.nan, rng.normal(size=400)),
            "debt": [f"${amount:,.2f}" for amount in rng.uniform(0, 5000, 400)],
        }
    )
    debts = frame.debt.str.replace("[$,]", "", regex=True).astype(float)
    risk = 1.0 * (frame.opened > "2021-06-01") + frame.income.isna() + debts / 5000
    model = glasswood.load(training.export(CARTRegressor().fit(frame, risk), tmp_path))
    row = {"opened": datetime.date(2022, 8, 1), "income": "NA", "debt": "$9,000.50"}
    (reasons,) = model.predict([row], explain="reasons").reasons
    assert {(reason.value, reason.text) for reason in reasons} == {
        ("2022-08-01", "opened is 2022-08-01"),
        (None, "income is missing"),
        (9000.5, "debt is $9000.5, higher than in all the training rows"),
    }


def test_an_extreme_that_most_rows_share_is_called_one(tmp_path):
    frame = pd.DataFrame({"months": [0] * 150 + list(range(50))})
    model = glasswood.load(training.export(CARTRegressor().fit(frame, -1.0 * frame.months), tmp_path))
    ((reason,),) = model.predict([{"months": 0}], explain="reasons").reasons
    assert reason.text == "months is 0, the lowest value in the training rows"


def test_a_share_says_so_when_it_is_only_of_the_rows_with_a_value(tmp_path):
    frame = pd.DataFrame({"months": [np.nan] * 200 + list(range(200))})
    model = glasswood.load(training.export(CARTRegressor().fit(frame, frame.months.fillna(0)), tmp_path))
    ((reason,),) = model.predict([{"months": 186}], explain="reasons").reasons
    assert reason.text == "months is 186, higher than in 90% of the training rows that have one"
