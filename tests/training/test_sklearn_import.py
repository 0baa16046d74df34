import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import glasswood
from glasswood.describe import describe
from glasswood.errors import InputError
from tests.support.models import penguins
from training import export

MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeRegressor(max_leaf_nodes=40),
    RandomForestClassifier(8, class_weight="balanced"),
    RandomForestRegressor(8, max_depth=7),
    ExtraTreesClassifier(5),
]


def table(with_gaps):
    """One column has neighbouring float32 values, whose midpoints float32 cannot hold."""
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [rng.normal(size=(400, 2)), 2**24 + 2 * rng.integers(0, 6, 400), rng.normal(size=400)]
    )
    y = x[:, 0] + x[:, 2] % 4 + rng.normal(size=400)
    if with_gaps:
        gaps = rng.random(x.shape) < 0.15
        x[gaps], y = np.nan, y + 5 * gaps[:, 3]
    return x.astype(np.float32), y


def edge_rows(model, x):
    """Training rows with one cell at, just below or just above a threshold, or missing."""
    rows = []
    for tree in getattr(model, "estimators_", [model])[:2]:
        through = tree.decision_path(x).tocsc()
        for node in np.flatnonzero((tree.tree_.feature >= 0) & np.isfinite(tree.tree_.threshold)):
            cut = np.float32(tree.tree_.threshold[node])
            for cell in (cut, *np.nextafter(cut, np.float32([-np.inf, np.inf])), np.nan):
                rows.append(x[through.indices[through.indptr[node]]].copy())
                rows[-1][tree.tree_.feature[node]] = cell
    return np.vstack([x, rows])


@pytest.mark.parametrize("with_gaps", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_answers_match_at_every_threshold_and_for_missing_cells(model, with_gaps, tmp_path):
    x, y = table(with_gaps)
    y = np.digitize(y, [0, 2]) * 7 if is_classifier(model) else y
    model = clone(model).set_params(random_state=0).fit(x, y)
    export(model, tmp_path, X=x, y=y)
    rows = edge_rows(model, x)
    result = glasswood.load(tmp_path).predict(rows)
    if is_classifier(model):
        assert result.classes == (0, 7, 14)
        np.testing.assert_allclose(result.probabilities, model.predict_proba(rows), atol=1e-6)
    else:
        np.testing.assert_allclose(result.values, model.predict(rows), atol=1e-5)


def test_names_labels_and_dummy_columns_carry_over(tmp_path):
    frame, species = penguins()
    frame = pd.get_dummies(frame)
    model = RandomForestClassifier(7, random_state=0).fit(frame, species)
    export(model, tmp_path, X=frame, y=species)
    result = glasswood.load(tmp_path).predict(frame[frame.columns[::-1]])
    np.testing.assert_allclose(result.probabilities, model.predict_proba(frame), atol=1e-6)
    assert result.classes == ("Adelie", "Chinstrap", "Gentoo")


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_without_rows_it_warns_predicts_exactly_and_claims_no_range(model, tmp_path):
    x, y = table(with_gaps=True)
    model = clone(model).set_params(random_state=0).fit(x, y > 4 if is_classifier(model) else y)
    with pytest.warns(UserWarning, match="without X and y"):
        saved = glasswood.load(export(model, tmp_path))
    result = saved.predict(x * 1000, explain=["contributions"])
    expected = model.predict_proba(x * 1000)[:, 1] if is_classifier(model) else model.predict(x * 1000)
    np.testing.assert_allclose(result.answer[:, -1], expected, atol=1e-5)
    added = result.contributions.base + result.contributions.values.sum(axis=1)
    np.testing.assert_allclose(added, expected, atol=1e-4)
    facts = describe(saved.stored)
    assert not result.warnings and not any("min" in column for column in facts["columns"])
    assert facts["rows"] == len(x)


def test_without_rows_the_nodes_have_the_shares_and_class_mixes_that_the_rows_give(tmp_path):
    frame, species = penguins()
    frame = pd.get_dummies(frame, dtype=int)
    model = ExtraTreesClassifier(3, max_depth=4, random_state=0).fit(frame.fillna(0), species)
    measured = glasswood.load(export(model, tmp_path, X=frame.fillna(0), y=species))
    with pytest.warns(UserWarning, match="without X and y"):
        recorded = glasswood.load(export(model, tmp_path))
    for layer in range(1, 5):
        for ours, theirs in zip(recorded.nodes(layer), measured.nodes(layer), strict=True):
            expected = [theirs.share, theirs.membership, *theirs.class_mix]
            assert [ours.share, ours.membership, *ours.class_mix] == pytest.approx(expected, abs=1e-5)
            assert not ours.columns


def test_what_cannot_be_exported_is_named(tmp_path):
    x, y = table(with_gaps=False)
    with pytest.raises(InputError, match="cannot export a GradientBoostingRegressor"):
        export(GradientBoostingRegressor(n_estimators=2).fit(x, y), tmp_path)
    with pytest.raises(InputError, match="predicts 2 targets"):
        export(DecisionTreeRegressor().fit(x, np.column_stack([y, y])), tmp_path)
    with pytest.raises(InputError, match="not among the model's classes"):
        export(DecisionTreeClassifier().fit(x, y > 0), tmp_path, X=x, y=np.full(len(x), "no"))
    with pytest.raises(InputError, match="X and y go together"):
        export(DecisionTreeRegressor().fit(x, y), tmp_path, X=x)
    assert not list(tmp_path.iterdir())
