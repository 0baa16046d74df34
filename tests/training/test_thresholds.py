import json

import numpy as np
import pytest

from tests.support.commands import run_glasswood
from tests.support.models import customers
from training.rows import Rows
from training.thresholds import Costs, cheapest_threshold


def validation(distort=lambda p: p):
    rng = np.random.default_rng(0)
    truth = rng.random(20_000)
    targets, said = (rng.random(len(truth)) < truth).astype(np.int64), distort(truth)
    return Rows(np.empty((len(truth), 0)), targets, np.ones(len(truth))), np.column_stack([1 - said, said])


def test_true_probabilities_get_the_threshold_of_bayes():
    assert cheapest_threshold(validation(), 1, Costs(1, 4)) == cheapest_threshold(None, 1, Costs(2, 8)) == 0.2


@pytest.mark.parametrize(("positive", "expected"), [(1, 0.2**3), (0, 1 - 0.8**3)])
def test_distorted_ones_get_the_threshold_where_the_true_one_lies(positive, expected):
    found = cheapest_threshold(validation(lambda p: p**3), positive, Costs(1, 4))
    assert found == pytest.approx(expected, rel=0.3)


def train(tmp_path, *flags, target="churn"):
    frame, churn = customers()
    frame.assign(churn=churn).to_csv(tmp_path / "in.csv", index=False)
    return run_glasswood(
        "train",
        tmp_path / "in.csv",
        "--target",
        target,
        "--out",
        tmp_path / "m",
        "--model",
        "hist-gb",
        *flags,
    )


def test_costs_move_the_stored_threshold(tmp_path):
    found = []
    for flags in (["--threshold", "auto", "--cost", "1:9"], ["--cost", "4.5:0.5"]):
        assert "a held-out row costs" in train(tmp_path, *flags).out
        found.append(json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)["threshold"])
    assert found[0] < 0.25 and found[1] > 0.75


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        *(
            (["--cost", text], "two numbers above 0")
            for text in ("5", "1:2:3", "0:1", "1:-1", "nan:1", "1:inf")
        ),
        (["--cost", "1:5", "--threshold", "0.3"], "give --threshold auto"),
        (["--cost", "1:5", "--metric", "f1"], "both choose the threshold"),
        (["--cost", "1:5", "--target", "charge"], "exactly two classes"),
    ],
)
def test_bad_costs_are_refused(flags, complaint, tmp_path):
    ran = train(tmp_path, *flags)
    assert (ran.status, complaint in ran.err) == (2, True), ran.err
