import numpy as np
import pytest

from training.rows import Rows
from training.trees.search import Climb, expected_errors


@pytest.mark.parametrize("best", [1, 4, 7])
def test_a_climb_goes_whichever_way_helps(best):
    climb = Climb({"depth": 4}, lambda settings: np.ones(3) + abs(settings["depth"] - best), lambda: False)
    climb.along("depth", range(1, 10))
    assert climb.best == {"depth": best}


def test_a_gain_from_one_row_is_not_clear_evidence():
    losses = {
        "usual": np.append(np.ones(99), 50),
        "lucky": np.ones(100),
        "better": np.append(np.zeros(99), 50),
    }
    climb = Climb({"mode": "usual"}, lambda settings: losses[settings["mode"]], lambda: False)
    assert not climb.attempt({"mode": "lucky"}, standard_errors=2)
    assert climb.attempt({"mode": "better"}, standard_errors=2)


def test_a_climb_tries_nothing_once_out_of_time():
    climb = Climb({"depth": 4}, lambda settings: pytest.fail("measured"), lambda: True)
    climb.along("depth", range(1, 10))
    assert climb.best == {"depth": 4}


def test_a_few_members_foretell_the_error_of_many():
    rng = np.random.default_rng(0)
    rows = Rows(np.empty((20_000, 0)), rng.normal(size=20_000), np.ones(20_000))
    answers = rows.targets[:, None] + 0.5 + rng.normal(size=(30, len(rows), 1))
    for count in (1, 30):
        assert expected_errors(list(answers[:3]), rows, count).mean() == pytest.approx(
            0.25 + 1 / count, rel=0.05
        )
