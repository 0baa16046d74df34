import numpy as np
import pandas as pd
import pytest

from glasswood.errors import InputError
from glasswood.tables import ReadOptions
from training.columns.dataset import Choices, read_dataset
from training.columns.inputs import target_values

ROWS = 200


def table(**more):
    rng = np.random.default_rng(0)
    plain = {"size": rng.normal(size=ROWS).round(3), "y": rng.choice(["no", "yes"], ROWS)}
    return pd.DataFrame(plain | more)


def read(frame, index=False, **choices):
    return read_dataset(
        frame.to_csv(index=index).encode(), ReadOptions(), Choices(**{"target": "y"} | choices)
    )


def kept(dataset):
    return [column.name for column in dataset.columns]


def test_ids_and_constants_are_dropped_with_a_reason():
    rng = np.random.default_rng(1)
    frame = table(
        code=[f"C-{n}" for n in range(ROWS)],
        serial=rng.permutation(ROWS) + 1000,
        OrderID=rng.choice(10**6, ROWS, replace=False),
        card=[str(10**19 + n) for n in range(ROWS)],
        remark=[f"said {n} words today" for n in range(ROWS)],
        site="here",
        nothing=None,
        salary=rng.choice(10**6, ROWS, replace=False),
        paid=rng.choice(["x", None], ROWS),
    )
    dataset = read(frame, index=True)
    assert kept(dataset) == ["size", "remark", "salary", "paid"]
    reasons = {line.column: line.values.split(" (")[0] for line in dataset.summary if line.kind == "dropped"}
    assert reasons == {
        **dict.fromkeys(["code", "serial", "OrderID", "card"], "an id"),
        "row_name": "row names",
        "site": "constant",
        "nothing": "empty",
    }


def test_flags_override_each_choice():
    frame = table(serial=range(ROWS), grade=[1, 2] * 100, day=[20240101, 20240205] * 100, junk="1,234")
    dataset = read(frame, numeric=["Serial"], categorical=["grade"], date=["day"], drop=["size", "junk"])
    kinds = {line.column: line.kind for line in dataset.summary}
    assert list(kinds.values()) == ["dropped", "target", "number", "category", "date", "dropped"]


def test_na_replaces_the_markers():
    frame = table(country=["NA", "ZA"] * 100, age=[-1, 30, 40, 50] * 50)
    assert read(frame).columns[1].categories == ("ZA",)
    dataset = read(frame, na=["-1"])
    assert (dataset.columns[1].categories, dataset.missing) == (("NA", "ZA"), ("-1",))
    assert np.isnan(dataset.rows.coded[:, 2]).sum() == 50


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["true", "false"], (False, True)),
        (["10", "7"], (7, 10)),
        (["1.0", "0.0"], (0.0, 1.0)),
        (["1", "01"], ("01", "1")),
        (["1.5", "0.5"], ("0.5", "1.5")),
        ([" b", "a"], ("a", "b")),
    ],
)
def test_labels_keep_their_type_and_spelling(labels, classes):
    dataset = read(table(y=labels * 100))
    assert repr(dataset.classes) == repr(classes)
    assert dataset.rows.targets[:2].tolist() == [1, 0]


def test_text_in_a_typed_file_stays_text():
    body = table(y=["7", "8"] * 100).to_parquet()
    assert read_dataset(body, ReadOptions(), Choices("y")).classes == ("7", "8")


def test_the_task_is_inferred_and_can_be_overridden():
    grades = table(y=[3, 4, 5, 6] * 50)
    assert read(grades).task == "classification"
    assert read(grades, task="regression").rows.targets[:2].tolist() == [3.0, 4.0]
    assert read(table(y=np.arange(ROWS) % 50)).task == read(table(y=np.arange(ROWS) / 7)).task == "regression"


def test_rows_without_a_label_are_skipped_and_counted():
    frame = table(y=["a", "b", None, "?"] * 50, size=["1", "2", "junk", "4"] * 50)
    dataset = read(frame)
    assert dataset.rows.coded[:, 0].tolist() == [1, 2] * 50
    assert dataset.notes == ["skipped 100 rows with no value of 'y'"]


def test_a_column_that_gives_the_target_away_draws_a_warning():
    frame = table().sort_values("y")
    is_yes, noise = frame.y == "yes", np.random.default_rng(2).normal(size=ROWS)
    frame = frame.assign(
        refund=is_yes * 100 + noise, closed=np.where(is_yes, noise, np.nan), hint=is_yes + noise
    )
    assert [text.split()[1] for text in read(frame).warnings] == ["'refund'", "'closed'"]
    values = table(y=noise, logged=np.exp(noise), hint=noise + table()["size"] / 2)
    assert [text.split()[1] for text in read(values).warnings] == ["'logged'"]


def test_the_summary_gives_long_numbers_in_full_and_marks_what_it_cuts():
    towns = ["Llanfairpwllgwyngyllgogerych"] * 184 + [f"t{n}" for n in range(16)]
    dataset = read(table(price=[19302, 1184622.4] * 100, town=towns))
    assert [line.values for line in dataset.summary[2:]] == [
        "19302 to 1184622",
        "17: Llanfairpwllgwyngyl…, t0, t1, … (the rarest 16 count as one)",
    ]


def test_a_target_that_float32_would_blur_draws_a_warning():
    noise = np.random.default_rng(2).normal(size=ROWS)
    (warning,) = read(table(y=1.7e9 + 1000 * noise)).warnings
    assert "steps of 128;" in warning
    assert not read(table(y=1.7e9 + 1e6 * noise)).warnings
    with pytest.warns(UserWarning, match="steps of 128;"):
        target_values(1.7e9 + 1000 * noise)


def test_weights_groups_and_times():
    days = pd.date_range("2024-01-01", periods=ROWS)[::-1]
    frame = table(w=[1, 2.5] * 100, who=["a", "b", "a", None] * 50, when=days)
    dataset = read(frame, weight="w", group="who", time="when")
    rows = dataset.rows
    assert kept(dataset) == ["size", "when"]
    assert rows.weights[:2].tolist() == [1, 2.5]
    assert rows.groups[0] == rows.groups[2] != rows.groups[1]
    assert len(set(rows.groups)) == 52
    assert (np.diff(rows.times) < 0).all()


@pytest.mark.parametrize(
    ("frame", "choices", "complaint"),
    [
        (table(), {"target": "sise"}, "--target: there is no column 'sise'; did you mean 'size'"),
        (table(y="a"), {}, "only one class"),
        (table(y=None), {}, "missing in every row"),
        (table().head(0), {}, "no rows"),
        (table(), {"drop": ["size"]}, "no column is left"),
        (table(), {"drop": ["y"]}, "both --target and --drop"),
        (table(), {"task": "regression"}, "must be finite numbers"),
        (table(y=[f"n{n}" for n in range(ROWS)]), {}, "too many for classes"),
        (table(y=[*np.arange(ROWS - 1) / 7, "lots"]), {}, "'lots'"),
        (table(n=[*range(ROWS - 1), "heavy"]), {}, "row 199 .*'heavy'.*--na.*--categorical"),
        (table(when=["01/02/2024", "03/04/2024"] * 100), {}, "--date-order"),
        (table(w=-1), {"weight": "w"}, "a weight must be"),
        (table(when=["2024-01-01", None] * 100), {"time": "when"}, "--time needs"),
        (table(n=["1", "x"] * 100), {"numeric": ["n"]}, "row 1 .*expected a number, got 'x'"),
    ],
)
def test_what_cannot_be_learned_from_is_named(frame, choices, complaint):
    with pytest.raises(InputError, match=complaint):
        read(frame, **choices)


def test_another_file_is_read_with_the_same_codes():
    dataset = read(table(island=["Biscoe", "Dream"] * 100))
    rows, notes = dataset.read_more(b"y;island;size\nyes.;Dream;1,5\n;Dream;2\nno.;Biscoe;3\n", ReadOptions())
    assert (rows.coded.tolist(), rows.targets.tolist()) == ([[1.5, 1], [3, 0]], [1, 0])
    assert "skipped 1 row with no value of 'y'" in notes
    with pytest.raises(InputError, match=r"one of the classes.*got 'perhaps'"):
        dataset.read_more(b"y,island,size\nperhaps,Dream,1\n", ReadOptions())
