"""The reader as a whole: formats, sources and limits."""

import gzip
import io
import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, CategoryColumn, NumberColumn, features_of
from glasswood.errors import InputError
from glasswood.tables import ReadOptions, open_table, sources
from glasswood.tables.coding import code_batch
from glasswood.tables.inflation import inflated_size
from glasswood.tables.options import LONGEST_ROW, MOST_COLUMNS
from tests.support.bodies import code_body
from tests.support.forms import FORMS, saved_as
from tests.support.models import PENGUINS_CSV
from training.columns.dataset import Choices, read_dataset
from training.columns.infer import infer_columns

FRAME = pd.read_csv(PENGUINS_CSV).replace({"Dream": "Île du Rêve"})
COLUMNS = infer_columns(FRAME.drop(columns="species"))
CODER = Coder(COLUMNS, DEFAULT_MISSING)
FEATURES = CODER.code(FRAME).features


def streamed(source, columns=COLUMNS, **options):
    coder = Coder(columns, DEFAULT_MISSING)
    with open_table(source, ReadOptions(**options), columns) as table:
        coded = [code_batch(batch, coder, allow_absent=False) for batch in table.batches(CODER.names)]
    assert [problem for each in coded for problem in each.problems] == []
    return np.concatenate([each.features for each in coded])


def rows_of(source, **options):
    with open_table(source, ReadOptions(**options)) as table:
        batch = table.read_all()
    return batch.cells.to_pylist(), batch.faults


@pytest.mark.parametrize("form", FORMS)
def test_every_form_scores_and_trains_as_the_original(form, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 4099)  # so that rows and characters straddle chunks
    path = tmp_path / "no-extension"
    path.write_bytes(saved_as(form, FRAME))
    assert_array_equal(streamed(path), FEATURES)
    dataset = read_dataset(path, ReadOptions(), Choices("species"))
    assert features_of(dataset.columns) == features_of(COLUMNS)
    assert_array_equal(streamed(path, dataset.columns), FEATURES)
    assert_array_equal(dataset.rows.coded, FEATURES)
    assert [dataset.classes[place] for place in dataset.rows.targets] == FRAME.species.tolist()


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "arrow stream", "xlsx"])
def test_standard_input(form, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved_as(form, FRAME))))
    assert_array_equal(streamed("-"), FEATURES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[saved_as("parquet", FRAME)], daemon=True).start()
    assert_array_equal(streamed(pipe), FEATURES)


def test_a_folder_is_read_in_natural_order_without_its_markers(tmp_path):
    for number, start in enumerate(range(0, len(FRAME), 30)):
        piece = FRAME[start : start + 30]
        (piece[piece.columns[::-1]] if number == 3 else piece).to_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.crc").write_bytes(b"junk")
    assert_array_equal(streamed(tmp_path), FEATURES)
    assert_array_equal(streamed(f"{tmp_path}/part.*"), FEATURES)
    assert_array_equal(read_dataset(tmp_path, ReadOptions(), Choices("species")).rows.coded, FEATURES)

    FRAME.drop(columns="sex").to_parquet(tmp_path / "part.99.parquet")
    with pytest.raises(InputError, match=r"part\.99\.parquet lacks the column 'sex'"):
        streamed(tmp_path)


def test_partition_keys_become_columns(tmp_path):
    FRAME.to_parquet(tmp_path / "set", partition_cols=["year", "island"])
    order = FRAME.assign(key=FRAME.island.replace({"Île du Rêve": "%"})).sort_values(["year", "key"]).index
    assert_array_equal(streamed(tmp_path / "set"), FEATURES[order])


def test_remote_paths(tmp_path):
    fsspec.filesystem("memory").pipe("/penguins/a.parquet", saved_as("parquet", FRAME))
    assert_array_equal(streamed("memory://penguins"), FEATURES)

    pytest.importorskip("aiohttp")
    for form in ("gzip", "parquet"):
        (tmp_path / form).write_bytes(saved_as(form, FRAME))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            root = f"http://127.0.0.1:{server.server_port}"
            assert_array_equal(streamed(f"{root}/gzip"), FEATURES)
            assert_array_equal(streamed(f"{root}/parquet"), FEATURES)
            with pytest.raises(InputError, match="absent") as raised:
                streamed(f"{root}/absent?token=secret")
            assert "secret" not in str(raised.value)
        finally:
            server.shutdown()


def test_json_keeps_spellings_and_bad_lines_keep_their_place():
    body = (
        b'{"id": 12345678901234567890, "x": 1.50}\n{oops}\n\n{"X": NaN, "new": [1, "a"]}\n{"x": 1, "x": 2}\n'
    )
    rows, faults = rows_of(body)
    assert rows[0] == {"id": "12345678901234567890", "x": "1.50", "new": None}
    assert rows[2] == {"id": None, "x": "NaN", "new": '[1,"a"]'}
    assert list(faults) == [1, 3]
    assert "line 2 is not valid JSON" in faults[1]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_bad_json_line_has_its_number_wherever_chunks_end(line_end, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 11)
    _, faults = rows_of(line_end.join([b'{"x": 1}'] * 20 + [b"{oops}", b""]))
    assert faults == {20: "line 21 is not valid JSON ('{oops}')"}


def test_the_sheet_that_holds_the_columns_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Exported": ["today"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Birds", index=False)
    assert_array_equal(streamed(tmp_path / "book.xlsx"), FEATURES)
    assert rows_of(tmp_path / "book.xlsx", sheet="About")[0] == [{"Exported": "today"}]
    with pytest.raises(InputError, match="did you mean 'Birds'"):
        rows_of(tmp_path / "book.xlsx", sheet="Bird")


def test_error_values_in_a_workbook_are_told_of():
    with open_table(saved_as("xlsx", pd.DataFrame({"a": [1, 2], "b": [3, "#DIV/0!"]}))) as table:
        assert "#DIV/0!" in table.notes[0]
    with open_table(saved_as("xlsx", pd.DataFrame({"a": [1, 2]}))) as table:
        assert table.notes == []


def _zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.csv", "a,b\n")
    return file.getvalue()


BROKEN = {
    "is empty": b" \n\n",
    "cannot be read": saved_as("gzip", FRAME)[:-30],
    "cannot be read: Parquet": saved_as("parquet", FRAME)[:-30],
    "cannot be read:": saved_as("arrow stream", FRAME)[:-300],
    "cannot be read: File is not a zip": saved_as("xlsx", FRAME)[:-30],
    "ends early": b'[{"a": 1},',
    "goes on after": b'[{"a": 1}] [{"a": 2}]',
    "one JSON object": FRAME.to_json().encode(),
    "not a workbook": _zipped(),
    "a web page": b"<!DOCTYPE html><p>Sign in, please",
    "known format": np.random.default_rng(0).bytes(5000),
    "2 columns named 'a'.*--columns": b"a,b,a\n1,2,3\n",
    "limit of 20,000 columns": b"a," * MOST_COLUMNS + b"a\n",
    "limit of 4 MB, on line 3": b"a,b\n1,2\n1," + b"x" * (LONGEST_ROW + (2 << 20)) + b"\n",
    "limit of 4 MB, on line 1": b"x" * (2 * LONGEST_ROW),
}


@pytest.mark.parametrize("complaint", BROKEN)
def test_what_cannot_be_read_is_named(complaint):
    with pytest.raises(InputError, match=complaint):
        rows_of(BROKEN[complaint])


def test_no_such_file(tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        open_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="no data files"):
        open_table(tmp_path)


@pytest.mark.parametrize("form", ["gzip", "zstd", "parquet", "arrow file"])
def test_a_body_may_not_inflate_past_its_limit(form):
    body = saved_as(
        form, pd.DataFrame({"a": np.zeros(200_000)} if "r" in form else {"a": ["0" * 1000] * 200})
    )
    with pytest.raises(InputError, match="inflates") as raised:
        code_body(body, Coder([NumberColumn("a")], ()), ReadOptions(), most_bytes=100_000)
    assert raised.value.details == [{"code": "too_large"}]


def test_a_body_keeps_every_row_in_its_place():
    coder = Coder([CategoryColumn("k", ("Total", "b")), NumberColumn("n")], ())
    coded = code_body(gzip.compress(b"k,n\nb,1\n,\nb,1,5\nTotal,3\n"), coder, ReadOptions(), most_bytes=1000)
    assert_array_equal(coded.features, [[1, 1], [np.nan] * 2, [np.nan] * 2, [0, 3]])
    assert [(problem.row, problem.code) for problem in coded.problems] == [(2, "malformed_row")]


def test_arrow_with_false_offsets_is_refused():
    table, file = pa.table({"k": ["aaaa", "bbbb"]}), io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    body = file.getvalue().replace(np.int32([0, 4, 8]).tobytes(), np.int32([0, 10**9, 8]).tobytes())
    with pytest.raises(InputError, match="cannot be read"):
        rows_of(body)


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
@pytest.mark.parametrize("shift", range(4))
def test_a_compressed_arrow_buffer_is_measured_before_it_is_inflated(codec, shift):
    table, file = pa.table({"a": np.zeros(100_000)}), io.BytesIO()
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table)
    assert inflated_size(bytes(shift) + file.getvalue()) == 800_000


def test_a_frame_is_found_at_any_place_in_a_body():
    frame = (1000).to_bytes(8, "little") + b"\x28\xb5\x2f\xfd"
    for size in range(0, 200, 7):
        assert inflated_size(bytes(size)) == 0
        assert {inflated_size(bytes(place) + frame + bytes(size - place)) for place in range(size + 1)} == {
            1000
        }
