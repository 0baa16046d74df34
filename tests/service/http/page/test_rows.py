import io

import numpy as np
import openpyxl
import pytest

from glasswood.errors import InputError
from glasswood.tables.options import QueryOptions
from service.http.page import rows
from tests.support.models import customers


def read(model, body, start=0):
    return rows.read_rows(body, QueryOptions(), model, start, most_bytes=1 << 24)


def test_cells_lose_the_files_own_style(site):
    text = (
        "id;Paperless;contract;charge;tenure;noise;churn\n"
        "ä-1;yes; MONTHLY;1.070,5;3;0,25;true\n"
        "ä-2;no;weekly;NA;12;-1,5;false\n"
    )
    found = read(site.model("churn"), text.encode("utf-16"))
    assert (found.others, found.target) == (["id", "churn"], 1)
    assert [(row.others, row.cells) for row in found.rows] == [
        (["ä-1", "true"], ["3", "1070.5", "monthly", "true", "0.25"]),
        (["ä-2", "false"], ["12", "", "weekly", "false", "-1.5"]),
    ]


def test_dates_are_read_in_the_order_that_the_file_shows(site):
    model = site.model("odd #1 & <b>")
    text = f"{','.join(model.columns)}\n1,plain,03/04/2024\n2,plain,25/04/2024 13:30\n"
    assert [row.cells[2] for row in read(model, text.encode()).rows] == ["2024-04-03", "2024-04-25 13:30:00"]


def test_a_long_table_comes_in_stretches_whose_rows_get_the_answers_of_the_original(site, monkeypatch):
    monkeypatch.setattr(rows, "_CELLS_AT_ONCE", 5 * 600)
    model, (frame, _) = site.model("churn"), customers(1500)
    stretches = [read(model, frame.to_parquet(), start) for start in (0, 600, 1200)]
    assert [(len(each.rows), each.total) for each in stretches] == [(600, 1500), (600, 1500), (300, 1500)]
    cells = [row.cells for each in stretches for row in each.rows]
    np.testing.assert_array_equal(model.predict(cells).answer, model.predict(frame).answer)
    monkeypatch.setattr(rows, "MOST_CELLS", 5000)
    with pytest.raises(InputError, match="more than the 5,000 cells"):
        read(model, frame.to_parquet())


def test_a_workbook_is_refused_if_it_is_damaged_or_small_only_on_disk(site):
    model, book, file = site.model("churn"), openpyxl.Workbook(), io.BytesIO()
    book.active.append(model.columns)
    book.active.append([3, 70.5, "monthly", True, 0])
    book.save(file)
    assert [row.cells for row in read(model, file.getvalue()).rows] == [["3", "70.5", "monthly", "true", "0"]]
    with pytest.raises(InputError, match="cannot be read"):
        read(model, file.getvalue()[:2000])
    book.active.cell(10_000, 2_000, "stray")  # 20 million cells, once the gaps are filled
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="takes too much memory"):
        read(model, file.getvalue())


def test_bad_rows_keep_their_places_and_say_why(site):
    text = "tenure,charge,contract,paperless,noise\n1,much,yearly,true,0\n2,5,yearly,true,0\n3,5,a,b,c,d,e\n"
    first, second, third = (row.error for row in read(site.model("churn"), text.encode()).rows)
    assert first == "column 'charge': expected a number, got 'much'"
    assert second is None
    assert "7" in third


def test_an_absent_column_is_named(site):
    with pytest.raises(InputError, match=r"^column 'noise' is absent"):
        read(site.model("churn"), b"tenure,charge,contract,paperless\n1,2,yearly,true\n")
