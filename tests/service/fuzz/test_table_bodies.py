import csv
import gzip
import io
import json
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.http.routes.predict import ARROW
from service.http.schemas import PredictResponse
from tests.support.bodies import GOOD_CELLS, as_json_rows, damage, damaged, good_rows

ODD_COLUMNS = [
    *(
        pa.array([2**63 - 1, -(2**63) + 1, None], kind)
        for kind in (pa.int64(), pa.duration("s"), pa.date64())
    ),
    *(pa.array([2**62, -(2**62), 1], pa.timestamp(unit, "Asia/Tokyo")) for unit in ("s", "ns")),
    pa.array([0, 1, 2], pa.timestamp("us", "No/Where")),
    pa.array([2**31 - 1, 0, None], pa.date32()),
    pa.array([1, 2, 3], pa.time64("ns")),
    pa.array([2**64 - 1, 0, 1], pa.uint64()),
    pa.array(np.array([np.inf, np.nan, 1], np.float16)),
    pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval()),
    *(pa.array(["1", "x", None], kind) for kind in (pa.large_string(), pa.string_view())),
    *(pa.array([b"\xff" * 16, b"1" * 16, None], kind) for kind in (pa.binary(), pa.binary_view(), pa.uuid())),
    *(
        pa.array([cell, cell, None])
        for cell in ([1], {"a": 1}, time(1), timedelta(1), date.max, Decimal("1.5"))
    ),
    pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
    pa.array([[2**62]] * 3, pa.list_(pa.timestamp("s"))),
    pa.array([1.5, None, 1.5]).dictionary_encode(),
    pa.RunEndEncodedArray.from_arrays([1, 3], ["1", None]),
    pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(list("abc"))]),
    pa.nulls(3),
]
READING = {
    "separator": st.sampled_from([",", ";", " ", "\\", "1", "", "ab"]),
    "encoding": st.sampled_from(
        ["utf-8", "utf-16", "utf-7", "rot13", "zlib", "idna", "unicode_escape", "\0", ""]
    ),
    "columns": st.lists(st.sampled_from([*GOOD_CELLS, ""]), max_size=7).map(",".join),
    "decimal": st.sampled_from([",", ".", "x"]),
    "thousands": st.sampled_from([",", ".", " "]),
    "date_order": st.sampled_from(["dmy", "ymd"]),
}


def as_text(rows, separator, end, encoding):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator=end)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(encoding)


def as_columns(table, form):
    file = io.BytesIO()
    if form == "parquet":
        pq.write_table(table, file)
    else:
        options = pa.ipc.IpcWriteOptions(compression="zstd" if form == "zstd" else None)
        opener = pa.ipc.new_file if form == "file" else pa.ipc.new_stream
        with opener(file, table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=3)
    return file.getvalue()


def probabilities(answer):
    PredictResponse.model_validate(answer.json(), strict=True)
    return np.array([found.get("probabilities", [np.nan] * 2) for found in answer.json()["predictions"]])


def is_ambiguous(prediction):
    codes = [detail["code"] for detail in prediction.get("details", ())]
    return bool(codes) and all(code.startswith("ambiguous") for code in codes)


def post_table(service, body, media_type, reading=None):
    """The probabilities, or None if it is refused. The page must read it as /predict does."""
    query = {"model": "kinds", "on_error": "row"} | (reading or {})
    answer = service.post("/predict", body, query, {"content-type": media_type})
    found = probabilities(answer) if answer.status == 200 else None
    if (preview := service.post("/page/rows/0", body, query)).status == 200:
        rows = preview.json()["rows"]
        if found is not None and len(found) == len(rows):  # the page, like `score`, skips empty rows
            # It also judges marks from all rows, as `score` does: they may settle a cell, or be at odds.
            judged = [n for n, one in enumerate(answer.json()["predictions"]) if not is_ambiguous(one)]
            good = [place for place in judged if not rows[place]["error"]]
            for place in judged:
                error = rows[place]["error"] or ""
                is_own = any(words in error for words in ("the form", "thousands marks"))
                assert np.isnan(found[place, 0]) == bool(error) or is_own
            cells = json.dumps({"rows": [rows[place]["cells"] for place in good]}).encode()
            again = probabilities(service.post("/page/predict", cells, {"model": "kinds"}))
            np.testing.assert_allclose(again, found[good].reshape(again.shape), atol=1e-5)
    return found


def assert_as_json(service, rows, found):
    body = json.dumps({"rows": as_json_rows(rows)}).encode()
    np.testing.assert_allclose(found, probabilities(service.post("/models/kinds/predict", body)), atol=1e-6)


@given(
    rows=good_rows,
    dialect=st.tuples(
        st.sampled_from(",;\t|"),
        st.sampled_from(["\n", "\r\n"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ),
    packed=st.booleans(),
    edits=st.just([]) | damage,
    reading=st.just({}) | st.fixed_dictionaries({}, optional=READING),
)
def test_any_text_is_answered_truly_or_refused(service, rows, dialect, packed, edits, reading):
    body = damaged(as_text(rows, *dialect), edits)
    found = post_table(service, gzip.compress(body, mtime=0) if packed else body, "text/csv", reading)
    if not edits and not reading:
        assert_as_json(service, rows, found)


def test_the_page_says_how_it_settled_a_cell_that_a_request_leaves_ambiguous(service):
    body = b"tenure;charge;contract;paperless;grade;since\n1,000;1;;;;\n2;2.5;;;;\n"
    assert np.isnan(post_table(service, body, "text/csv")[:, 0]).tolist() == [True, False]
    page = service.post("/page/rows/0", body, {"model": "kinds"}).json()
    assert (page["rows"][0]["cells"][0], page["notes"][-1]) == ("1000", "commas between thousands")


@given(rows=good_rows, form=st.sampled_from(["stream", "file", "zstd", "parquet"]), edits=damage)
def test_any_columnar_body_is_answered_truly_or_refused(service, rows, form, edits):
    body = as_columns(pa.Table.from_pylist(rows), form)
    assert_as_json(service, rows, post_table(service, body, ARROW))
    for count in range(len(edits)):
        post_table(service, damaged(body, edits[count:]), ARROW)


@pytest.mark.parametrize("cells", ODD_COLUMNS, ids=lambda cells: str(cells.type))
def test_a_column_of_any_type_is_answered_or_refused(service, cells):
    for name in ("tenure", "contract", "paperless", "since", "other"):
        table = pa.table(dict.fromkeys(GOOD_CELLS, pa.nulls(3)) | {name: cells})
        found = post_table(service, as_columns(table, "stream"), ARROW)
        assert found is None or len(found) == 3


def test_the_page_never_answers_for_another_row_than_the_file_holds(service):
    body = "\n".join([";".join(GOOD_CELLS), "1;1,5;;;2.0;", "1;1,5;;;2,0;"]).encode()
    first, second = service.post("/page/rows/0", body, {"model": "kinds"}).json()["rows"]
    assert "the form cannot hold" in first["error"]
    assert (second["error"], second["cells"]) == (None, ["1", "1.5", "", "", "2", ""])


def test_parquet_lists_are_refused_unread(service):
    body = as_columns(pa.table({"tenure": [[None] * 100]}), "parquet")
    assert "column of lists" in service.post("/page/rows/0", body, {"model": "kinds"}).json()["error"]


def swelling_columns(count=1000):
    """A few bytes each, and gigabytes once every cell is spelled out."""
    text, first = pa.array(["x" * 10**6]), np.zeros(count, np.int32)
    _, view, content = text.cast(pa.string_view()).buffers()
    nothing = pa.Array.from_buffers(pa.null(), 2**30, [None])
    return [
        pa.Array.from_buffers(pa.string_view(), count, [None, pa.py_buffer(bytes(view) * count), content]),
        pa.RunEndEncodedArray.from_arrays([count], text),
        pa.ListViewArray.from_arrays(first, first + 1, text),
        pa.ListArray.from_arrays([0, count], pa.DictionaryArray.from_arrays(first, text)),
        pa.ListArray.from_arrays([0, len(nothing)], nothing),
        pa.DictionaryArray.from_arrays(first, nothing),
    ]


@pytest.mark.parametrize("cells", swelling_columns(), ids=lambda cells: str(cells.type))
def test_a_column_that_would_swell_is_refused(service, cells):
    body = io.BytesIO()
    with pa.ipc.new_stream(body, pa.schema({"tenure": cells.type})) as writer:
        writer.write_table(pa.table({"tenure": cells}))
    answer = service.post(
        "/models/kinds/predict", body.getvalue(), {"allow_absent": 1}, {"content-type": ARROW}
    )
    assert answer.status == 413
