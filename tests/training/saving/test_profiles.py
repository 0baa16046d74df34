import numpy as np
import pandas as pd
import pytest

import glasswood
from glasswood.describe import describe
from training import export
from training.trees.estimators import CARTClassifier


def test_a_node_s_mean_is_that_of_the_cells_that_are_present(tmp_path):
    side = np.arange(400) % 2
    sparse = np.where(np.arange(400) % 8 < 2, 100.0 * side + np.arange(400) % 3, np.nan)
    frame = pd.DataFrame({"side": side * 1.0, "sparse": sparse})
    model = glasswood.load(export(CARTClassifier(random_state=0).fit(frame, side), tmp_path))
    means = [mark.mean for node in model.nodes(1) for mark in node.columns if mark.column == "sparse"]
    assert sorted(means) == pytest.approx(frame.groupby("side").sparse.mean().tolist(), abs=1e-3)


def test_the_training_range_is_that_of_all_rows_when_only_a_sample_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("training.base.fitting._KEPT_ROWS", 20)
    frame = pd.DataFrame({"income": np.append(np.arange(1.0, 1000.0), 50_000)})
    estimator = CARTClassifier(random_state=0).fit(frame, frame.income > 500)
    model = glasswood.load(export(estimator, tmp_path))
    (column,) = describe(model.stored)["columns"]
    assert (column["min"], column["max"]) == (1, 50_000) and not model.predict(frame).warnings
