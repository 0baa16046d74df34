"""The reader on files that nobody planned for: a right table, or an `InputError`."""

import csv
import io
from contextlib import suppress
from functools import cache
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, DateColumn, NumberColumn
from glasswood.errors import InputError
from glasswood.tables import ReadOptions, open_table
from glasswood.tables.coding import check_columns, code_batch
from tests.support.forms import FORMS, saved_as
from tests.support.mutations import mutated_bytes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RANDOMS = st.integers(0, 2**64).map(Random)
TOWNS = ("Köln", "New York", "a, b; c", 'the "Hague"', "x|y", "Total", "7")
COLUMNS = [
    NumberColumn("price"),
    NumberColumn("units sold"),
    CategoryColumn("town", TOWNS),
    DateColumn("day", ("days", "month")),
]
PIECES = [
    piece.encode()
    for piece in (
        *',;|\t "\n\r#[]{}:\0\x1a\ufeff',
        *["\r\n", "\n\n", '""', ", ", "sep=", "Total", "null", "NA", "price", "town", "day", "é", "²", "٣"],
        *["1", "0", "1,5", "1.234", "1 000", "1e999", "-", "03/04/2025", "25/04/25", "2025-02-30", "9" * 30],
        *['{"price":', '"\\ud800"'],
    )
] + [b"\xff", b"\xe9"]
OPTIONS = {
    "separator": [",", " ", "\\", "]", "^", "-", "1"],
    "encoding": ["utf-8", "utf-16", "cp1252", "utf-7", "idna", "rot13", "punycode", "\0"],
    "skip_lines": [0, 1, 50],
    "header": [True, False],
    "columns": [(), ("price",), ("price", "units sold", "town", "day")],
    "row_names": [True, False],
    "totals_row": [True, False],
    "keep_empty_rows": [True],
    "decimal": [",", "."],
    "thousands": [" ", ".", ","],
    "date_order": ["dmy", "mdy"],
}


def some_rows(random, count):
    return pd.DataFrame(
        {
            "price": [round(random.uniform(-1, 1) * 10 ** random.randint(0, 6), 2) for _ in range(count)],
            "units sold": [random.choice([np.nan, 0, 3, 1234, 2019]) for _ in range(count)],
            "town": random.choices(TOWNS, k=count),
            "day": [pd.Timestamp(2025, random.randint(1, 12), random.randint(1, 28)) for _ in range(count)],
        }
    )


@cache
def sound_file(form):
    return saved_as(form, some_rows(Random(0), 8).astype({"day": str}))


def coded(source, options, **limits):
    coder = Coder(COLUMNS, DEFAULT_MISSING)
    with open_table(source, options, COLUMNS, **limits) as table:
        check_columns(table, coder, None, allow_absent=True)
        return [code_batch(batch, coder, allow_absent=True) for batch in table.batches(coder.names)]


@settings(max_examples=300)
@given(RANDOMS)
def test_any_bytes_are_read_or_refused(random):
    if random.random() < 0.3:
        content = b"".join(random.choices(random.sample(PIECES, 8), k=random.randint(0, 30)))
    else:
        content = mutated_bytes(sound_file(random.choice(FORMS)), random, PIECES)
    chosen = {
        name: random.choice(OPTIONS[name]) for name in random.sample(list(OPTIONS), random.randint(0, 2))
    }
    note((content, chosen))
    with suppress(InputError), open_table(content, ReadOptions(**chosen)) as table:
        whole = table.read_all()
        whole.cells.validate(full=True)
        assert set(whole.faults) <= set(range(len(whole)))
    with suppress(InputError):
        for rows in coded(content, ReadOptions(**chosen), most_bytes=random.choice([None, 1 << 20])):
            assert not np.isinf(rows.features).any()
            rows.raise_first()


def as_text(frame, random):
    """In a style drawn at random, which the reader is not told."""
    separator = random.choice(",;\t| ")
    decimal, thousands = random.choice([(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")])
    marks = str.maketrans({".": decimal, ",": thousands})
    dates = random.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"])
    file = io.StringIO()
    line_end = random.choice(["\n", "\r\n", "\r"])
    file.write(random.choice(["", "", f"Sales by town, 2025{line_end * 2}", f"# price list{line_end}"]))
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
    order = random.sample(range(4), 4)
    writer.writerow(frame.columns[order])
    for price, units, town, day in frame.itertuples(index=False):
        count = "NA" if np.isnan(units) else f"{units:,.0f}".translate(marks)
        cells = [f"{price:,.2f}".translate(marks), count, town, day.strftime(dates)]
        writer.writerow([cells[place] for place in order])
    return file.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@settings(max_examples=200)
@given(RANDOMS)
def test_a_sound_file_is_read_rightly_or_called_ambiguous(random):
    frame = some_rows(random, random.choice([1, 2, 3, 5, 20]))
    note(content := as_text(frame, random))
    try:
        (rows,) = coded(content, ReadOptions())
    except InputError as error:
        assert error.details[0]["code"] in ("ambiguous_number", "ambiguous_date")
    else:
        np.testing.assert_array_equal(rows.features, Coder(COLUMNS, ()).code(frame).features)
