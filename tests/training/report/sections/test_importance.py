import numpy as np
import pytest

import glasswood
from tests.support.families import saved_family
from training.report.sections import importance as section
from training.rows import Rows


@pytest.fixture
def saved(tmp_path):
    return saved_family("tao", tmp_path / "model")


def measured(saved, frame, weights):
    model = glasswood.load(saved.folder, device="cpu")
    return model, section.importance(
        model, Rows(model.coder.code(frame).features, np.zeros(len(frame)), weights)
    )


def test_it_is_the_weighted_mean_size_of_the_contributions(saved):
    frame, weights = saved.frame[:50], np.arange(1.0, 51)
    model, found = measured(saved, frame, weights)
    sizes = np.abs(model.predict(frame, explain=["contributions"]).contributions.values)
    assert dict(found.columns) == pytest.approx(
        dict(zip(model.columns, weights @ sizes / weights.sum(), strict=True))
    )


def test_a_slow_model_is_judged_on_fewer_rows_and_says_how_many(saved, monkeypatch):
    monkeypatch.setattr(section, "_SECONDS", -1)
    assert measured(saved, saved.frame, np.ones(len(saved.frame)))[1].n_rows == 20
