import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glasswood
from glasswood.columns.coder import Coder
from glasswood.columns.encodings import DaysSince, Key, TargetMean, TextScore
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, TextColumn
from tests.support.commands import run_glasswood
from tests.support.models import QUICK_DTN
from tests.support.server import running_server
from training import AutoClassifier, DTNClassifier, TAOClassifier, export
from training.auto.candidates import Candidate
from training.columns.infer import infer_columns
from training.encoding.fitting import choose_encodings, fit_encodings, with_encodings
from training.encoding.folds import cross_fitting
from training.encoding.text import fit_text
from training.rows import Rows
from training.trees.estimators import CARTRegressor, HistogramBoostedClassifier

PHRASES = {
    "English": (
        " ",
        ["the", "parcel", "came", "today", "and", "it", "was", "in", "a", "box", "on", "my", "step"],
        "wonderful",
        "broken",
    ),
    "Chinese": ("", list("我们今天收到了包裹盒子在门口还有一些东西"), "非常满意", "已经损坏"),
    "Hindi": (" ", ["पार्सल", "आज", "आया", "और", "वह", "डिब्बे", "में", "था", "मेरे", "घर", "पर"], "शानदार", "टूटा"),
}


def reviews(n, language="English", seed=0):
    rng = np.random.default_rng(seed)
    space, filler, good, bad = PHRASES[language]
    happy = rng.random(n) < 0.4
    words = [rng.permutation([*rng.choice(filler, 12), good if each else bad]) for each in happy]
    return pd.DataFrame({"review": map(space.join, words), "size": rng.normal(size=n)}), happy


def shops(n, n_shops=600, seed=0):
    """Every shop is too rare for an indicator, and its number's parity decides the label."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(n_shops, size=n)
    return pd.DataFrame({"shop": [f"s{each}" for each in shop], "size": rng.normal(size=n)}), shop % 2 == 0


def source_rows(frame, targets, **more):
    columns = infer_columns(frame)
    coded = Coder(columns, DEFAULT_MISSING).code(frame)
    return columns, Rows(coded.features, np.asarray(targets), np.ones(len(frame)), texts=coded.texts, **more)


def boosted(frame, labels, **settings):
    return HistogramBoostedClassifier(n_estimators=40, learning_rate=0.3, random_state=0, **settings).fit(
        frame, labels
    )


@pytest.mark.parametrize(
    "estimator",
    [
        HistogramBoostedClassifier(n_estimators=30),
        TAOClassifier(depth=2),
        DTNClassifier(**QUICK_DTN | {"epochs": 5}),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_family_tells_rare_categories_apart(estimator, tmp_path):
    model = glasswood.load(export(estimator.fit(*shops(4000)), tmp_path))
    frame, even = shops(500, seed=1)
    assert (model.predict(frame).labels == even).mean() > 0.97
    assert model.predict([{"shop": "new", "size": 0}]).warnings[0][0].code == "unseen_category"


def test_a_table_holds_the_smoothed_means_and_counts():
    frame, _ = shops(3000, 200)
    spend = frame.shop.str[1:].astype(int) + np.random.default_rng(0).normal(size=3000)
    columns, rows = source_rows(frame, spend)
    encoder, _ = choose_encodings(columns, rows, [], 0, crossed=False)
    by_shop = spend.groupby(frame.shop).agg(["sum", "count"])
    asked = pd.DataFrame({"shop": [*by_shop.index, "new"], "size": 0})
    found = Coder(encoder.columns, (), encoder).code(asked).features[:, -2:]
    # Shops differ far more than their rows do, so the smoothing is at its least.
    means = (by_shop["sum"] + 2 * spend.mean()) / (by_shop["count"] + 2)
    np.testing.assert_allclose(
        found, [*zip(means, by_shop["count"], strict=True), (spend.mean(), 0)], rtol=1e-5
    )


@pytest.mark.parametrize("encoding", [TargetMean((Key("name"),)), TextScore()], ids=["mean", "text"])
@pytest.mark.parametrize("apart", [None, "groups", "times"])
def test_a_row_never_sees_its_own_label_nor_its_group_nor_the_future(encoding, apart):
    rng = np.random.default_rng(0)
    numbers = rng.integers(40, size=1000)
    frame, key = (
        pd.DataFrame({"name": [f"the {'abcdefgh'[n % 8] * 3} of {n}" for n in numbers]}),
        np.arange(1000) // 10,
    )
    targets = numbers + rng.normal(size=1000)
    changed = np.flatnonzero({None: np.arange(1000) == 500, "groups": key == 50, "times": key >= 50}[apart])
    watched = np.flatnonzero(key <= 50) if apart == "times" else changed

    def features(targets):
        columns, rows = source_rows(frame, targets, **({apart: key} if apart else {}))
        return fit_encodings(with_encodings(columns, [("name", encoding)]), rows, [], 0)[1].coded[:, -2]

    # They change by much, and yet the overall mean, which every row may know, stays as it was.
    shift = np.zeros(1000)
    shift[changed] = rng.permutation(np.resize([-3.0, 3.0], len(changed))) if apart else 3
    moved = np.abs(features(targets + shift) - features(targets))
    assert moved[watched].max() < 0.01 and moved.max() > 0.03


def test_random_ids_with_random_labels_earn_no_weight(small_students, monkeypatch, tmp_path):
    boosting = Candidate("boosted", "hist-gb", {"learning_rate": 0.2}, searches=True, crossings=True)
    monkeypatch.setattr("training.auto.search.candidates", lambda *sizes: [boosting])
    frame, _ = shops(6000, 1500)
    frame.assign(label=np.random.default_rng(1).random(6000) < 0.5).to_csv(tmp_path / "t.csv", index=False)
    run_glasswood("train", tmp_path / "t.csv", "--target", "label", "--out", tmp_path / "m")
    model = glasswood.load(tmp_path / "m")
    assert model.manifest.held_out.metrics["auc"] == pytest.approx(0.5, abs=0.04)
    assert model.columns[0] == "shop" and not model.manifest.columns[0].encodings
    assert not model.predict(frame[:300], explain=["contributions"]).contributions.values[:, 0].any()


def test_a_million_levels_are_kept_apart():
    level = np.arange(2_000_000) // 2
    columns = (CategoryColumn("id", ("0",), tuple(map(str, range(1, 1_000_000))), levels=True),)
    coded = np.column_stack([np.where(level > 0, -1, 0), level]).astype(np.float32)
    rows = Rows(coded, (level % 7).astype(float), np.ones(len(level)))
    encoder, _ = fit_encodings(with_encodings(columns, [("id", TargetMean((Key("id"),)))]), rows, [], 0)
    found = Coder(encoder.columns, (), encoder).code([[999_998], ["999999"], ["1000000"]]).features[:, -2:]
    np.testing.assert_allclose(found, [[(2 * 6 + 2 * 3) / 4, 2], [2 * 3 / 4, 2], [3, 0]], atol=1e-4)


def test_a_pair_of_columns_is_crossed_and_each_gets_its_half(tmp_path):
    rng = np.random.default_rng(0)
    a, b, idle = rng.integers(12, size=(3, 4000))
    secret = rng.normal(size=(12, 12))
    frame = pd.DataFrame({"a": a, "b": b, "idle": idle}).map("v{}".format)
    estimator = CARTRegressor(depth=8, min_samples_leaf=5)
    estimator._crosses_columns = True
    model = glasswood.load(export(estimator.fit(frame, secret[a, b]), tmp_path))
    crossed = [set(each.columns) for column in model.manifest.columns for each in column.encodings]
    assert {"a", "b"} in crossed and estimator.score(frame, secret[a, b]) > 0.97

    def answer(first, second):
        return model.predict([{"a": first, "b": second, "idle": "v0"}]).values[0]

    row, start = ({"a": name, "b": name, "idle": "v0"} for name in ("v1", "v2"))
    found = model.predict([row], explain=["contributions"], reference=[start]).contributions.values[0]
    of_a = (answer("v1", "v2") - answer("v2", "v2") + answer("v1", "v1") - answer("v2", "v1")) / 2
    np.testing.assert_allclose(found, [of_a, answer("v1", "v1") - answer("v2", "v2") - of_a, 0], atol=1e-5)


def test_the_days_between_two_dates_count_where_they_help():
    rng = np.random.default_rng(0)
    booked = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2000, size=1500), "D")
    lead = rng.integers(60, size=1500)
    frame = pd.DataFrame({"booked": booked, "arrives": booked + pd.to_timedelta(lead, "D")})
    estimator = boosted(frame, lead > 30)
    assert estimator.columns_[1].encodings == (DaysSince("booked"),)
    asked = pd.DataFrame({"booked": ["2031-01-01"] * 2, "arrives": ["2031-01-31", "2031-02-01"]})
    assert estimator.predict(asked).tolist() == [False, True]
    assert not boosted(frame, rng.random(1500) < 0.5).columns_[1].encodings


@pytest.mark.parametrize("language", PHRASES)
def test_free_text_is_found_and_read_in_any_script(language, tmp_path):
    model = glasswood.load(export(boosted(*reviews(400, language)), tmp_path))
    frame, happy = reviews(100, language, seed=1)
    assert isinstance(model.manifest.columns[0], TextColumn)
    result = model.predict(frame, explain=["contributions"])
    assert (result.labels == happy).all() and not result.warnings
    assert result.contributions.columns == ("review", "size")
    assert (np.sign(result.contributions.values[:, 0]) == np.where(happy, 1, -1)).all()
    for same in (pa.table(frame), frame.to_dict("records")):
        np.testing.assert_array_equal(model.predict(same).answer, result.answer)
    assert (
        model.predict([{"review": "Посылка пришла сегодня", "size": 0}]).warnings[0][0].code == "unseen_words"
    )


def test_training_and_serving_score_a_text_alike():
    """One fold that learns from all rows is the final model."""
    frame, happy = reviews(300)
    texts, everyone = [*frame.review[:-1], "Ünknown words, ünknown!"], np.ones(300, bool)
    model, found = fit_text(texts, 1.0 * happy[:, None], np.ones(300), [(everyone, everyone)])
    np.testing.assert_allclose(model.features(texts), found, atol=1e-4)
    np.testing.assert_allclose(found[:-1, 0], happy[:-1], atol=0.3)


def test_a_word_in_under_five_rows_is_not_stored(tmp_path):
    frame, happy = reviews(300)
    frame.loc[:3, "review"] += " zyxqvw zyxqvw"
    frame.loc[4:8, "review"] += " jjkkff"
    folder = export(boosted(frame, happy), tmp_path)
    grams = glasswood.load(folder).stored.encoder.learned[0].grams
    assert " jjkkff " in grams and not any(set(gram) & set("zq") for gram in grams)
    assert not any(b"zyxq" in path.read_bytes() for path in folder.iterdir())


def test_a_column_can_be_named_as_text(tmp_path):
    frame = pd.DataFrame({"tag": ["red-big", "red-small", "blue-big", "blue-small", None] * 20})
    labels = frame.tag.str.startswith("red").eq(True)
    assert boosted(frame, labels, text="tag").predict(pd.DataFrame({"tag": ["RED-medium"]})).tolist() == [
        True
    ]
    frame.assign(y=labels).to_csv(tmp_path / "t.csv", index=False)
    ran = run_glasswood(
        "train",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--text",
        "tag",
        "--model",
        "cart",
        "--out",
        tmp_path / "m",
        "--report",
        tmp_path / "r.html",
    )
    assert ran.status == 0 and isinstance(glasswood.load(tmp_path / "m").manifest.columns[0], TextColumn)
    with pytest.raises(glasswood.InputError, match="no column 'tags'"):
        boosted(frame, labels, text=["tags"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model of text and ids, and rows for it."""
    (frame, happy), (others, even) = reviews(3000), shops(3000, 300)
    frame = frame.assign(shop=others.shop)
    folder = tmp_path_factory.mktemp("models") / "reviews"
    export(boosted(frame, happy & even), folder, target="label")
    return folder, frame.assign(label=happy & even)[:300]


def test_the_server_and_the_commands_give_the_same_answers(saved, tmp_path):
    folder, frame = saved
    expected = glasswood.load(folder).predict(frame).probabilities
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert run_glasswood("score", folder, tmp_path / "rows.csv", "--out", tmp_path / "out.csv").status == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").iloc[:, 1:3], expected, atol=1e-6)
    assert (
        json.loads(run_glasswood("evaluate", folder, tmp_path / "rows.csv", "--json").out)["metrics"][
            "accuracy"
        ]
        > 0.98
    )
    assert run_glasswood("report", folder, tmp_path / "rows.csv", "--out", tmp_path / "r.html").status == 0
    with running_server(folder.parent) as server:
        rows = frame.drop(columns="label").to_dict("records")
        predictions = server.predict(rows, explain=["layers", "path", "steps"])["predictions"]
        np.testing.assert_allclose([each["probabilities"] for each in predictions], expected, atol=1e-6)
        assert server.client.get("/models/reviews/drift").json()["drifted"] == []
        server.predict([row | {"review": row["review"].replace("wonderful", "broken")} for row in rows * 4])
        assert server.client.get("/models/reviews/drift").json()["drifted"] == ["review"]
        assert server.client.get("/metrics").status_code == 200


def test_serving_text_needs_no_training_library(saved):
    program = (
        "import sys, glasswood; glasswood.load(sys.argv[1]).predict([['fine', 0, 's1']]);"
        "assert not {'sklearn', 'scipy', 'lightgbm'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, saved[0]], check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"column": "shop"', '"column": "gone"', "does not fit"),
        ('"kind": "text",', '"kind": "time",', "does not fit"),
    ],
)
def test_an_encoding_that_does_not_fit_its_columns_is_refused(saved, tmp_path, old, new, message):
    for path in (saved[0] / "1").iterdir():
        content = path.read_bytes()
        (tmp_path / path.name).write_bytes(
            content.replace(old.encode(), new.encode()) if path.name == "model.json" else content
        )
    with pytest.raises(glasswood.ModelError, match=message):
        glasswood.load(tmp_path)


@pytest.mark.parametrize("name", ["kind", "w × h"])
@pytest.mark.parametrize("case", ["a class each", "no effect alone", "an effect"])
def test_auto_never_loses_a_column_of_many_categories(name, case, monkeypatch):
    tree = Candidate("tree", "cart", {"depth": 60, "min_samples_leaf": 1})
    monkeypatch.setattr("training.auto.search.candidates", lambda *sizes: [tree])
    level, other = np.arange(800) % 40, np.arange(800) // 40 % 2
    labels = {"a class each": level, "no effect alone": (level + other) % 2, "an effect": level % 2}[case]
    frame = pd.DataFrame({name: [f"k{each}" for each in level], "other": other})
    assert AutoClassifier(distill="never", random_state=0).fit(frame, labels).score(frame, labels) == 1


@pytest.mark.parametrize("n_first", [20, 980, 1000])
def test_one_or_two_moments_leave_every_row_something_to_learn_from(n_first):
    times = 1.0 * (np.arange(1000) >= n_first)
    folds = list(cross_fitting(Rows(np.zeros((1000, 1)), np.zeros(1000), np.ones(1000), times=times), 10, 0))
    assert (sum(own for own, _ in folds) == 1).all()
    assert all(not (own & by).any() and times[by].max() <= times[own].min() for own, by in folds)
