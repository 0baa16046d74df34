import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import glasswood
import training
from glasswood.describe import class_texts
from glasswood.explain.rules import rules
from tests.support.blends import saved_blend
from tests.support.browser import chromium, watched_page
from tests.support.commands import run_glasswood
from tests.support.families import saved_family
from tests.support.models import customers
from tests.support.reports import Report, report_on
from training.trees.estimators import CARTClassifier

ROUNDING = 6e-5


def labelled(frame, target):
    return frame.assign(**{target.name: target})


def train(folder, table, *flags):
    """The report of `train --report` on this frame, whose target is its last column."""
    table.to_csv(folder / "table.csv", index=False)
    paths = folder / "table.csv", "--out", folder / "model", "--report", folder / "trained.html"
    ran = run_glasswood("train", *paths, "--target", table.columns[-1], "--model", "cart", *flags)
    assert ran.status == 0, ran.err
    return Report((folder / "trained.html").read_text("utf-8"))


@pytest.mark.parametrize("family", ["dtn-s", "sdt", "tao", "fao", "blend", "student"])
def test_a_classifiers_report_agrees_with_scikit_learn(tmp_path, family):
    folder = tmp_path / "model"
    saved = saved_blend(folder, tmp_path) if family == "blend" else saved_family(family, folder)
    report = report_on(folder, labelled(saved.frame, saved.target))
    result = glasswood.load(folder, device="cpu").predict(saved.frame)

    commonest = saved.target.value_counts(normalize=True).max()
    expected = [metrics.accuracy_score(saved.target, result.labels), commonest]
    assert report.scores["accuracy"] == pytest.approx(expected, abs=ROUNDING)
    matrix = [[int(cell) for cell in row[1:-1]] for row in report.rows["confusion"][1:-1]]
    assert matrix == metrics.confusion_matrix(saved.target, result.labels).tolist()
    assert {"calibration", "importance", "maps", "training"} <= report.text.keys()
    assert ("tree" in report.text) == (family == "tao")


def test_a_blend_lists_each_parts_settings_and_maps_a_member_only_as_deep_as_it_goes(tmp_path):
    saved = saved_family("blend", tmp_path / "model")
    report = report_on(saved.folder, labelled(saved.frame, saved.target))
    training_text = report.text["training"].replace(" ", "")
    assert "{" not in training_text
    assert re.findall(r"Part\d.*?model(\D+?)weight", training_text) == ["sdt", "dtn-s", "bagged-tao", "cart"]
    # The soft tree, of depth 2, is the heaviest member.
    by_node, by_estimate = report.text["maps"].split("By what each layer suggests")
    assert re.findall(r"Layer (\d)", by_node) == ["1", "2"]
    assert "Layer 3" in by_estimate


@pytest.mark.parametrize("family", ["bagged-linear", "adaboost-median", "student-regression"])
def test_a_regressions_report_agrees_with_scikit_learn(tmp_path, family):
    saved = saved_family(family, tmp_path / "model")
    weights = np.arange(len(saved.frame)) % 3
    report = report_on(saved.folder, labelled(saved.frame, saved.target).assign(w=weights), "--weight", "w")
    values = glasswood.load(saved.folder, device="cpu").predict(saved.frame).values
    expected = [
        metrics.mean_absolute_error(saved.target, answers, sample_weight=weights)
        for answers in (values, np.full(len(values), saved.target.mean()))
    ]
    assert report.scores["MAE"] == pytest.approx(expected, rel=1e-3)
    assert "count by their weights" in report.text["scores"]
    assert "residuals" in report.text
    assert "confusion" not in report.text


def test_train_reports_held_out_answers_and_report_says_that_its_own_are_not(tmp_path):
    rng = np.random.default_rng(0)
    # Nothing here can be learned, only memorised: one fully grown tree is right on just the rows it has seen.
    table = pd.DataFrame({"x": rng.normal(size=400).round(4), "y": rng.choice(["a", "b"], 400)})
    trained = train(tmp_path, table, "--set", "depth=60", "--set", "min_samples_leaf=1")
    stored = glasswood.load(tmp_path / "model", device="cpu").manifest.held_out
    assert trained.scores["accuracy"][0] == pytest.approx(stored.metrics["accuracy"], abs=ROUNDING)
    assert stored.metrics["accuracy"] < 0.7
    matrix = np.array([row[1:-1] for row in trained.rows["confusion"][1:-1]], dtype=int)
    assert (matrix.sum(), matrix.trace()) == (stored.rows, round(stored.metrics["accuracy"] * stored.rows))
    assert f"Held-out scores on {stored.rows} rows of table.csv (random rows)" in trained.text["scores"]

    later = report_on(tmp_path / "model", table)
    assert "These scores are on the 400 labelled rows of table.csv" in later.text["scores"]
    assert later.rows["scores"][0][1:] == ["This file", "Baseline", "Held out in training"]
    assert later.scores["accuracy"][0] > 0.9
    assert later.scores["accuracy"][2] == trained.scores["accuracy"][0]


def test_train_names_a_validation_file(tmp_path):
    labelled(*customers(50, seed=1)).to_csv(tmp_path / "later.csv", index=False)
    report = train(tmp_path, labelled(*customers()), "--valid", tmp_path / "later.csv")
    assert "50 rows of later.csv that had no part in training" in report.text["scores"]


def test_a_table_too_small_to_hold_rows_out_says_so(tmp_path):
    report = train(tmp_path, pd.DataFrame({"x": [1.5, 2.5, 3.5, 3.5], "y": list("aabb")}))
    assert "the 4 rows that the model learned from, so they flatter it" in report.text["scores"]


@pytest.mark.parametrize("family", ["tao", "fao", "bagged-linear"])
def test_one_row_is_enough_and_gives_no_undefined_number(tmp_path, family):
    saved = saved_family(family, tmp_path / "model")
    report_on(saved.folder, labelled(saved.frame, saved.target)[:1])
    # In a path, one would stand between the commands, as in `Mnan nanh0`.
    assert not re.findall("(?<![a-z])(?:nan|inf)(?![a-gi-z])", (tmp_path / "report.html").read_text("utf-8"))


def test_the_planted_column_is_the_most_important_and_the_tree_has_every_rule(tmp_path):
    frame, _ = customers()
    target = pd.Series((frame.tenure > 30) & ((frame.contract != "<script>") | frame.paperless), name="y")
    training.export(CARTClassifier(random_state=0).fit(frame, target), tmp_path / "model")
    report = report_on(tmp_path / "model", labelled(frame, target))
    importance = {name: float(size) for name, _, size in report.rows["importance"]}
    assert next(iter(importance)) == "tenure"
    assert importance["contract"] > importance["noise"] == 0
    stored = glasswood.load(tmp_path / "model", device="cpu").stored
    lines = rules(stored.blend, stored.features, class_texts(stored), stored.head.calibrator)
    assert len(lines) >= 6
    assert all(piece.strip() in report.text["tree"] for line in lines for piece in line.split("→"))
    assert f"{(frame.tenure > 30).mean():.0%} of rows" in report.text["tree"]


def test_many_classes_get_a_list_of_mistakes_instead_of_a_matrix(tmp_path):
    x = np.repeat(np.arange(40.0), 20)
    table = pd.DataFrame({"x": x, "y": [f"c{value:02.0f}" for value in x]})
    training.export(CARTClassifier(random_state=0).fit(table[["x"]], table.y), tmp_path / "model")
    table.loc[:4, "x"] = 7
    rows = report_on(tmp_path / "model", table).rows["confusion"]
    assert rows[1] == ["c00", "20", "75%", "100%"]
    assert rows[-1] == ["c00 → c07", "5", "25%"]


def test_users_text_stays_text_in_a_browser_that_fetches_nothing(tmp_path):
    names = ["<img src=x onerror=alert(1)>", "$\\frac{x$ 価格 {{ 7*7 }}"]
    frame, target = customers()
    table = frame.rename(columns=dict(zip(["tenure", "contract"], names, strict=True)))
    table['"><svg onload=alert(1)>'] = np.where(target, "</style><script>alert(1)</script>", "no\x07")
    report = train(tmp_path, table, "--set", "depth=3")
    assert not report.tags & {"script", "img"}
    assert set(names) <= {row[0] for row in report.rows["importance"]}
    assert report.rows["confusion"][0][1:3] == ["</style><script>alert(1)</script>", "no\\x07"]
    url = (tmp_path / "trained.html").as_uri()
    with chromium() as browser, watched_page(browser, url, width=360) as page:
        page.goto(url)
        assert names[0] in page.inner_text("#tree")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_reporting_on_a_network_loads_no_torch_and_can_go_to_standard_output(tmp_path):
    saved = saved_family("dtn-s", tmp_path / "model")
    labelled(saved.frame, saved.target).to_csv(tmp_path / "table.csv", index=False, sep=";")
    program = "import sys; sys.modules['torch'] = None; from glasswood.cli.root import main; main()"
    command = [sys.executable, "-c", program, "report", saved.folder, tmp_path / "table.csv", "--out", "-"]
    html = subprocess.run(command, check=True, capture_output=True).stdout.strip()
    assert html.startswith(b"<!doctype html>")
    assert html.endswith(b"</html>")
