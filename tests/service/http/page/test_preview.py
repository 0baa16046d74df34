import io

import numpy as np
import pytest

from glasswood.errors import InputError
from glasswood.tables.options import QueryOptions
from service.http.page.preview import MOST_ROWS, preview
from tests.support.models import customers


def read(model, body):
    return preview(body, QueryOptions(), model, most_bytes=1 << 24, most_rows=100_000)


def test_cells_lose_the_files_own_style(site):
    text = (
        "id;Paperless;contract;charge;tenure;noise;churn\n"
        "ä-1;yes; MONTHLY;1.070,5;3;0,25;true\n"
        "ä-2;no;weekly;NA;12;-1,5;false\n"
    )
    found = read(site.model("churn"), text.encode("utf-16"))
    assert [(row.name, row.cells, row.actual) for row in found.rows] == [
        ("ä-1", ["3", "1070.5", "monthly", "true", "0.25"], "true"),
        ("ä-2", ["12", "", "weekly", "false", "-1.5"], "false"),
    ]


def test_dates_are_read_in_the_order_that_the_file_shows(site):
    model = site.model("odd #1 & <b>")
    text = f"{','.join(model.columns)}\n1,plain,03/04/2024\n2,plain,25/04/2024 13:30\n"
    assert [row.cells[2] for row in read(model, text.encode()).rows] == ["2024-04-03", "2024-04-25T13:30:00"]


def test_a_long_table_is_cut_and_its_rows_get_the_answers_of_the_original(site):
    model, (frame, _), file = site.model("churn"), customers(1500), io.BytesIO()
    frame.to_parquet(file)
    found = read(model, file.getvalue())
    assert (len(found.rows), found.total) == (MOST_ROWS, 1500)
    np.testing.assert_array_equal(
        model.predict([row.cells for row in found.rows]).answer, model.predict(frame[:MOST_ROWS]).answer
    )


def test_bad_rows_keep_their_places_and_say_why(site):
    text = "tenure,charge,contract,paperless,noise\n1,much,yearly,true,0\n2,5,yearly,true,0\n3,5,a,b,c,d,e\n"
    first, second, third = (row.error for row in read(site.model("churn"), text.encode()).rows)
    assert first == "column 'charge': expected a number, got 'much'"
    assert second is None
    assert "7" in third


def test_an_absent_column_is_named(site):
    with pytest.raises(InputError, match=r"^column 'noise' is absent"):
        read(site.model("churn"), b"tenure,charge,contract,paperless\n1,2,yearly,true\n")
