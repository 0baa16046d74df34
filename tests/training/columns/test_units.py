"""Amounts with a unit, times of day, and the styles that a model remembers: from training to an answer."""

import csv
import json
from datetime import UTC, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import glasswood
from glasswood.columns.cells import PLAIN, CellStyle
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, DateColumn, NumberColumn, TimeColumn
from glasswood.tables import ReadOptions, open_table
from glasswood.tables.coding import code_batch
from tests.support.bodies import code_body
from tests.support.commands import run_glasswood
from training.columns.dataset import Choices, read_dataset
from training.columns.infer import infer_columns

NAN = float("nan")


def values(column, cells, style=PLAIN):
    """Each cell's number, or its problem's code; the same from JSON and from Arrow."""
    coder = Coder([column], DEFAULT_MISSING)
    found = []
    for table in ([[cell] for cell in cells], pa.table({column.name: cells})):
        coded = coder.code(table, style=style)
        codes = {problem.row: problem.code for problem in coded.problems}
        found.append([codes.get(row, value) for row, value in enumerate(coded.features[:, 0].tolist())])
    assert repr(found[0]) == repr(found[1])
    return found[0]


def learned(*lines):
    """The columns of a file with these rows, under the header `a;y`."""
    rows = (f"{line};{place % 2}" for place, line in enumerate(lines))
    return read_dataset("\n".join(["a;y", *rows]).encode(), ReadOptions(), Choices("y")).columns


def over_http(columns, text, **options):
    coded = code_body(
        text.encode(), Coder(columns, DEFAULT_MISSING), ReadOptions(**options), most_bytes=10**6
    )
    codes = {problem.row: problem.code for problem in coded.problems}
    return [codes.get(row, value) for row, value in enumerate(coded.features[:, 0].tolist())]


def from_file(columns, text):
    with open_table(text.encode(), ReadOptions(), columns) as table:
        (batch,) = table.batches()
    return code_batch(batch, Coder(columns, DEFAULT_MISSING), allow_absent=False).features[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "unit", "numbers"),
    [
        (["1197 CC", "998 cc", "1197 CC", "null CC", "0"], "CC", [1197, 998, 1197, NAN, 0]),
        (["$12.50", "-$5", "$-5", "($1,200.00)", "$(3)", " $-  "], "$", [12.5, -5, -5, -1200, -3, 0]),
        (["$1,200", "$950"], "$", [1200, 950]),
        (["12 %", "7.5%", "−3 %"], "%", [12, 7.5, -3]),
        (["(1,200.00)", "3.25", "8.00-"], "", [-1200, 3.25, -8]),
        (["12,50 €", "1.200 €", "3\u00a0€", "EUR 4"], "€", [12.5, 1200, 3, 4]),
        (["Rs.500", "Rs. 1,20,000"], "Rs.", [500, 120000]),
        (["1 year", "2 years", "5 years"], "years", [1, 2, 5]),
        (["74 m²", "80.5 m2", "9 m²"], "m²", [74, 80.5, 9]),
        (["5kg", "10kg", ".5kg"], "kg", [5, 10, 0.5]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*has no unit in")
def test_a_column_in_one_unit_is_numbers(cells, unit, numbers):
    for table in ({"a": cells}, pd.DataFrame({"a": cells}), pl.DataFrame({"a": cells})):
        (column,) = infer_columns(table)
        assert column.unit == unit
        assert_array_equal(values(column, cells), numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["c-1", "c-2", "c-3"],
        ["3G", "4G", "5G"],
        ["1Story", "2Story", "3Story"],
        [f"{n}th" for n in range(4, 20)],
        [f"{row}{seat}" for row in range(1, 20) for seat in "ABCDEF"],
        [f"SKU {n}" for n in range(12)] * 5,
        ["18-25", "26-35", "36-45"],
        ["1 year", "2 years", "10+ years"],
    ],
)
def test_codes_with_digits_stay_categories(cells):
    assert isinstance(infer_columns({"a": cells})[0], CategoryColumn)


def test_another_unit_is_an_error_that_names_both():
    column = NumberColumn("a", unit="mW")
    assert values(column, ["5 mW", "5", "5 MW", "$5", "--5 mW"]) == [
        5,
        5,
        "wrong_unit",
        "wrong_unit",
        "not_a_number",
    ]
    (problem,) = Coder([column], ()).code([["2 kW"]]).problems
    assert "'mW', not in 'kW'" in problem.message
    assert values(NumberColumn("a"), ["5 mW", "(5)"]) == ["not_a_number"] * 2


@pytest.mark.parametrize(("one", "other"), [("{} kmpl", "{} km/kg"), ("${}", "£{}"), ("{}", "{}k")])
def test_mixed_units_are_left_out_with_a_warning(one, other):
    cells = [(one if n % 3 else other).format(n) for n in range(1, 61)]
    frame = pd.DataFrame({"a": cells, "b": np.arange(60) / 7, "y": [0, 1] * 30})
    dataset = read_dataset(frame.to_csv(index=False).encode(), ReadOptions(), Choices("y"))
    assert [column.name for column in dataset.columns] == ["b"]
    assert "mixes units" in dataset.warnings[0]
    assert "in 40 rows" in dataset.warnings[0]


PIECES = st.sampled_from(["$", "-", "(", ")", " ", "1", "0", "234", ".", ",", "kg", "e", "€", "\u00a0", "+"])


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.lists(PIECES, max_size=7).map("".join), min_size=1, max_size=8),
    st.sampled_from([None, "", "$", "kg", "€"]),
    st.sampled_from([(None, None), (",", None), (",", "."), (".", ",")]),
    st.sampled_from([PLAIN, CellStyle(","), CellStyle(basis="unknown"), CellStyle(",", ".", by_cell=True)]),
)
def test_arrow_and_json_read_any_amount_alike(cells, unit, marks, style):
    values(NumberColumn("a", 0.0, unit, *marks), cells, style)


def test_times_of_day():
    cells = ["14:30:00", "2:30 PM", "2:30 p.m.", "12 am", "06:45:36.0", "24:00"]
    assert infer_columns({"a": cells}) == (TimeColumn("a"),)
    assert_allclose(values(TimeColumn("a"), cells), [14.5, 14.5, 14.5, 0, 6.76, 24], rtol=1e-6)
    assert values(TimeColumn("a"), ["25:00", "14", "2025-01-01"]) == ["not_a_time"] * 3
    for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")):
        table = pa.table({"a": pa.array([time(14, 30), None], kind)})
        assert_array_equal(Coder(infer_columns(table), ()).code(table).features[:, 0], [14.5, NAN])


def test_numbers_are_read_as_in_training_unless_the_file_shows_otherwise():
    columns = learned("1.234,5", "7,25", "2.000")
    assert from_file(columns, "a;b\n1.234;x\n") == over_http(columns, "a;b\n1.234;x\n") == [1234]
    assert values(columns[0], ["1.234", "7,25", "12.5"]) == [1234, 7.25, 12.5]
    assert from_file(columns, "a,b\n1.125,x\n12.5,x\n") == [1.125, 12.5]
    assert over_http(columns, "a,b\n1.125,x\n", decimal=".") == [1.125]
    assert from_file(columns, '{"a": 1.125}\n{"a": "1.125"}\n') == [1.125, 1125]


def test_dollars_keep_their_marks_among_decimal_commas():
    columns = [NumberColumn("a", 0.0, "$", ".", ","), NumberColumn("b")]
    assert from_file(columns, "a;b\n$1,200;1,5\n$2.50;2,5\n") == [1200, 2.5]
    assert from_file(columns, "a;b\n1.200 $;1,5\n2,50 $;2,5\n") == [1200, 2.5]


def test_dates_are_read_as_in_training():
    columns = learned("25/04/2025", "03/04/2025", "01/01/2025")
    third_of_april = (np.datetime64("2025-04-03") - np.datetime64(0, "D")).astype(int) - columns[0].offset
    text = "a,b\n03/04/2025,x\n"
    assert from_file(columns, text) == over_http(columns, text) == [third_of_april]
    assert values(columns[0], ["03/04/2025", "04/25/2025"]) == [third_of_april, "not_a_date"]
    assert infer_columns({"a": ["04/25/2025", "03/04/2025"]})[0].date_order == "mdy"


def test_a_time_with_no_zone_is_in_that_of_training():
    local = pd.Series(pd.to_datetime(["2025-01-10 09:00", "2025-07-10 18:00"])).dt.tz_localize(
        "Europe/Berlin"
    )
    assert infer_columns({"a": local})[0].time_zone == "Europe/Berlin"
    assert infer_columns({"a": ["2025-01-10T09:00-05:00", "2025-01-11T10:00-05:00"]})[0].time_zone == "-05:00"
    hour = DateColumn("a", ("hour",), time_zone="Europe/Berlin")
    assert values(hour, ["2025-07-10 18:00", "2025-07-10T16:00Z", "2025-01-10T12:00-05:00"]) == [18] * 3
    assert (
        values(hour, [datetime(2025, 7, 10, 16, tzinfo=UTC)])
        == values(hour, [datetime(2025, 7, 10, 18)])
        == [18]
    )


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (NumberColumn("a"), ["12.500", "1,5", "1,234", "1.234,5", "1,234.5", "0.5", "1 234"]),
        (NumberColumn("a", 0.0, None, ",", "."), ["12.500", "1,5", "1,234", "1,234.5", "0.5"]),
        (DateColumn("a", ("month",)), ["03/04/2025", "25/04/2025", "04/25/2025"]),
    ],
)
def test_over_http_no_row_changes_how_another_is_read(column, cells, separator):
    def answers(some):
        return over_http([column], "".join(f'"{cell}"{separator}x\n' for cell in ["a", *some]))

    alone = [answers([cell])[0] for cell in cells]
    assert answers(cells) == alone
    assert any(isinstance(answer, float) for answer in alone)


def test_a_body_still_needs_no_option_for_numbers_that_read_one_way():
    found = over_http([NumberColumn("a")], "a;b\n1,5;x\n1.234,5;x\n0.5;x\n1.234;x\n")
    assert found == [1.5, 1234.5, 0.5, "ambiguous_number"]


def test_the_commands_speak_in_the_users_units(tmp_path):
    rng = np.random.default_rng(0)
    price, minutes = rng.integers(100, 3000, 200), rng.integers(0, 1440, 200)
    frame = pd.DataFrame(
        {
            "price": [f"${amount:,}.00" for amount in price],
            "start": [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes],
            "fee": [f"{amount} €" for amount in 100 * (price > 1500) + 50 * (minutes > 720) + price % 9],
        }
    )
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    trained = run_glasswood("train", data, "--target", "fee", "--out", tmp_path / "m", "--model", "cart")
    assert "regression of 'fee'" in trained.out, trained
    assert f"${price.min()} to ${price.max()}" in trained.out
    facts = json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)
    assert [(column["kind"], column.get("unit")) for column in facts["columns"]] == [
        ("number", "$"),
        ("time", None),
    ]
    assert run_glasswood("evaluate", tmp_path / "m", data).status == 0

    rows = [{"price": "$2,000", "start": "6 PM"}, {"price": 90000, "start": "03:00"}]
    result = glasswood.load(tmp_path / "m", device="cpu").predict(rows, explain=["path", "contributions"])
    assert "price > $1" in str(result.path[0])
    assert any(f"start > {hour}:" in str(result.path[0]) for hour in (11, 12))
    assert f"${price.min()} to ${price.max()}" in result.warnings[1][0].message

    (tmp_path / "rows.csv").write_text('price,start\n"$2,000",18:00\n£2000,18:00\n', "utf-8")
    run_glasswood("score", tmp_path / "m", tmp_path / "rows.csv", "--out", tmp_path / "out.csv")
    good, bad = csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert float(good["prediction"]) == pytest.approx(154, abs=5)
    assert "'$', not in '£'" in bad["error"]
