"""Every Arrow type as a `--keep` column, into every format."""

import csv
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.models import customers

pytest_plugins = ["tests.support.scoring"]

ROWS = pa.Table.from_pandas(customers()[0][:2], preserve_index=False)
SHOP = UUID("12345678-1234-5678-1234-567812345678")


def cell(value, kind):
    return pa.array([value, None], kind)


def categories(kind, word="red"):
    return pa.DictionaryArray.from_arrays(pa.array([0, None], pa.uint32()), pa.array([word], kind))


# By name: a cell and a missing one, and the first one's spelling. JSON has those that are not text bare.
TYPES = {
    "null": (pa.nulls(2), None),
    "bool": (cell(True, pa.bool_()), "true"),
    "int8": (cell(-128, pa.int8()), "-128"),
    "uint64": (cell(2**64 - 1, pa.uint64()), "18446744073709551615"),
    "float16": (cell(1.5, pa.float32()).cast(pa.float16()), "1.5"),
    "float32": (cell(0.1, pa.float32()), "0.1"),
    "float64": (cell(3.0, pa.float64()), "3.0"),
    "decimal32": (cell(Decimal("1.50"), pa.decimal32(5, 2)), "1.50"),
    "decimal128": (cell(Decimal(0), pa.decimal128(38, 10)), "0.0000000000"),
    "decimal256": (cell(Decimal(10**50 + 1), pa.decimal256(60, 0)), str(10**50 + 1)),
    "string": (cell("007", pa.string()), "007"),
    "large_string": (cell('é,"', pa.large_string()), 'é,"'),
    "string_view": (cell("more than twelve bytes", pa.string_view()), "more than twelve bytes"),
    "binary": (cell(b"text", pa.binary()), "text"),
    "large_binary": (cell(b"\xff\0", pa.large_binary()), "ff00"),
    "binary_view": (cell(b"\xff\0", pa.binary_view()), "ff00"),
    "fixed_binary": (cell(b"\xff\0", pa.binary(2)), "ff00"),
    "date32": (cell(date(9999, 12, 31), pa.date32()), "9999-12-31"),
    "date64": (cell(date(2024, 2, 29), pa.date64()), "2024-02-29"),
    "time32": (cell(time(14, 5), pa.time32("s")), "14:05:00"),
    "time64": (cell(time(14, 5, 0, 7), pa.time64("us")), "14:05:00.000007"),
    "timestamp": (cell(1, pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
    "zoned": (
        cell(datetime(2024, 1, 1, tzinfo=UTC), pa.timestamp("s", "+01:00")),
        "2024-01-01 01:00:00+0100",
    ),
    "duration": (cell(timedelta(seconds=90.5), pa.duration("ms")), "PT90.5S"),
    "interval": (cell((1, 2, 3 * 10**9), pa.month_day_nano_interval()), "P1M2DT3S"),
    "dictionary": (categories(pa.string()), "red"),
    "polars_categorical": (categories(pa.string_view()), "red"),
    "dictionary_of_numbers": (categories(pa.float64(), 2.0), "2.0"),
    "runs": (pc.run_end_encode(cell("red", pa.string())), "red"),
    "list": (cell([1, None], pa.list_(pa.int64())), "[1,null]"),
    "large_list": (cell(["a"], pa.large_list(pa.string_view())), '["a"]'),
    "fixed_list": (cell([1.5, 2], pa.list_(pa.float64(), 2)), "[1.5,2.0]"),
    "list_view": (cell([1], pa.list_view(pa.int64())), "[1]"),
    "list_of_categories": (
        pa.LargeListArray.from_arrays([0, 1, 1], categories(pa.string_view()), mask=pa.array([False, True])),
        '["red"]',
    ),
    "struct": (
        pa.array([{"bytes": b"\xff", "took": timedelta(minutes=1), "on": date(2024, 1, 2)}, None]),
        '{"bytes":"ff","took":"PT60S","on":"2024-01-02"}',
    ),
    "map": (cell([("a", 1)], pa.map_(pa.string(), pa.int64())), '[["a",1]]'),
    "union": (
        pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [cell(7, pa.int64()), cell("a", pa.string())]),
        "7",
    ),
    "uuid": (cell(SHOP.bytes, pa.uuid()), str(SHOP)),
    "json": (cell('{"a":1}', pa.json_()), '{"a":1}'),
    "bool8": (pa.ExtensionArray.from_storage(pa.bool8(), cell(1, pa.int8())), "true"),
    "tensor": (
        pa.ExtensionArray.from_storage(
            pa.fixed_shape_tensor(pa.int8(), [2]), cell([1, 2], pa.list_(pa.int8(), 2))
        ),
        "[1,2]",
    ),
    "period": (pa.array(pd.Series(pd.PeriodIndex(["2024-01", None], freq="M"))), "2024-01"),
}
NOT_IN_PARQUET = ["interval", "union"]


def save(path, **columns):
    path.parent.mkdir(exist_ok=True)
    table = pa.table(dict(zip(ROWS.column_names, ROWS.columns, strict=True)) | columns)
    with pa.ipc.new_file(path, table.schema) as file:
        file.write(table)


@pytest.fixture
def score(run, churn, tmp_path):
    def keeping(extension, *names):
        flags = [f"--keep={name}" for name in names]
        return run("score", churn, tmp_path / "in", "--out", tmp_path / f"out.{extension}", *flags)

    return keeping


def read(folder, extension, name):
    path = folder / f"out.{extension}"
    if extension in ("csv", "tsv"):
        with path.open(newline="", encoding="utf-8") as file:
            return [row[name] for row in csv.DictReader(file, delimiter="," if extension == "csv" else "\t")]
    if extension == "jsonl":
        return [json.loads(line)[name] for line in path.read_text("utf-8").splitlines()]
    if extension == "json":
        return [row[name] for row in json.loads(path.read_bytes())]
    return (pq.read_table(path) if extension == "parquet" else pa.ipc.open_file(path).read_all())[name]


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "json", "parquet", "arrow"])
def test_every_type_is_kept(extension, score, tmp_path):
    names = [name for name in TYPES if extension != "parquet" or name not in NOT_IN_PARQUET]
    for part in ("1", "2"):
        save(tmp_path / "in" / part, **{name: TYPES[name][0] for name in names})
    finished = score(extension, *names)
    assert finished.status == 0, finished.err
    wrong = {}
    for name in names:
        (cells, spelling), kept = TYPES[name], read(tmp_path, extension, name)
        if extension in ("parquet", "arrow"):
            wanted, kept = cells.to_pylist(), kept.to_pylist()
        elif extension in ("csv", "tsv"):
            wanted = [spelling or "", ""]
        else:
            is_bare = name.startswith(("bool", "int8", "uint", "float", "decimal")) or name in (
                "union",
                "dictionary_of_numbers",
            )
            is_bare = is_bare or (name != "json" and str(spelling)[0] in "[{")
            wanted = [json.loads(spelling) if is_bare else spelling, None]
        if kept != wanted * 2 or type(kept[0]) is not type(wanted[0]):
            wrong[name] = kept
    assert wrong == {}


@pytest.mark.parametrize("name", NOT_IN_PARQUET)
def test_a_type_that_parquet_lacks_is_named(name, score, tmp_path):
    save(tmp_path / "in/1", odd=TYPES[name][0])
    assert f"column 'odd' is {TYPES[name][0].type}, which Parquet cannot hold" in score("parquet", "odd").err


def test_a_time_that_has_no_spelling_is_named(score, tmp_path):
    save(tmp_path / "in/1", until=cell(2**62, pa.timestamp("ms")))
    assert "column 'until' has a timestamp[ms] too far off" in score("csv", "until").err


def test_bytes_are_spelled_whatever_their_neighbours(score, tmp_path):
    save(tmp_path / "in/1", code=pa.array([b"text", b"\xff"]))
    score("csv", "code")
    assert read(tmp_path, "csv", "code") == ["text", "ff"]


def test_text_formats_keep_each_files_own_type(score, tmp_path):
    save(tmp_path / "in/1", ticket=[1, 2])
    save(tmp_path / "in/2", ticket=["007", "010"])
    save(tmp_path / "in/3", ticket=[1.5, 2.0])
    assert score("csv", "ticket").status == score("jsonl", "ticket").status == 0
    assert read(tmp_path, "csv", "ticket") == ["1", "2", "007", "010", "1.5", "2.0"]
    assert read(tmp_path, "jsonl", "ticket") == [1, 2, "007", "010", 1.5, 2.0]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (cell(1, pa.int64()), cell("007", pa.string())),
        (cell(1, pa.int64()), cell(1.5, pa.float64())),
        (cell(1, pa.int8()), cell(300, pa.int64())),
        (cell(1, pa.float32()), cell(0.1, pa.float64())),
        (cell(1, pa.float64()), cell(2**53 + 1, pa.int64())),
        (cell(True, pa.bool_()), cell(1, pa.int64())),
        (cell(1, pa.date32()), cell(1, pa.timestamp("s"))),
        (cell(1, pa.timestamp("s")), cell(1, pa.timestamp("s", "UTC"))),
        (cell(1, pa.timestamp("s")), cell(1, pa.int64())),
        (pa.array([{"a": 1}, None]), pa.array([{"a": 1, "b": 2}, None])),
        (pa.array([[1], None]), pa.array([["7"], None])),
        (pa.nulls(2), cell(1, pa.int64())),
    ],
    ids=lambda cells: str(cells.type),
)
def test_a_later_file_is_not_bent_to_the_first(first, later, score, tmp_path):
    save(tmp_path / "in/1", ticket=first)
    save(tmp_path / "in/2", ticket=later)
    assert f"'ticket' is {first.type} in the first file and {later.type} in" in score("arrow", "ticket").err
    assert not (tmp_path / "out.arrow").exists()


@pytest.mark.parametrize(
    ("first", "later", "kept"),
    [
        (cell(1, pa.int64()), cell(2.0, pa.float64()), 2),
        (cell(1, pa.int32()), cell(2, pa.int64()), 2),
        (cell(1, pa.int64()), pa.nulls(2), None),
        (cell("a", pa.string()), cell(2, pa.int64()), "2"),
        (cell("a", pa.string()), categories(pa.string_view()), "red"),
        (cell(1, pa.timestamp("ms")), cell(0, pa.timestamp("ns")), datetime(1970, 1, 1)),
    ],
)
def test_a_later_type_that_fits_exactly_is_taken(first, later, kept, score, tmp_path):
    save(tmp_path / "in/1", ticket=first)
    save(tmp_path / "in/2", ticket=later)
    assert score("parquet", "ticket").status == 0
    assert read(tmp_path, "parquet", "ticket").to_pylist()[2:] == [kept, None]


def test_a_file_of_no_rows_keeps_its_types(score, tmp_path):
    pq.write_table(ROWS.append_column("ticket", pa.array([1, 2]))[:0], tmp_path / "in")
    assert score("parquet", "ticket").status == 0
    assert read(tmp_path, "parquet", "ticket").type == pa.int64()


def test_a_kept_key_may_first_come_in_a_later_file(score, tmp_path):
    (tmp_path / "in").mkdir()
    row = ROWS.to_pylist()[0]
    (tmp_path / "in/1").write_text(json.dumps(row))
    (tmp_path / "in/2").write_text(json.dumps(row | {"note": "late"}))
    assert score("jsonl", "note").status == 0
    assert read(tmp_path, "jsonl", "note") == [None, "late"]


def test_each_files_categories_go_into_one_arrow_file(score, tmp_path):
    for word in ("blue", "red"):
        save(tmp_path / "in" / word, tags=pa.ListArray.from_arrays([0, 1, 1], categories(pa.string(), word)))
    assert score("arrow", "tags").status == 0
    assert read(tmp_path, "arrow", "tags").to_pylist() == [["blue"], [], ["red"], []]


def test_keeping_all_drops_no_later_column_in_silence(score, tmp_path):
    save(tmp_path / "in/1")
    save(tmp_path / "in/2", note=["a", "b"])
    assert "the column 'note' comes only in later rows" in score("csv", "*").err
