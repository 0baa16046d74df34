import numpy as np
import pandas as pd
import pytest

import glasswood
from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import NumberColumn
from glasswood.explain.contributions import Explainer, runs_per_row
from glasswood.explain.references import synthetic_rows
from tests.support.families import FAMILIES, saved_family
from tests.support.models import QUICK_DTN, customers
from tests.support.shapley import exact_shapley
from training import DTNClassifier, export


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    saved = saved_family(request.param, tmp_path_factory.mktemp("model"))
    return glasswood.load(saved.folder, device="cpu"), saved.frame


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Too many columns to enumerate, one of them constant and one a date."""
    frame, churn = customers(1500)
    rng = np.random.default_rng(0)
    frame = frame.assign(**{f"extra{n}": rng.normal(size=len(frame)) for n in range(5)}, constant=1.0)
    frame["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, len(frame)), "D")
    estimator = DTNClassifier(**QUICK_DTN | {"epochs": 25}).fit(frame, churn)
    return glasswood.load(export(estimator, tmp_path_factory.mktemp("wide")), device="cpu"), frame


def test_they_are_the_exact_shapley_values(family):
    model, frame = family
    rows, reference = frame.iloc[[0, 3, 200]], frame.iloc[5::70]
    result = model.predict(rows, explain=["contributions"], reference=reference)
    coded, background = (model.coder.code(some).features for some in (rows, reference))
    found, close = result.contributions, {"atol": 1e-5 * max(1, np.abs(result.answer).max())}
    for row, output in enumerate(result.explained_numbers):
        base, values = exact_shapley(lambda mixed: model.run(mixed)["answer"], coded[row], background)
        np.testing.assert_allclose(found.values[row], values[:, output], **close)
        np.testing.assert_allclose(found.base[row], base[output], **close)


def test_they_add_up_to_the_answer(family, wide):
    for model, frame in (family, wide):
        result = model.predict(frame[:40], explain=["contributions"])
        total = result.contributions.base + result.contributions.values.sum(axis=1)
        np.testing.assert_allclose(total, result.answer[np.arange(40), result.explained_numbers], atol=1e-8)


def test_they_repeat_whatever_the_neighbours_and_ignore_an_unused_column(wide):
    model, frame = wide
    together = model.predict(frame[:300].assign(constant=7.0), explain=["contributions"]).contributions
    alone = model.predict(frame[299:300], explain=["contributions"]).contributions
    np.testing.assert_allclose(alone.values[0], together.values[299], atol=1e-6)
    assert together.columns == tuple(frame.columns)
    assert not together.values[:, together.columns.index("constant")].any()


def test_the_commonest_category_is_still_a_reason(wide):
    model, frame = wide
    result = model.predict(frame, explain=["contributions"])
    riskiest = np.argsort(-result.probabilities[:, 1])[:150]
    assert result.contributions.values[riskiest, model.columns.index("contract")].mean() > 0.05


def test_more_effort_comes_closer_to_exact(wide):
    model, frame = wide

    def values(effort):
        found = model.predict(frame[:10], explain=["contributions"], reference=frame[50:52], effort=effort)
        return found.contributions.values

    exact = values(4096)
    assert np.abs(values(128) - exact).mean() < np.abs(values(4) - exact).mean() / 2


def test_walks_are_exact_for_pairwise_interactions_and_cost_what_is_said():
    rng, runs = np.random.default_rng(0), []
    coupling = np.triu(rng.normal(size=(12, 12)), 1)

    def answer(x, explained=0):
        runs.append(len(x))
        return np.einsum("ri,ij,rj->r", x, coupling, x)[:, None]

    x = np.float32(rng.normal(size=(3, 12)))
    ends = answer(x)[:, 0]
    encoder = Encoder([NumberColumn(str(n)) for n in range(12)], ())
    explainer = Explainer(encoder, range(12), np.zeros((1, 12)), effort=2, width=1)
    runs.clear()
    _, values = explainer.explain(answer, x, np.zeros(3, int), ends)
    np.testing.assert_allclose(values[:, 0], x * (x @ (coupling + coupling.T)) / 2)
    assert sum(runs) == 1 + 3 * runs_per_row(12, 2, 1)  # and the one reference


def test_synthetic_rows_follow_the_training_distribution(wide):
    model, frame = wide
    rows = synthetic_rows(model.stored.features, model.manifest.profiles, 400)
    real = model.coder.code(frame).features
    np.testing.assert_allclose(np.isnan(rows).mean(axis=0), np.isnan(real).mean(axis=0), atol=0.01)
    gaps = np.abs(np.nanmean(rows, axis=0) - np.nanmean(real, axis=0))
    assert (gaps <= 0.05 * np.nanstd(real, axis=0)).all()
