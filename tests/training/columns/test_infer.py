import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import RARE, BooleanColumn, CategoryColumn, DateColumn, NumberColumn
from glasswood.errors import InputError
from training.columns.infer import MOST_CATEGORIES, infer_columns


def inferred(cells):
    (by_list,), (by_arrow,) = (infer_columns({"a": each}) for each in (cells, pa.array(cells)))
    assert by_list == by_arrow
    return by_list


def test_kinds():
    with pytest.warns(UserWarning, match="is text, but is read as numbers"):
        assert inferred(["1.5", " ", "NA", "2"]) == NumberColumn("a")
    assert inferred(["TRUE", "false", None]) == inferred([True, None]) == BooleanColumn("a")
    assert inferred(["b", " a", "a", "?"]) == CategoryColumn("a", ("a", "b"))
    assert inferred(["01234", "90210"]) == CategoryColumn("a", ("01234", "90210"))
    assert infer_columns({"a": ["07", "23"]}) == (NumberColumn("a"),)
    assert infer_columns(pa.table({"a": ["110", "23"]})) == (CategoryColumn("a", ("23", "110")),)
    assert inferred(["1", "2", "3+"]) == CategoryColumn("a", ("1", "2", "3+"))


def test_arrays_get_names_and_pandas_categories_stay_categories():
    assert infer_columns(np.eye(2)) == (NumberColumn("x1"), NumberColumn("x2"))
    frame = pd.DataFrame({"a": pd.Categorical([10, 9.0], categories=[10, 9, 3])})
    assert infer_columns(frame) == (CategoryColumn("a", ("9", "10")),)


def test_date_fields_are_those_that_vary():
    assert inferred(["2024-01-01", "2024-01-08"]).fields == ("days", "day")
    found = inferred(["2024-01-01 09:00", "2024-02-02 10:30"])
    assert found == DateColumn("a", ("days", "month", "day", "weekday", "hour"), 19739)


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ([*map(str, range(5000)), "heavy"], r"row 5000 .*'heavy'.*replace it with None"),
        ([*map(str, range(20)), *["-"] * 100], "has '-'"),
        ([f"{n},5" for n in range(20)], "amounts such as"),
        ([f"{n},200 kg" for n in range(1, 20)], "'1,200 kg', which could be 1.200 or 1200"),
        (["2024-01-01", "2024-01-02", "soon"], "holds dates.*'soon'"),
        (["01/02/2024", "03/04/2024"], "either way round; give the column a date type"),
    ],
)
def test_a_few_words_never_turn_numbers_or_dates_into_categories(cells, complaint):
    with pytest.raises(InputError, match=complaint):
        infer_columns({"a": cells})


def test_a_word_among_a_few_grades_draws_a_warning():
    with pytest.warns(UserWarning, match="because of 'none'"):
        assert isinstance(infer_columns({"a": ["1", "2"] * 50 + ["none"]})[0], CategoryColumn)


def test_a_postcode_is_pooled_and_bounded(monkeypatch):
    monkeypatch.setattr("training.columns.infer.MOST_RARE", 1000)
    cells = [f"p{n}" for n in range(300)] * 6 + [f"q{n}" for n in range(1005)]
    column = inferred(cells)
    assert (len(column.categories), len(column.rare)) == (MOST_CATEGORIES, 1000)
    assert Coder([column], ()).code([["q0"]]).features[0].tolist() == [
        RARE,
        MOST_CATEGORIES + column.rare.index("q0"),
    ]


def test_a_slip_of_case_joins_its_category_but_two_common_spellings_do_not():
    assert inferred(["Male"] * 30 + ["male", "Female"]).categories == ("Female", "Male")
    assert inferred(["a", "A"] * 10).categories == ("A", "a")


def test_an_offset_only_where_digits_would_be_lost():
    rng = np.random.default_rng(0)
    stamps = 1_700_000_000 + rng.integers(0, 10**7, 500)
    stamps[0] = 0
    table = {"stamp": stamps, "year": rng.integers(1990, 2020, 500), "income": rng.lognormal(17, 1, 500)}
    columns = infer_columns(table)
    assert [column.offset != 0 for column in columns] == [True, False, False]
    coded = Coder(columns, ()).code(table).features[1:, 0].astype(np.float64)
    assert (coded + columns[0].offset == stamps[1:]).all()


def test_twin_names_are_refused():
    with pytest.raises(InputError, match="2 columns are named 'a'"):
        infer_columns(pd.DataFrame([[1, 2]], columns=["a", "a"]))
