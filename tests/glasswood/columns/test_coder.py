"""Every line of "what a cell means", on every route into the coder."""

import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from glasswood.columns.cells import CellStyle
from glasswood.columns.coded import Problem
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import (
    DEFAULT_MISSING,
    RARE,
    UNSEEN,
    BooleanColumn,
    CategoryColumn,
    DateColumn,
    NumberColumn,
    TextColumn,
)
from glasswood.errors import InputError

NAN, BAD = float("nan"), "bad"
NUMBER = NumberColumn("a")
CATEGORY = CategoryColumn(
    "a", ("01", "1", "3", "Dream", "Na", "Zoë", "St. John's", "x", "X", "0.1"), ("odd",)
)
DAYS = DateColumn("a", ("days",), 20_000)
PENGUIN = Coder([NumberColumn("mass"), CategoryColumn("island", ("Biscoe", "Dream"))], DEFAULT_MISSING)


def outcomes(coded):
    bad = {problem.row for problem in coded.problems}
    return [BAD if row in bad else repr(value.tolist()) for row, value in enumerate(coded.features)]


def assert_means(column, cell, meaning, missing=DEFAULT_MISSING, style=CellStyle()):  # noqa: B008
    coder = Coder([column], missing)
    wanted = BAD if meaning is BAD else repr(np.float32([meaning]).tolist())
    tables = [
        [{"a": cell}],
        [[cell], [cell]],
        {"a": [cell]},
        pd.DataFrame({"a": pd.Series([cell], dtype=object)}),
    ]
    if not (isinstance(cell, int) and abs(cell) > 2**62):
        tables += [pa.table({"a": [cell, cell]}), pd.DataFrame({"a": [cell]})]
    if isinstance(cell, str):
        tables += [
            np.array([[cell]]),
            pl.DataFrame({"a": [cell]}),
            pd.DataFrame({"a": [cell]}, dtype="category"),
        ]
    for table in tables:
        assert outcomes(coder.code(table, style=style))[0] == wanted, table


@pytest.mark.parametrize("column", [NUMBER, CATEGORY, BooleanColumn("a"), DAYS])
@pytest.mark.parametrize("cell", [None, NAN, "", "  ", "NA", " ? ", "n/a", "null", "NaN", "#N/A"])
def test_every_column_can_be_missing(column, cell):
    assert_means(column, cell, NAN)


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        *[(cell, 12.5) for cell in (12.5, "12.5", " 12.5 ", "+1.25e1", Decimal("12.50"))],
        ("−3", -3),
        (1e300, 3e38),
        ("-1e300", -3e38),
        *[
            (cell, BAD)
            for cell in ("heavy", "inf", float("-inf"), "1e999", "1_000", "0x10", "1,5", True, [1])
        ],
        ("9" * 500, BAD),
    ],
)
def test_numbers(cell, meaning):
    assert_means(NUMBER, cell, meaning)


def test_an_integer_too_long_to_print_is_a_problem():
    (problem,) = Coder([NUMBER], ()).code_rows([[10**5000]]).problems
    assert problem.message == "column 'a': expected a finite number, got a huge integer"


@pytest.mark.parametrize(
    ("cell", "style", "meaning"),
    [
        ("1.234,5", CellStyle(",", "."), 1234.5),
        ("1\u202f234,5", CellStyle(",", " "), 1234.5),
        ("12,34,567", CellStyle(".", ","), 1234567),
        ("1’234.5", CellStyle(".", "'"), 1234.5),
        ("1.5", CellStyle(",", "."), BAD),
        ("0,123", CellStyle(".", ","), BAD),
        ("1.5", CellStyle(","), BAD),
    ],
)
def test_local_numbers(cell, style, meaning):
    assert_means(NUMBER, cell, meaning, style=style)


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        *[(cell, 2) for cell in (3, 3.0, "3", "3.0", " 3")],
        ("01", 0),
        ("1", 1),
        (1.0, 1),
        ("001", UNSEEN),
        *[(cell, 3) for cell in ("Dream", " dREAM ", "Dream.", "Ｄream")],
        ("Na", 4),
        ("Zoe\u0308", 5),
        ("St. John’s", 6),
        ("x", 7),
        (" X ", 8),
        ("ODD", RARE),
        ("Atlantis", UNSEEN),
        (["Dream"], BAD),
    ],
)
def test_categories(cell, meaning):
    assert_means(CATEGORY, cell, meaning)


def test_float32_and_long_integers_find_their_category():
    assert Coder([CATEGORY], ()).code(np.float32([[0.1]])).features[0, 0] == 9
    ids = CategoryColumn("a", ("12345678901234567890", "12345678901234567891"))
    assert_means(ids, 12345678901234567891, 1)
    assert_means(ids, "12345678901234567892", UNSEEN)


@pytest.mark.parametrize("column", [BooleanColumn("a"), CategoryColumn("a", ("No", "Yes"))])
def test_truth_values(column):
    for cell, meaning in [(True, 1), ("TRUE", 1), ("yes", 1), (1, 1), (0.0, 0), ("f", 0), ("maybe", UNSEEN)]:
        assert_means(column, cell, meaning)


def test_markers_replace_the_usual_ones():
    assert_means(CategoryColumn("a", ("NA",)), "NA", 0, missing=["-999"])
    assert_means(NUMBER, "NA", BAD, missing=["-999"])
    for cell in (-999, -999.0, "-999.0", "", NAN):
        assert_means(NUMBER, cell, NAN, missing=["-999"])
        assert_means(CATEGORY, cell, NAN, missing=["-999"])


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-24 18:00", "2025-03-24T18:00:00Z", "2025-03-24T20:00:00.000+02:00", "2025/3/24 6:00 PM"),
        *("24/03/2025 18:00", "3/24/25 18:00", "24.03.2025 18:00", "24-Mar-25 18:00", "March 24, 2025 18:00"),
        datetime(2025, 3, 24, 18),
        datetime(2025, 3, 24, 18, tzinfo=UTC),
        datetime(2025, 3, 24, 13, tzinfo=timezone(timedelta(hours=-5))),
    ],
)
def test_dates(cell):
    assert_means(DAYS, cell, (date(2025, 3, 24) - date(1970, 1, 1)).days + 0.75 - 20_000)


def test_a_doubtful_date_is_refused():
    for cell in ("03/04/2025", "2025-02-30", "soon", 45632):
        assert_means(DAYS, cell, BAD)
    assert_means(DAYS, "03/04/2025", 181, style=CellStyle(date_order="dmy"))
    assert_means(DAYS, "03/04/2025", 151, style=CellStyle(date_order="mdy"))
    assert Coder([DAYS], ()).code([["03/04/2025"]]).problems[0].code == "ambiguous_date"


@given(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)))
@settings(max_examples=50)
def test_calendar_fields_agree_with_python(moment):
    coder = Coder([DateColumn("a", ("month", "day", "weekday", "hour"))], ())
    hour = (moment - datetime(moment.year, moment.month, moment.day)) / timedelta(hours=1)
    for cells in (
        [moment],
        [moment.isoformat()],
        pa.array([str(moment)]),
        np.array([moment], "datetime64[ns]"),
    ):
        found = coder.code({"a": cells}).features[0]
        assert found == pytest.approx([moment.month, moment.day, moment.weekday(), hour], abs=1e-5)


def test_an_offset_keeps_digits_that_float32_would_lose():
    assert_means(NumberColumn("a", 1_700_000_000), 1_700_000_003, 3)


def like_a_date(seed):
    """Any field may be just out of its range."""
    rng = np.random.default_rng(seed)
    year, month, day, hour, minute, second = rng.integers([100, 14, 33, 26, 62, 62])
    text = f"20{year:02}-{month:02}-{day:02}{rng.choice([' ', 'T'])}{hour:02}:{minute:02}:{second:02}"
    return text[: rng.choice([10, 16, 19])]


TEXTS = st.one_of(
    st.none(),
    st.text("0123456789.,eE+-− '\u00a0naNAif?", max_size=7),
    st.floats().map(repr),
    st.integers(0, 2**32).map(like_a_date),
    st.sampled_from(["Dream", " x", "true", "1e0000000000001", "nan(1)", "1.", ".5", "7"]),
)


@given(
    st.lists(TEXTS, min_size=1, max_size=6),
    st.sampled_from([NUMBER, CATEGORY, DAYS]),
    st.sampled_from(
        [CellStyle(), CellStyle(","), CellStyle(",", "."), CellStyle(".", ","), CellStyle(",", " ")]
    ),
    st.sampled_from([DEFAULT_MISSING, ("7",)]),
)
@settings(max_examples=400)
def test_arrow_and_json_read_any_text_alike(cells, column, style, missing):
    coder = Coder([column], missing)
    by_json = coder.code_rows([[cell] for cell in cells], style=style)
    by_arrow = coder.code(pa.table({"a": pa.array(cells, pa.string())}), style=style)
    assert outcomes(by_json) == outcomes(by_arrow)
    assert by_json.problems == by_arrow.problems


def test_columns_are_bound_by_name():
    wanted = [[3750, 1]]
    for table in (
        [{"extra": 0, " ISLAND ": "Dream", "Mass": 3750}],
        [{"island": "Dream", "Island": "Biscoe", "mass": 3750}],
        pd.DataFrame({"island": ["Dream"], "mass": [3750]}).convert_dtypes(),
        pa.record_batch({"island": ["Dream"], "mass": [3750]}),
        [[3750, "Dream"]],
    ):
        assert_array_equal(PENGUIN.code(table).features, wanted)
    assert_array_equal(
        PENGUIN.code_rows([["Dream", 9, 3750]], names=["island", "x", "mass"]).features, wanted
    )
    assert_array_equal(pickle.loads(pickle.dumps(PENGUIN)).code([[3750, "Dream"]]).features, wanted)


def test_named_arrays_of_numbers_are_reordered_and_left_unchanged():
    coder, array = Coder([NumberColumn("a"), NumberColumn("b")], ()), np.float32([[1, 2, np.inf]])
    assert_array_equal(coder.code(array, names=["a", "b", "c"]).features, [[1, 2]])
    assert_array_equal(coder.code(array, names=["b", "c", "a"]).features, [[NAN, 1]])
    assert_array_equal(coder.code(array[:, 1:]).features, [[2, NAN]])
    assert array[0, 2] == np.inf
    with pytest.raises(InputError, match="3 unnamed columns, but the model reads 2"):
        coder.code(array)


@pytest.mark.parametrize("table", [[{"mass": 1, "iland": "Dream"}], {"mass": [1], "iland": ["Dream"]}])
def test_an_absent_column_is_named_with_the_nearest_given(table):
    with pytest.raises(InputError, match=r"'island' is absent.*'iland'") as raised:
        PENGUIN.code(table)
    assert raised.value.details == [{"code": "absent_column", "column": "island"}]
    assert_array_equal(PENGUIN.code(table, allow_absent=True).features, [[1, NAN]])


def test_an_ambiguous_name_is_refused():
    with pytest.raises(InputError, match="more than once"):
        PENGUIN.code([{"mass": 1, "Island": "Dream", "ISLAND": "Biscoe"}])
    with pytest.raises(InputError, match="could be 'ab' or 'AB'"):
        Coder([NumberColumn("ab"), NumberColumn("AB")], ()).code([{"Ab": 1}], allow_absent=True)


def test_a_bad_row_spoils_only_itself():
    coded = PENGUIN.code_rows([[1, "Dream"], {"mass": 2}, ["heavy", "Dream"], [1], 7])
    assert [(p.row, p.code) for p in coded.problems] == [
        (1, "absent_column"),
        (2, "not_a_number"),
        (3, "wrong_length"),
        (4, "not_a_row"),
    ]
    assert_array_equal(coded.features[0], [1, 1])
    assert coded.cell(2, 0) == "heavy"


def test_the_error_is_worded_as_the_http_contract_has_it():
    with pytest.raises(InputError) as raised:
        PENGUIN.code_rows([[1, "Dream"], [2, "Dream"], ["heavy", "Dream"]]).raise_first()
    assert str(raised.value) == "row 2, column 'mass': expected a number, got 'heavy'"
    assert raised.value.details == [{"code": "not_a_number", "row": 2, "column": "mass"}]


def test_problems_are_bounded_yet_cover_every_row():
    coded = Coder([NumberColumn(f"c{n}") for n in range(100)], ()).code_rows([["x"] * 100] * 300)
    assert {problem.row for problem in coded.problems} == set(range(300))
    assert len(coded.problems) < 1000


def test_no_rows():
    assert PENGUIN.code([]).features.shape == (0, 2)
    assert PENGUIN.code(pd.DataFrame(columns=["mass", "island"])).features.shape == (0, 2)


@pytest.mark.parametrize("table", [[[1], [-1]], np.array([[1], [-1]]), pa.table({"a": ["1", "-1"]})])
def test_a_check_can_reject_rows_on_every_way_in(table):
    def check(coded):
        coded.reject(Problem("negative", row, "a", "") for row in np.flatnonzero(coded.features < 0))

    assert outcomes(Coder([NUMBER], (), check=check).code(table)) == ["[1.0]", BAD]


def test_texts_and_their_lengths_are_alike_on_every_way_in():
    cells = [" fine ", None, "NA", "Zoe\u0308", "fine"] * 6
    unused = [f"other {number}" for number in range(50)]
    frame = pd.DataFrame({"a": pd.Categorical(cells, [*unused, *dict.fromkeys(filter(None, cells))])})
    for table in ({"a": cells}, [[cell] for cell in cells], [[cell] for cell in cells[:5]], frame):
        coded = Coder([TextColumn("a")], DEFAULT_MISSING).code(table)
        assert_array_equal(coded.features[:5, 0], [4, NAN, NAN, 3, 4])
        assert coded.texts[:5, 0].tolist() == ["fine", None, None, "Zoë", "fine"]
