import numpy as np
import pandas as pd

from glasswood.tables import ReadOptions
from training.columns.dataset import Choices, read_dataset
from training.columns.leaks import split_warnings


def warnings_on(frame, **choices):
    dataset = read_dataset(frame.to_csv(index=False).encode(), ReadOptions(), Choices("y", **choices))
    return split_warnings(dataset.columns, dataset.rows)


def measurements(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    return frame.mask(rng.random(frame.shape) < 0.05).assign(y=rng.choice(["no", "yes"], rows))


def test_copied_rows_are_counted_unless_groups_keep_them_together():
    frame = measurements(300)
    assert not warnings_on(frame)
    copied = pd.concat([frame, frame[:100]])
    (warning,) = warnings_on(copied)
    assert warning.startswith("25% of the rows repeat")
    assert not warnings_on(copied.assign(case=copied.index), group="case")


def test_rows_that_are_equal_by_chance_are_not_copies():
    frame = measurements(300)
    coarse = (frame[list("abcde")] > 0).assign(y=frame.y)
    assert coarse.duplicated().mean() > 0.5
    assert not warnings_on(coarse)


def test_a_column_of_dates_suggests_holding_out_by_time():
    frame = measurements(100).assign(when=pd.date_range("2024-01-01", periods=100))
    (warning,) = warnings_on(frame)
    assert "'when'" in warning and "--time" in warning
    assert not warnings_on(frame, time="when")
