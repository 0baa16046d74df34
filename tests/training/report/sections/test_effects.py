import numpy as np
import pytest
from sklearn import metrics
from sklearn.inspection import partial_dependence

import glasswood
import training
from tests.support.models import customer_dtn, customers
from tests.support.reports import report_on
from training.report.sections.effects import effects
from training.rows import Rows

FRAME, LABELS = customers(150, seed=1)


@pytest.fixture
def folder(tmp_path):
    return training.export(customer_dtn(), tmp_path / "churn", positive=True).parent


def test_curves_are_scikit_learns_partial_dependence(folder):
    model = glasswood.load(folder, device="cpu")
    rows = Rows(model.coder.code(FRAME).features, np.zeros(150), np.ones(150))
    charge, contract = effects(model, rows, [("charge", 2.0), ("contract", 1.0), ("noise", 0.0)])
    wanted = partial_dependence(customer_dtn(), FRAME, ["charge"], custom_values={"charge": charge.values})
    assert len(charge.values) > 20
    assert charge.curves[:, 0] == pytest.approx(wanted["average"][0], abs=1e-4)

    def mean_with(**cells):
        return [pytest.approx(customer_dtn().predict_proba(FRAME.assign(**cells))[:, 1].mean(), abs=1e-4)]

    assert charge.named == {"(missing)": mean_with(charge=np.nan)}
    assert contract.named == {name: mean_with(contract=name) for name in set(FRAME.contract)}


def test_the_groups_are_of_a_main_column_or_of_those_named(folder):
    table = FRAME.assign(churn=LABELS, shop=["<i>a", "b", "b"] * 50)
    report = report_on(folder, table)
    assert {row[0] for row in report.rows["groups"]} == {"contract", *FRAME.contract}
    assert "tenure" in report.text["effects"]

    _, largest, other = report_on(folder, table, "--by", "shop").rows["groups"]
    assert (largest[:2], other[:2]) == (["b", "100"], ["<i>a", "50"])
    auc = metrics.roc_auc_score(LABELS[::3], customer_dtn().predict_proba(FRAME[::3])[:, 1])
    assert float(other[2].split()[0]) == pytest.approx(auc, abs=6e-4)


def test_constraints_are_stated(tmp_path):
    estimator = training.DTNClassifier(
        epochs=5, members=1, device="cpu", monotonic_cst={"tenure": -1, "charge": 1}
    )
    training.export(estimator.fit(FRAME, LABELS), tmp_path / "churn", positive=True)
    report = report_on(tmp_path / "churn", FRAME.assign(churn=LABELS))
    assert "true never falls with charge. The probability of true never rises with tenure." in report.text[""]
    assert "Never rises as this column grows" in report.text["effects"]
