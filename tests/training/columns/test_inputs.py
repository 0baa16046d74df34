import pickle

import numpy as np
import pandas as pd
import pytest

import glasswood
from training import DTNClassifier, TAORegressor, export
from training.columns.inputs import class_weights, group_numbers

TINY = {"width": 3, "depth": 2, "members": 1, "epochs": 100, "early_stopping": False, "device": "cpu"}
SIDES = np.arange(30) % 2
TABLE = pd.DataFrame({"side": SIDES * 1.0})


@pytest.mark.parametrize("labels", [(1, 2**63 + 1), (-1, 2**70), (False, True), ("01", "1"), (1.0, 7.0)])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    estimator = DTNClassifier(**TINY, random_state=0).fit(TABLE, [labels[side] for side in SIDES])
    result = glasswood.load(export(estimator, tmp_path)).predict([{"side": 0}, {"side": 1}, {"side": 9}])
    assert repr(tuple(result.labels.tolist()[:2])) == repr(labels)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.labels.tolist() == result.labels.tolist() and list(copy.warnings) == [2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": ["a", np.nan, "b"] * 10}, "missing in row 1"),
        ({"y": ["a", 1] * 15}, "mixes text and numbers"),
        ({"y": SIDES.astype("datetime64[ns]")}, "dates"),
        ({"y": SIDES + 0.5}, "give such labels as text"),
        ({"y": pd.cut(SIDES, 2)}, "Interval"),
        ({"y": np.column_stack([SIDES, SIDES])}, "1d array"),
        ({"X": TABLE[[]]}, "no columns"),
        ({"sample_weight": [1, pd.NA] * 15}, "must be numbers"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(changes, cause):
    with pytest.raises(glasswood.InputError, match=cause):
        DTNClassifier(**TINY).fit(**{"X": TABLE, "y": SIDES} | changes)


@pytest.mark.parametrize("targets", [SIDES * 1e300, ["1", "nan"] * 15, SIDES.astype("datetime64[D]")])
def test_a_regression_refuses_targets_that_a_model_cannot_give(targets):
    with pytest.raises(glasswood.InputError, match=r"must be within|dates"):
        TAORegressor().fit(TABLE, targets)


def test_a_row_with_no_group_is_one_of_its_own():
    assert group_numbers(pd.Series(["a", None, "b", None, "a"]), 5).tolist() == [0, 1, 2, 3, 0]


def test_class_weights_take_booleans_as_json_spells_them():
    assert class_weights({"true": 3}, np.array([False, True]), np.ones(2)).tolist() == [1, 3]
