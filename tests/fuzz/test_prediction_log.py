"""Whatever is done to a prediction log's files, `evaluate --labels` scores them or refuses."""

import io
import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from tests.release.releases import read_json, releases
from tests.support.commands import run_glasswood
from tests.support.mutations import mutated_bytes
from tests.support.server import running_server

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:glasswood")

RELEASE = releases()[0]
LABELS = {"by-command": [True, False], "dtn-s": ["low", "high"], "gb-tao-regression": [1.5, 7]}
CELLS = [
    None,
    True,
    0,
    -1,
    2,
    99,
    2**62,
    0.5,
    -3.0,
    1e300,
    float("nan"),
    "",
    "x",
    "²",
    "9" * 5000,
    b"\xff",
    [1],
]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """By model, the files that a real server wrote. `by-command` has a shadow."""
    folder, rows = (
        tmp_path_factory.mktemp("log"),
        read_json(RELEASE / "answers/dtn-s.json")["request"]["rows"],
    )
    flags = ["--log-predictions", str(folder), "--shadow", "by-command=2"]
    with running_server(RELEASE / "models", *flags) as server:
        for name in LABELS:
            server.predict([row | {"id": n} for n, row in enumerate(rows * 4)], model=name, keep=["id"])
    return {name: list(map(pq.ParquetFile, sorted(folder.glob(f"model={name}/*/*")))) for name in LABELS}


def damaged(table, random):
    columns = dict(zip(table.column_names, table.columns, strict=True))
    name, cell = random.choice(table.column_names), random.choice(CELLS)
    how = random.randrange(5)
    if how == 0:
        del columns[name]
    elif how == 1:
        columns[name] = columns[random.choice(table.column_names)]
    elif how == 2:
        columns[name] = [cell] * len(table)
    elif how == 3:
        columns[name] = [random.choice([str(own), str(own), str(cell)]) for own in columns[name].to_pylist()]
    pq.write_table(pa.table(columns), file := io.BytesIO())
    note((name, how, cell))
    return mutated_bytes(file.getvalue(), random) if how == 4 else file.getvalue()


@settings(max_examples=40)
@given(st.integers(0, 2**64).map(Random))
def test_any_log_is_scored_or_refused(logs, tmp_path_factory, random):
    name, folder = random.choice(list(LABELS)), tmp_path_factory.mktemp("damaged")
    (day := folder / f"log/model={name}/day=2026-01-01").mkdir(parents=True)
    for place, file in enumerate(logs[name]):
        (day / f"{place}.parquet").write_bytes(damaged(file.read(), random))
    (folder / "labels.json").write_text(json.dumps([{"id": n, "y": LABELS[name][n % 2]} for n in range(20)]))
    flags = ["--labels", folder / "labels.json", "--target", "y", "--on", "id", "--by", "region", "--json"]
    ran = run_glasswood("evaluate", RELEASE / "models" / name, folder / "log", *flags)
    assert ran.status in (0, 2)
    if ran.status == 0:
        assert json.loads(ran.out, parse_constant=pytest.fail)["versions"]
