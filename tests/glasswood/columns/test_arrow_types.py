"""Every Arrow type as a feature, a label and a kept column, from files and from frames."""

import csv
import io
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from glasswood.columns.arrow_types import plain_cells, unwrapped
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING
from glasswood.errors import InputError
from glasswood.tables import ReadOptions, open_table
from tests.support.commands import run_glasswood
from tests.support.server import ROOT
from training.columns.dataset import Choices, read_dataset
from training.columns.infer import infer_columns

DAYS = [date(2024, 1, 1), date(2024, 3, 1)]
MOMENTS = [datetime(2024, 1, 1), datetime(2024, 3, 1)]
IDS = [UUID(int=2**127 + 1), UUID(int=2**127 + 255)]
REFUSED = "refused"


def two(values, kind=None):
    return pa.array([*values, None], kind)


def wrapped(kind, values):
    return pa.ExtensionArray.from_storage(kind, two(values, kind.storage_type))


def case(cells, kind, texts, labels):
    """Two values and a null; their kind; the same as a CSV spells them; and the classes that they make."""
    return pytest.param(cells, kind, texts, labels, id=str(cells.type))


def nested(cells):
    return case(cells, "dropped", None, REFUSED)


INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
DECIMALS = [pa.decimal32(9, 7), pa.decimal64(18, 10), pa.decimal128(38, 10), pa.decimal256(50, 10)]
TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
BYTES = [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)]
CLOCKS = [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]
UNITS = ["s", "ms", "us", "ns"]
LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda item: pa.list_(item, 1)]
CASES = [
    case(pa.nulls(3), "dropped", None, REFUSED),
    case(two([False, True]), "boolean", ["false", "true"], (False, True)),
    case(wrapped(pa.bool8(), [0, 1]), "boolean", ["false", "true"], (False, True)),
    *(case(two([3, 7], kind), "number", ["3", "7"], (3, 7)) for kind in INTEGERS),
    *(
        case(two([3.0, 7.0]).cast(kind), "number", ["3", "7"], (3.0, 7.0))
        for kind in (pa.float16(), pa.float32(), pa.float64())
    ),
    *(case(two([Decimal(0), Decimal(10)], kind), "number", ["0", "10"], (0, 10)) for kind in DECIMALS),
    *(case(two(["10", "20"], kind), "category", ["10", "20"], ("10", "20")) for kind in TEXTS),
    *(case(two([b"ab", b"\xff\xfe"], kind), "category", ["ab", "fffe"], ("ab", "fffe")) for kind in BYTES),
    case(wrapped(pa.json_(), ["[1]", "[2]"]), "category", ["[1]", "[2]"], ("[1]", "[2]")),
    case(wrapped(pa.uuid(), [i.bytes for i in IDS]), "category", list(map(str, IDS)), tuple(map(str, IDS))),
    case(wrapped(pa.opaque(pa.int32(), "grade", "vendor"), [3, 7]), "number", ["3", "7"], (3, 7)),
    *(
        case(
            pa.DictionaryArray.from_arrays(two([0, 1], pa.uint8()), pa.array(["a", "b"], kind)),
            "category",
            ["a", "b"],
            ("a", "b"),
        )
        for kind in TEXTS
    ),
    case(pa.RunEndEncodedArray.from_arrays([1, 2, 3], two([3, 7])), "number", ["3", "7"], (3, 7)),
    *(
        case(two(DAYS, kind), "date", ["2024-01-01", "2024-03-01"], REFUSED)
        for kind in (pa.date32(), pa.date64())
    ),
    *(
        case(two(MOMENTS, pa.timestamp(unit)), "date", ["2024-01-01", "2024-03-01"], REFUSED)
        for unit in UNITS
    ),
    case(
        two([m.replace(tzinfo=UTC) for m in MOMENTS], pa.timestamp("us", "Asia/Tokyo")),
        "date",
        ["2024-01-01 09:00", "2024-03-01 09:00"],
        REFUSED,
    ),
    case(
        pa.array(pd.array(["2024-01", "2024-03", None], "period[M]")), "date", ["2024-01", "2024-03"], REFUSED
    ),
    *(
        case(two([time(9), time(14, 5)], kind), "time", ["09:00", "14:05"], ("09:00:00", "14:05:00"))
        for kind in CLOCKS
    ),
    *(
        case(two([timedelta(0, 3), timedelta(0, 7)], pa.duration(unit)), "number", ["3", "7"], (3.0, 7.0))
        for unit in UNITS
    ),
    case(
        two([(0, 1, 0), (1, 0, 0)], pa.month_day_nano_interval()),
        "number",
        ["86400", "2592000"],
        (86400.0, 2592000.0),
    ),
    case(
        pa.array(pd.arrays.IntervalArray.from_tuples([(0, 1.5), (1.5, 3), None])),
        "category",
        ["(0, 1.5]", "(1.5, 3]"],
        ("(0, 1.5]", "(1.5, 3]"),
    ),
    *(nested(two([["a"], ["b"]], kind(pa.string_view()))) for kind in LISTS),
    nested(two([{"x": 1}, {"x": 2}])),
    nested(two([[("x", 1)], [("x", 2)]], pa.map_(pa.string(), pa.int8()))),
    nested(wrapped(pa.fixed_shape_tensor(pa.int8(), [1]), [[1], [2]])),
    nested(pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), [two([1, 2]), two(["a", "b"])])),
    nested(
        pa.UnionArray.from_dense(
            pa.array([0, 1, 0], pa.int8()), pa.array([0, 0, 1], pa.int32()), [two([1]), two(["a"])]
        )
    ),
]


def table_of(cells):
    """Its last row has no label, so that training must filter every column."""
    columns = {"a": cells, "size": [0.5, 1.5, 2.5], "y": ["p", "q", "p"]}
    return pa.concat_tables([pa.table(columns)] * 2 + [pa.table(columns | {"y": ["p", "q", None]})])


def files_of(table):
    stream = io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    yield stream.getvalue()
    try:
        pq.write_table(table, parquet := io.BytesIO())
    except pa.ArrowNotImplementedError:  # Parquet has no unions, for one
        return
    yield parquet.getvalue()


def test_the_cases_cover_every_type():
    known = {value for name, value in vars(pa.lib).items() if name.startswith("Type_")}
    # pyarrow can make no array of the two older interval types.
    unmade = {getattr(pa.lib, f"Type_INTERVAL_{name}", None) for name in ("MONTHS", "DAY_TIME")}
    assert known - unmade <= {each.values[0].type.id for each in CASES}


@pytest.mark.parametrize(("cells", "kind", "texts", "labels"), CASES)
def test_as_a_feature_and_as_a_label(cells, kind, texts, labels):
    table = table_of(cells)
    for file in files_of(table):
        dataset = read_dataset(file, ReadOptions(), Choices("y"))
        assert dataset.summary[0].kind == kind
        if texts:
            spelled = Coder(dataset.columns[:1], DEFAULT_MISSING).code({"a": [*texts, ""]}).features
            assert_array_equal(dataset.rows.coded[:3, : spelled.shape[1]], spelled)
            assert spelled[0, 0] < spelled[1, 0]
        if labels is REFUSED:
            with pytest.raises(InputError, match=r"holds dates|holds lists or records|missing in every row"):
                read_dataset(file, ReadOptions(), Choices("a"))
        else:
            assert repr(read_dataset(file, ReadOptions(), Choices("a")).classes) == repr(labels)


@pytest.mark.parametrize(("cells", "kind", "texts", "labels"), [c for c in CASES if c.id != "null"])
def test_in_a_frame(cells, kind, texts, labels):
    table = pa.table({"a": cells})
    frames = [table, table.to_batches()[0], {"a": cells}]
    frames.append(pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(cells)}))
    for frame in frames:
        if texts is None:
            with pytest.raises(InputError, match="'a' holds lists or records"):
                infer_columns(frame)
            continue
        (column,) = infer_columns(frame)
        assert column.__struct_config__.tag == kind
        coder = Coder([column], DEFAULT_MISSING)
        assert_array_equal(coder.code(frame).features, coder.code({"a": [*texts, ""]}).features)


@pytest.mark.parametrize(
    ("series", "kind", "texts"),
    [
        (pd.Series(pd.period_range("2024-01", periods=2, freq="Q")), "date", ["2024Q1", "2024-04-01"]),
        (pd.cut(pd.Series([1, 7]), [0, 5, 10]), "category", ["(0, 5]", "(5, 10]"]),
        (pd.Series(IDS), "category", list(map(str, IDS))),
        (pd.Series([Decimal("1.50"), Decimal("2.00")]), "number", ["1.5", "2"]),
        (pd.Series([1, 2], dtype="Int64"), "number", ["1", "2"]),
        (pd.Series(pd.to_timedelta([1, 2], "min")), "number", ["60", "120"]),
        (pd.Series([time(1), time(2)]), "time", ["1:00", "2:00"]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), "category", ["a", "b"]),
        (pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])), "category", ["a", "b"]),
        (pl.Series([b"a", b"b"]), "category", ["a", "b"]),
        (pl.Series([time(1), time(2)]), "time", ["1:00", "2:00"]),
    ],
)
def test_the_libraries_own_types(series, kind, texts):
    frame = (pd if isinstance(series, pd.Series) else pl).DataFrame({"a": series})
    (column,) = infer_columns(frame)
    assert column.__struct_config__.tag == kind
    coder = Coder([column], DEFAULT_MISSING)
    features = coder.code(frame).features
    assert_array_equal(features, coder.code({"a": texts}).features)
    assert features[0, 0] < features[1, 0]


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"])
def test_periods_start_and_print_as_in_pandas(frequency):
    periods = pd.period_range("1969-11-20", periods=9, freq=frequency)
    cells = pa.array(periods.array)
    assert plain_cells(cells).to_pylist() == list(periods.start_time)
    assert unwrapped(cells).to_pylist() == list(map(str, periods))


def test_periods_are_known_without_pandas(tmp_path):
    pd.DataFrame({"a": pd.period_range("2024-01", periods=1, freq="M")}).to_parquet(tmp_path / "a")
    program = (
        "import sys; from glasswood.tables import open_table\n"
        "with open_table(sys.argv[1]) as table: print(table.read_all().cells['a'].cast('string')[0])"
    )
    ran = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "a"], capture_output=True, cwd=ROOT, check=True
    )
    assert ran.stdout.startswith(b"2024-01-01")


def test_sparks_far_timestamps_do_not_wrap_round():
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 5, 6, 7, 8, 9, 10)]
    pq.write_table(pa.table({"a": moments}), file := io.BytesIO(), use_deprecated_int96_timestamps=True)
    with open_table(file.getvalue()) as table:
        assert table.read_all().cells["a"].to_pylist() == moments


@pytest.mark.parametrize(
    ("marker", "cells"),
    [
        ("inf", pa.array([np.inf, 1.5, 2.5])),
        ("-999.9", pa.array([-999.9, 1.5, 2.5], pa.float32())),
        ("-1", pa.array([Decimal("-1.00"), Decimal("1.50"), Decimal("2.50")])),
        ("9999-12-31", pa.array([date.max, *DAYS])),
        ("NA", pa.array(["<NA>", "1.5", "2.5"])),
        ("null", pa.array(["\\N", "1.5", "2.5"])),
    ],
)
def test_a_marker_of_missing_matches_typed_cells(marker, cells):
    dataset = read_dataset(next(files_of(table_of(cells))), ReadOptions(), Choices("y", na=[marker]))
    assert np.isnan(dataset.rows.coded[:3, 0]).tolist() == [True, False, False]


def test_as_kept_columns(tmp_path):
    (tmp_path / "train.csv").write_text("size,y\n" + "0.5,p\n2.5,q\n" * 20)
    run_glasswood(
        "train", tmp_path / "train.csv", "--target", "y", "--out", tmp_path / "m", "--model", "cart"
    )
    cases = {f"c{place}": each.values for place, each in enumerate(CASES)}
    table = pa.table({name: cells for name, (cells, *_) in cases.items()} | {"size": [0.5, 1.5, 2.5]})
    (tmp_path / "rows").write_bytes(next(files_of(table)))
    for out in ("out.csv", "out.arrow"):
        ran = run_glasswood(
            "score", tmp_path / "m", tmp_path / "rows", "--keep", "*", "--out", tmp_path / out
        )
        assert ran.status == 0, ran
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    typed = pa.ipc.open_file((tmp_path / "out.arrow").read_bytes()).read_all()
    for name, (cells, _, texts, _) in cases.items():
        assert typed[name].to_pylist() == cells.to_pylist(), cells.type
        written = [row[name] for row in rows]
        if pa.types.is_duration(cells.type):
            assert written == ["PT3S", "PT7S", ""]
        elif texts and not pa.types.is_interval(cells.type):
            coder = Coder(infer_columns({"a": cells}), DEFAULT_MISSING)
            assert_array_equal(
                coder.code({"a": written}).features, coder.code({"a": cells}).features, str(cells.type)
            )
