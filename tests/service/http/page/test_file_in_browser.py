"""A whole file on the page: scored, sorted, filtered, opened and downloaded."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.service.http.page.pages import (
    ODD,
    assert_shows,
    expect,
    field,
    numbers,
    settled,
    tab_to,
    texts,
    visit,
)
from tests.support.models import customers

_DRAGGED = """(text) => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([text], "next.csv"));
    return dragged;
}"""


def upload(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").press("Enter")
    return pd.read_csv(download.value.path(), encoding="utf-8-sig")


def test_every_row_is_scored_with_progress_and_ranked_either_way_by_keyboard(page, site):
    held = []
    model, _ = visit(page, site)
    frame, _ = customers(12_000, seed=1)
    rows, risks = frame.to_dict("records"), model.predict(frame).answer[:, 1]

    def hold_the_second(route):
        held.append(route)
        if len(held) != 2:
            route.continue_()

    page.route("**/predict", hold_the_second)
    upload(page, "next.csv", frame.to_csv(index=False).encode())
    expect(page.locator("#upload-note")).to_have_text("Scored 10,000 of 12,000 rows…")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "10000")
    while len(held) < 2:
        page.wait_for_timeout(10)
    held[1].continue_()
    expect(page.locator("#upload-note")).to_have_text("Scored 12,000 rows")

    tab_to(page, page.get_by_role("button", name="Chance of “true”"))
    for expected in (np.sort(risks)[::-1], np.sort(risks)):
        page.keyboard.press("Enter")
        listed = np.array(numbers(page, "#lines th"), int) - 1
        assert risks[listed] == pytest.approx(expected[:100])
        assert_shows(page, model, rows[listed[0]])
    tab_to(page, page.locator("#lines"))
    page.keyboard.press("End")
    expect(page.locator("#range")).to_have_text("11,901 to 12,000 of 12,000")
    assert (
        assert_shows(page, model, rows[int(numbers(page, "#lines th")[-1]) - 1]).answer[0, 1] == risks.max()
    )
    saved = downloaded(page)
    assert sorted(saved.row) == list(range(1, 12_001))
    assert saved.probability_true.to_numpy() == pytest.approx(risks[saved.row - 1])


def test_a_dropped_file_is_filtered_to_its_warnings_and_errors_and_downloads_as_text(phone, site):
    page = phone
    model, _ = visit(page, site)
    frame, _ = customers(30, seed=1)
    frame.loc[4, "contract"] = "weekly"
    frame.insert(0, "error", ["=1+1", 'a "b",\nc', *map(str, range(28))])
    text = frame.to_csv(sep=";", decimal=",", index=False) + "x;never;1,5;yearly;True;0,1\ny;;;;;\n"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(_DRAGGED, text)})
    expect(page.locator("#upload-note")).to_contain_text("Scored 32 rows")
    saved = downloaded(page)
    assert saved.input_error[:2].tolist() == ["'=1+1", 'a "b",\nc']
    assert saved.noise[:30].tolist() == pytest.approx(frame.noise.tolist())
    assert saved.prediction.isna().tolist() == saved.error.notna().tolist() == [False] * 30 + [True, False]

    field(page, "Rows to show").select_option(label="With a warning or an error (3)")
    assert numbers(page, "#lines th") == downloaded(page).row.tolist() == [5, 31, 32]
    assert_shows(page, model, frame.to_dict("records")[4])
    assert "Every field is empty" in texts(page, "#lines .words")[2]
    page.get_by_role("button", name="Open row 31").click()
    expect(field(page, "tenure")).to_have_accessible_description("expected a number, got 'never'")


def test_a_workbook_is_scored_with_its_intervals(page, site):
    model, row = visit(page, site, "bounded")
    frame, file = pd.DataFrame([row, row | {model.columns[0]: None}]), io.BytesIO()
    frame.to_excel(file, index=False)
    upload(page, "next.xlsx", file.getvalue())
    expect(page.locator("#upload-note")).to_have_text("Scored 2 rows")
    result, saved = model.predict(frame, interval=0.9), downloaded(page)
    for name, expected in (("prediction", result.values), ("lower", result.lower), ("upper", result.upper)):
        assert saved[name].to_numpy() == pytest.approx(expected)


def test_a_file_of_another_table_is_refused_by_name(page, site):
    visit(page, site)
    upload(page, "pets.csv", b"pet,age\ncat,3\n")
    expect(page.get_by_role("alert")).to_contain_text("pets.csv: column 'tenure' is absent")


def test_a_control_says_in_which_order_a_files_dates_are(phone, site):
    page = phone
    model, _ = visit(page, site, ODD)
    upload(page, "next.csv", f"{','.join(model.columns)}\n1,plain,03/04/2024\n".encode())
    expect(page.get_by_role("alert")).to_contain_text("choose “day first” or “month first”")
    tab_to(page, field(page, "Order of the file’s dates"))
    for date in ("2024-04-03", "2024-03-04"):
        page.keyboard.press("ArrowDown")
        expect(field(page, "signup")).to_have_value(date)
    settled(page)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_pages_query_string_says_how_a_file_is_written(page, site):
    model, _ = visit(page, site, query="?decimal=,&other=1")
    upload(page, "next.csv", f"{';'.join(model.columns)}\n1;1,234;yearly;true;0\n".encode())
    expect(field(page, "charge")).to_have_value("1.234")
