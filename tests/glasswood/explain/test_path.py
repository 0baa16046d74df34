import json

import msgspec
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor

import glasswood
from tests.support import forests
from tests.support.models import customers
from training import export
from training.trees.estimators import CARTClassifier, FAOClassifier, TAOClassifier

FIXED = {"depth": 4, "penalty": 0.1, "mode": "free", "scaling": "log", "random_state": 0}


def awkward_customers():
    """With a timestamp-sized column, a skewed one, and a cell far beyond anything in training."""
    frame, churn = customers()
    frame["joined"] = 1.7e9 + 1000 * (72 - frame.tenure) + np.arange(len(frame))
    frame["debt"] = np.exp(3 * np.random.default_rng(0).normal(size=len(frame)) + churn)
    served = frame[:80].copy()
    served.loc[0, "tenure"], served.loc[1, "contract"], served.loc[2, "joined"] = 1e15, None, None
    return frame, churn, served


@pytest.mark.parametrize(
    "estimator", [TAOClassifier(**FIXED), FAOClassifier(n_forests=2, **FIXED), CARTClassifier(random_state=0)]
)
def test_paths_hold_for_raw_rows_and_end_at_the_leaves_that_answered(estimator, tmp_path):
    frame, churn, served = awkward_customers()
    version = export(estimator.fit(frame, churn), tmp_path)
    result = glasswood.load(tmp_path).predict(served, explain=["path", "layers"], top_nodes=0)
    (forest,) = json.loads((version / "trees.json").read_text())["forests"]
    last_ids = forests.layer_ids(forest, len(result.layers))

    for place, (row, routes) in enumerate(zip(forests.rows_of(served), result.path, strict=True)):
        walked = [last_ids[tree, trail[-1]] for tree, trail in enumerate(forests.walk(forest, row))]
        assert result.layers[-1].nodes[place].tolist() == walked
        for route in msgspec.to_builtins(routes):
            for step in route["steps"]:
                assert step["node"] == result.layers[step["layer"] - 1].nodes[place, route["member"]]
                split = step["split"]
                excess = forests.split_sum(split, row) - split["threshold"]
                assert (excess > 0) == (split["operator"] == ">")
                # The model reads float32, and the raw row has all its digits.
                assert abs(excess) == pytest.approx(split["margin"], rel=1e-4, abs=0.05)


def test_text_names_categories_and_missing_cells(tmp_path):
    frame, _ = customers()
    target = (frame.contract == "monthly") & (frame.tenure > 30)
    export(CARTClassifier(depth=2, min_samples_leaf=1).fit(frame, target), tmp_path)
    row = forests.rows_of(frame)[0] | {"contract": "monthly"}
    paths = (
        glasswood.load(tmp_path)
        .predict([row | {"tenure": 40}, row | {"tenure": None}], explain=["path"])
        .path
    )
    present, missing = ({step.split.text for step in routes[0].steps} for routes in paths)
    assert present == {"contract = monthly", "tenure > 30.5"}
    assert "tenure > 30.5 (missing: tenure)" in missing


def test_lightgbm_s_thresholds_beside_zero_read_as_zero(tmp_path):
    frame = pd.DataFrame({"debt": [-1, 0, 1] * 30})
    booster = LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(frame, [0, 1, 5] * 30)
    export(booster, tmp_path, X=frame)
    paths = glasswood.load(tmp_path).predict(frame[:3], explain=["path"]).path
    assert [[step.split.text for step in routes[0].steps] for routes in paths] == [
        ["debt ≤ 0", "debt < 0"],
        ["debt ≤ 0", "debt ≥ 0"],
        ["debt > 0"],
    ]
