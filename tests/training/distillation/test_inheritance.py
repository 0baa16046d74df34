"""A student keeps its teacher's monotone columns, loss and exposure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import glasswood
from glasswood.model.monotone import check_monotone
from tests.support.commands import run_glasswood
from training import distill, export
from training.families import make_estimator

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"years": RNG.uniform(0.1, 3, 1500), "age": RNG.normal(size=1500), "z": RNG.normal(size=1500)}
)
CLAIMS = RNG.poisson(FRAME.years * np.exp(FRAME.z / 2 - FRAME.age / 2))


@pytest.mark.parametrize("way", ["frame", "array", "loaded", "command", "command without labels"])
def test_a_student_keeps_the_form_of_its_teacher(way, tmp_path):
    form = {"monotonic_cst": {"age": -1}, "loss": "tweedie", "tweedie_power": 1.2, "n_estimators": 60}
    teacher = make_estimator("hist-gb", "regression", form).fit(FRAME, CLAIMS, exposure="years")
    export(teacher, tmp_path / "teacher", target="claims")
    table = FRAME.to_numpy() if way == "array" else FRAME
    if way.startswith("command"):
        (FRAME.assign(claims=CLAIMS) if way == "command" else FRAME).to_csv(
            tmp_path / "rows.csv", index=False
        )
        ran = run_glasswood(
            "distill", tmp_path / "teacher", tmp_path / "rows.csv", "--out", tmp_path / "student"
        )
        assert ran.status == 0, ran.err
    else:
        given = glasswood.load(tmp_path / "teacher") if way == "loaded" else teacher
        export(distill(given, table, CLAIMS if way == "frame" else None), tmp_path / "student")
    student = glasswood.load(tmp_path / "student")
    manifest, (years, age, _) = student.manifest, student.columns
    assert (manifest.decreasing, manifest.variance_power, manifest.exposure) == ((age,), 1.2, years)
    assert manifest.distillation.metric.startswith("tweedie_deviance")
    assert np.abs(np.log(student.predict(table).answer[:, 0] / teacher.predict(FRAME))).mean() < 0.1


def test_any_teacher_can_have_a_monotone_student():
    teacher = RandomForestClassifier(20, min_samples_leaf=20, random_state=0).fit(FRAME, CLAIMS > 0)
    student = distill(teacher, FRAME, monotonic_cst={"years": 1, "age": -1})
    check_monotone(student.encoder_.features, student.blend_, {"years": 1, "age": -1})
    assert np.abs(student.predict_proba(FRAME) - teacher.predict_proba(FRAME)).mean() < 0.06
