"""Each library's own predictions, on rows that it has not seen, are the truth."""

import json
import warnings

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import glasswood
from glasswood.errors import InputError
from tests.support.boosters import own_answers, policies, targets_of, with_gaps
from training import export

FRAME, RISK = policies()
NEW = with_gaps(policies(600, seed=1)[0])
LGB = {"n_estimators": 12, "verbose": -1, "min_data_per_group": 10, "n_jobs": 1}
XGB = {"n_estimators": 12, "enable_categorical": True, "n_jobs": 1}


def exported(model, folder, rows=FRAME, y=None):
    export(model, folder, X=rows, y=y)
    return glasswood.load(folder, device="cpu")


def assert_agrees(model, estimator, rows=NEW):
    wanted = own_answers(estimator, rows)
    np.testing.assert_allclose(model.predict(rows).answer, wanted, rtol=0, atol=2e-6 * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (LGBMClassifier(**LGB, sigmoid=0.7), "binary"),
        (LGBMClassifier(**LGB), "multi"),
        (LGBMClassifier(**LGB, boosting_type="rf", subsample=0.6, subsample_freq=1), "multi"),
        (LGBMRegressor(**LGB, boosting_type="dart", use_missing=False), "value"),
        (LGBMRegressor(**LGB, objective="tweedie"), "count"),
        (LGBMRegressor(**LGB, min_child_samples=2000), "value"),
        (XGBClassifier(**XGB), "binary"),
        (XGBClassifier(**XGB, objective="multi:softmax", max_cat_to_onehot=10), "multi"),
        (XGBClassifier(**XGB, booster="dart", rate_drop=0.3), "binary"),
        (XGBRegressor(**XGB, missing=-3), "value"),
        (XGBRegressor(**XGB, objective="count:poisson"), "count"),
        (XGBRFRegressor(**XGB), "value"),
        (HistGradientBoostingClassifier(max_iter=12), "binary"),
        (HistGradientBoostingClassifier(max_iter=12, categorical_features=["car age", "town"]), "multi"),
        (HistGradientBoostingRegressor(max_iter=12, loss="gamma"), "count"),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_answers_agree_with_categories_and_missing_cells(estimator, task, tmp_path):
    targets = targets_of(RISK, task)
    model = exported(estimator.fit(FRAME, targets), tmp_path, y=targets)
    assert model.columns == tuple(FRAME)
    assert_agrees(model, estimator)

    forest = model.stored.blend.parts[0]
    features = np.array([term.feature for term in forest.terms])[forest.nodes.sums.terms]
    assert not np.diff(features)[np.diff(forest.nodes.sums.owners()) == 0].any()  # one column a split
    result = model.predict(NEW[:20], explain=["layers"])
    explained = result.answer[np.arange(20), result.explained_numbers]
    np.testing.assert_allclose(result.layers[-1].estimate, explained, rtol=1e-4, atol=1e-4)


def test_leaves_that_hold_every_class(tmp_path):
    numbers = FRAME.select_dtypes("number")
    estimator = XGBClassifier(**XGB, multi_strategy="multi_output_tree").fit(
        numbers, targets_of(RISK, "multi")
    )
    assert_agrees(exported(estimator, tmp_path, numbers), estimator, NEW[numbers.columns])


@pytest.mark.parametrize("estimator", [LGBMClassifier(**LGB), HistGradientBoostingClassifier(max_iter=12)])
def test_labels_keep_their_names_and_an_unseen_category_goes_as_in_the_library(estimator, tmp_path):
    labels = pd.Series(np.where(RISK > 0.4, "claim", "quiet"), name="outcome")
    model = exported(estimator.fit(FRAME, labels), tmp_path, y=labels)
    assert (model.classes, model.manifest.target) == (("claim", "quiet"), "outcome")
    assert_agrees(model, estimator, NEW.assign(town=pd.Categorical(["Atlantis"] * len(NEW))))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMRegressor(**LGB, min_child_samples=1, min_data_in_bin=1),
        XGBRegressor(**XGB),
        HistGradientBoostingRegressor(max_iter=12, min_samples_leaf=1),
    ],
)
def test_a_cell_on_a_threshold_goes_as_in_the_library(estimator, kind, tmp_path):
    """Trained on every other tenth, the thresholds are the tenths between, give or take a last digit."""
    tenths = (np.arange(-100, 100) / 10).astype(kind)[:, None]
    estimator.fit(tenths[::2], np.random.default_rng(0).normal(size=100))
    assert_agrees(exported(estimator, tmp_path, tenths[::2]), estimator, tenths)


def test_a_cell_midway_that_is_no_short_decimal(tmp_path):
    days = (15_000 + np.arange(200) / 24)[:, None]
    estimator = LGBMRegressor(**LGB, min_child_samples=1, min_data_in_bin=1)
    estimator.fit(days[::2], np.random.default_rng(0).normal(size=100))
    assert_agrees(exported(estimator, tmp_path, days[::2]), estimator, days)


def test_large_numbers_keep_their_digits_and_those_that_cannot_are_counted(tmp_path):
    seconds = pd.DataFrame({"at": 1_700_000_000 + np.arange(1000)})
    estimator = LGBMRegressor(**LGB).fit(seconds, np.sin(np.arange(1000) / 20))
    assert_agrees(exported(estimator, tmp_path / "near", seconds), estimator, seconds)

    close = pd.DataFrame({"x": np.repeat([-5, 0, 1, 1 + 1e-12, 9], 40)})
    estimator.fit(close, np.repeat([0, 0, 0, 1, 1], 40))
    with pytest.warns(UserWarning, match="in 40 of 200 rows, column 'x' is nearer to a threshold"):
        exported(estimator, tmp_path / "close", close)


def test_ordered_categories_and_codes_among_named_ones(tmp_path):
    def mixed(frame):
        return frame.assign(town=frame.town.cat.as_ordered())

    estimator = LGBMRegressor(**LGB).fit(mixed(FRAME), RISK)
    assert_agrees(exported(estimator, tmp_path / "ordered"), estimator, mixed(NEW))
    estimator.fit(FRAME, RISK, categorical_feature=["car age", "town", "band"])
    assert_agrees(exported(estimator, tmp_path / "codes"), estimator)
    estimator.fit(mixed(FRAME), RISK, categorical_feature=["car age", "band"])  # as many codes as lists
    assert_agrees(exported(estimator, tmp_path / "both"), estimator, mixed(NEW))


@pytest.mark.parametrize("estimator", [LGBMRegressor(**LGB, cat_smooth=1), XGBRegressor(**XGB)])
def test_of_many_categories_only_those_in_splits_are_listed(estimator, tmp_path):
    codes = np.random.default_rng(0).zipf(1.2, 4000) % 700
    frame = pd.DataFrame({"shop": pd.Categorical([f"s{code}" for code in codes])})
    model = exported(estimator.fit(frame, np.sin(codes)), tmp_path, frame)
    (column,), terms = model.manifest.columns, model.stored.blend.parts[0].terms
    assert len(column.categories) == sum(term.kind == "equals" for term in terms)
    assert_agrees(model, estimator, frame)


@pytest.mark.parametrize("library", [pd, pl])
def test_xgboosts_categories_beyond_ascii(library, tmp_path):
    names = ["Bonn", "Köln", "大阪", "東京", "神戸"]
    frame = pd.DataFrame({"city": pd.Categorical(names * 40)})
    rows = frame if library is pd else pl.DataFrame({"city": names * 40}, {"city": pl.Enum(names)})
    estimator = XGBRegressor(**XGB).fit(rows, [3, 1, 4, 0, 5] * 40)
    assert_agrees(exported(estimator, tmp_path / "whole", rows), estimator, rows)
    if library is pd:
        with pytest.raises(InputError, match="cut short the last categories of 'city'"):
            exported(estimator, tmp_path / "some", frame[:3])


def test_an_estimator_that_stopped_early_answers_from_its_best_round(tmp_path):
    noise = np.random.default_rng(0).normal(0, 3, len(RISK))
    estimator = XGBRegressor(**XGB | {"n_estimators": 50}, early_stopping_rounds=5)
    estimator.fit(FRAME[:900], (RISK + noise)[:900], eval_set=[(FRAME[900:], RISK[900:])], verbose=False)
    assert estimator.best_iteration + 1 < estimator.get_booster().num_boosted_rounds()
    assert_agrees(exported(estimator, tmp_path), estimator)


def test_bare_boosters_and_one_that_names_no_categories(tmp_path):
    targets = targets_of(RISK, "binary")
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(FRAME, targets), 5)
    model = exported(light, tmp_path / "light", y=targets)
    assert model.classes == (0, 1)
    np.testing.assert_allclose(model.predict(NEW).probabilities[:, 1], light.predict(NEW), atol=1e-6)

    estimator = XGBClassifier(**XGB).fit(FRAME, targets)
    document = json.loads(estimator.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    older = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    assert_agrees(exported(older, tmp_path / "older"), estimator)
    with pytest.raises(InputError, match=r"column 'town' has .* since it does not record their names"):
        exported(older, tmp_path / "text", FRAME.astype({"town": object}))


@pytest.mark.parametrize(
    ("estimator", "targets", "named"),
    [
        (LGBMRegressor(**LGB, linear_tree=True), RISK, "linear_tree"),
        (LGBMRegressor(**LGB, zero_as_missing=True), RISK, "zero_as_missing"),
        (LGBMRegressor(**LGB, reg_sqrt=True), RISK, "regression sqrt"),
        (LGBMRegressor(**LGB, objective="binary"), RISK > 0, "in a LGBMRegressor"),
        (LGBMClassifier(**LGB, objective="multiclassova"), targets_of(RISK, "multi"), "multiclassova"),
        (XGBRegressor(n_estimators=2, booster="gblinear"), RISK, "gblinear"),
        (XGBRegressor(**XGB), np.column_stack([RISK, RISK]), "2 targets"),
        (XGBRegressor(**XGB, objective="reg:logistic"), RISK > 0, "reg:logistic"),
        (XGBClassifier(**XGB, objective="binary:hinge"), RISK > 0, "binary:hinge"),
        (XGBClassifier(**XGB, objective="binary:logitraw"), RISK > 0, "binary:logitraw"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(estimator, targets, named, tmp_path):
    numbers = FRAME.select_dtypes("number")
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(numbers, targets)
    with pytest.raises(InputError, match=f"{named}.* not supported"):
        export(estimator, tmp_path / "model", X=numbers)
    assert not (tmp_path / "model").exists()


def test_spellings_that_glasswood_reads_as_one_must_go_the_same_way(tmp_path):
    frame = pd.DataFrame({"job": pd.Categorical(["cook", "cook ", "vet"] * 100)})
    estimator = LGBMRegressor(**LGB).fit(frame, [0, 0, 1] * 100)
    assert_agrees(exported(estimator, tmp_path / "alike", frame), estimator, frame)
    with pytest.raises(InputError, match="two spellings of 'cook' in column 'job'"):
        exported(estimator.fit(frame, [0, 1, 1] * 100), tmp_path / "apart", frame)


def test_a_split_of_categories_reads_as_a_set(tmp_path):
    frame = pd.DataFrame({"job": pd.Categorical(list("abcdef") * 100)})
    estimator = XGBRegressor(**XGB | {"n_estimators": 1, "max_depth": 1}).fit(frame, [1, 0, 1, 0, 0, 0] * 100)
    paths = str(exported(estimator, tmp_path, frame).predict(frame[:2], explain=["path"]).path)
    assert 0 < paths.index("job is one of a, c") < paths.index("job is not one of a, c")


def test_a_searchs_best_estimator(tmp_path):
    search = GridSearchCV(LGBMRegressor(**LGB), {"num_leaves": [2, 20]}, cv=2).fit(FRAME, RISK)
    assert_agrees(exported(search, tmp_path, y=RISK), search)
    with pytest.raises(InputError, match="has no best estimator"):
        export(GridSearchCV(LGBMRegressor(), {}), tmp_path, X=FRAME)


def test_a_booster_needs_its_rows(tmp_path):
    with pytest.raises(InputError, match="pass its training rows to export as X"):
        export(LGBMRegressor(**LGB).fit(FRAME, RISK), tmp_path)
