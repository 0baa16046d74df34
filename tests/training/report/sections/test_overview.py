import re

import msgspec
import numpy as np
import pytest

import glasswood
from glasswood.store.manifest import Distillation
from tests.support.families import saved_family
from tests.support.reports import Report
from training.report.document import render
from training.report.evidence import Evidence
from training.report.sections.overview import overview
from training.rows import Rows


def opened(family, folder):
    saved = saved_family(family, folder)
    model, frame = glasswood.load(folder, device="cpu"), saved.frame[:60]
    targets = saved.target[:60].map(model.classes.index) if model.classes else saved.target[:60]
    return model, frame, Rows(model.coder.code(frame).features, targets.to_numpy(), np.ones(60))


def html_with(model, rows, **training):
    model.manifest = msgspec.structs.replace(
        model.manifest, training=msgspec.structs.replace(model.manifest.training, **training)
    )
    return render(model, Evidence("file", "table.csv", rows, model.run(rows.coded)["answer"]))


@pytest.mark.parametrize("family", ["student", "student-regression"])
def test_nodes_stand_at_their_values_and_each_line_is_a_real_rows(family, tmp_path):
    model, frame, rows = opened(family, tmp_path)
    drawn = overview(model, rows)
    heights, labels = zip(*drawn.ticks[::-1], strict=True)
    ticks = [float(label[:-1]) / 100 if model.classes else float(label) for label in labels]
    close = (ticks[0] - ticks[-1]) / 1000

    first = {
        circle.title.split(";")[0]: circle.y for circle in drawn.circles if circle.x == drawn.layers[0].x
    }
    values = {profile.name: profile.value[-1] for profile in model.nodes(1)}
    assert {name: np.interp(y, heights, ticks) for name, y in first.items()} == pytest.approx(
        values, abs=close
    )
    estimates = model.predict(frame, explain=["layers"]).layers.estimate
    assert len(drawn.lines) == 3
    for line in drawn.lines:
        way = np.interp([float(y) for y in re.findall(r" ([\d.]+)", line.path)][1:], heights, ticks)
        assert np.abs(estimates - way).max(axis=1).min() < close


def test_the_report_opens_with_the_picture_and_compares_student_and_teacher(tmp_path):
    model, _, rows = opened("student", tmp_path)
    model.manifest = msgspec.structs.replace(
        model.manifest, distillation=Distillation("student", 0.4, 0.41, "log_loss")
    )
    plan = [{"model": "tao", "settings": {"depth": 5}}, {"model": "student", "features": ["a", "b"]}]
    report = Report(html_with(model, rows, settings={"plan": plan}))
    assert list(report.text)[1:4] == ["overview", "student", "scores"]
    assert "This model is the student. The student’s log loss is 2.5% higher" in report.text["student"]
    assert [row[::2] for row in report.rows["student"]] == [["Teacher", "0.4000"], ["Student", "0.4100"]]
    assert "{" not in report.text["training"]


def test_only_a_curve_that_falls_is_called_better_for_it_and_sentences_are_spaced(tmp_path):
    model, _, rows = opened("blend", tmp_path)
    falling = html_with(model, rows, curves={"training": [3.0, 2.0, 1.0], "validation": [3.0, 2.0, 2.5]})
    assert "lower is better" in Report(falling).text["training"]
    assert "best on the validation rows" in Report(falling).text["training"]
    assert not re.findall(r"[a-z]{2}[.,;][A-Z][a-z]", falling)
    rising = Report(html_with(model, rows, curves={"training": [1.0, 2.0]})).text["training"]
    assert "lower is better" not in rising
    assert "ends above its start" in rising
