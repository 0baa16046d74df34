import asyncio
import json
import signal
import threading
import time

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glasswood
from glasswood.errors import InputError
from glasswood.predict.options import RequestOptions
from service.monitoring.meters import Meters
from service.recording import answered
from service.recording.answered import Answered, Answers
from service.recording.files import VersionFiles
from service.recording.prediction_log import PredictionLog
from service.sent import Sent
from service.settings import Settings
from service.worker import Worker
from tests.support.commands import run_glasswood
from tests.support.models import penguins
from tests.support.server import (
    eventually,
    json_rows,
    refusal,
    running_server,
)
from tests.support.traffic import Link, http_request

ARROW = "application/vnd.apache.arrow.stream"
FRAME = penguins()[0]
PROBABILITIES = ["probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]


def arrow_body(frame):
    table, sink = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def tensors(frame):
    rows = json_rows(frame)
    return [
        {
            "name": name,
            "shape": [len(rows)],
            "datatype": "FP64" if pd.api.types.is_numeric_dtype(frame[name]) else "BYTES",
            "data": [row[name] for row in rows],
        }
        for name in frame
    ]


@pytest.mark.parametrize("n_rows", [1, 5000])
def test_rows_in_every_form_are_logged_alike_and_read_as_they_lie(models, tmp_path, n_rows):
    frame = FRAME.sample(n_rows, replace=True, random_state=1).assign(id=range(n_rows))
    rows, log = json_rows(frame), tmp_path / "log"
    forms = {
        "objects": {"json": {"rows": rows}},
        "loose": {"json": {"rows": [{name.upper(): cell for name, cell in row.items()} for row in rows]}},
        "arrays": {"json": {"rows": [[*row.values()][::-1] for row in rows], "columns": [*frame][::-1]}},
        "csv": {"content": frame.to_csv(index=False), "type": "text/csv"},
        "arrow": {"content": arrow_body(frame.astype({"island": "category"})), "type": ARROW},
    }
    with running_server(models / "penguins", "--log-predictions", log) as server:
        before = pd.Timestamp.now("UTC")
        for name, form in forms.items():
            headers = {"x-request-id": name, "content-type": form.pop("type", "application/json")}
            server.client.post("/predict?keep=id", headers=headers, **form).raise_for_status()
        body = {"inputs": tensors(frame), "parameters": {"keep": "id"}}
        server.client.post("/v2/models/penguins/infer", json=body, headers={"x-request-id": "oip"})
        server.client.post("/page/predict", json={"rows": rows[:1]}).raise_for_status()
        assert server.client.post("/predict", json={"rows": [rows[0] | {"year": "x"}]}).status_code == 422
        after = pd.Timestamp.now("UTC")
    assert server.process.returncode == 0

    logged, wanted = pd.read_parquet(log), glasswood.load(models / "penguins").predict(frame)
    assert set(logged.request_id) == {*forms, "oip"}
    assert logged.time.between(before, after).all()
    assert (logged.day.astype(str) == logged.time.dt.strftime("%Y-%m-%d")).all()
    assert set(zip(logged.model, logged.version, logged.shadow, strict=True)) == {("penguins", 1, False)}
    for _, own in logged.sort_values("row").groupby("request_id"):
        assert own.row.tolist() == own.id.astype(int).tolist() == list(range(n_rows))
        assert json_rows(own[FRAME.columns]) == json_rows(frame[FRAME.columns])
        assert own.prediction.tolist() == wanted.labels.tolist()
        np.testing.assert_allclose(own[PROBABILITIES], wanted.probabilities, atol=1e-6)
    counted = duckdb.sql(f"select model, count(*) from '{log}/**/*.parquet' group by 1").fetchall()
    assert counted == [("penguins", 6 * n_rows)]
    assert run_glasswood("score", models / "penguins", log, "--out", tmp_path / "again.parquet").status == 0
    again = pd.read_parquet(tmp_path / "again.parquet")
    np.testing.assert_allclose(again[PROBABILITIES], logged[PROBABILITIES], atol=1e-6)


def test_odd_rows_and_cells_cost_no_other_row_its_place(models, tmp_path):
    row = json_rows(FRAME)[0]
    rows = [
        row | {"id": "\ud83d"},
        7,
        row | {"id": [1, {"a": 2}], "year": "late"},
        [1, 2],
        row | {"id": 10**30, "island": 3.0, "sex": float("nan"), "year": "2009"},
    ]
    with running_server(models / "penguins", "--log-predictions", tmp_path) as server:
        server.predict([row])
        body = json.dumps({"rows": rows, "keep": ["id"], "on_error": "row"})
        server.client.post("/predict", content=body).raise_for_status()
        server.predict([row | {"time": "noon"}], keep=["time", "island"])
        server.predict([{"island": "Dream"}], allow_absent=True, columns=["year", "year"])
        server.predict([])
        server.predict([row | {"id": "a", "time": "b", "input_time": "c"}], keep=["ID", "time", "input_time"])
        both = server.client.post("/predict?keep=id&keep=ID", json={"rows": [row | {"id": 1}]})
        assert refusal(both) == (422, "bad_option")
    logged = pd.read_parquet(tmp_path).sort_values(["time", "row"])
    found = json_rows(logged[["id", "input_time", "island", "year"]])
    assert [tuple(own.values()) for own in found] == [
        (None, None, "Torgersen", 2007),
        ("?", None, "Torgersen", 2007),
        (None, None, None, None),
        ('[1, {"a": 2}]', None, "Torgersen", None),
        (None, None, None, None),
        (str(10**30), None, "3", 2009),
        (None, "noon", "Torgersen", 2007),
        (None, None, "Dream", None),
        ("a", "c", "Torgersen", 2007),
    ]
    assert "ID" not in logged and logged.input_input_time.iloc[-1] == "b"
    assert np.flatnonzero(logged.error.notna()).tolist() == [2, 3, 4]
    assert logged.prediction.isna().equals(logged.error.notna())
    assert "'late'" in logged.error.iloc[3] and "not seen" in logged.warning.iloc[5]


def test_an_input_keeps_its_name_and_the_log_s_own_column_yields(fleet, cars, tmp_path):
    log = tmp_path / "log"
    with running_server(fleet / "price", "--log-predictions", log) as server:
        answer = server.predict(json_rows(cars[:30]), interval=0.9)["predictions"]
    found = duckdb.sql(f"select * from '{log}/**/*.parquet'").df()
    assert set(found.glasswood_model) == {"price"} and found.glasswood_time.notna().all()
    assert json_rows(found[["model", "Time", "day"]]) == json_rows(cars[["model", "Time", "day"]][:30])
    assert found.sold.tolist() == pd.to_datetime(cars.sold[:30]).tolist()
    assert run_glasswood("score", fleet / "price", log, "--out", tmp_path / "again.parquet").status == 0
    again = pd.read_parquet(tmp_path / "again.parquet")
    for values, name in ((found.prediction, "value"), (found.upper, "upper"), (again.prediction, "value")):
        np.testing.assert_allclose(values, [own[name] for own in answer], rtol=1e-5)


def test_after_sigterm_under_load_two_workers_have_logged_each_answered_row_once(models, tmp_path):
    row, answered_ids = json_rows(FRAME)[0], []

    async def call(port, first):
        with pytest.raises((OSError, asyncio.IncompleteReadError)):
            async with Link(port) as link:
                for number in range(first, 10**6, 16):
                    status, *_ = await link.ask(
                        http_request({"rows": [row | {"id": number}], "keep": ["id"]})
                    )
                    assert status == 200
                    answered_ids.append(number)

    async def stop_amid_calls(server):
        calls = asyncio.gather(*(call(server.port, first) for first in range(16)))
        while len(answered_ids) < 3000 or not list(tmp_path.rglob("*.parquet")):
            await asyncio.sleep(0.01)
        server.process.send_signal(signal.SIGTERM)
        await calls

    flags = "--workers", 2, "--log-predictions", tmp_path, "--log-flush-seconds", 0.5
    with running_server(models / "penguins", *flags) as server:
        asyncio.run(stop_amid_calls(server))
        assert server.process.wait(60) == 0
    assert sorted(pd.read_parquet(tmp_path).id.astype(int)) == sorted(answered_ids)
    assert not list(tmp_path.rglob(".*"))


def test_rows_that_cannot_be_written_are_counted_and_the_log_recovers(models, tmp_path):
    (blocker := tmp_path / "model=penguins").touch()
    flags = "--log-predictions", tmp_path, "--log-flush-seconds", 0.05
    with running_server(models / "penguins", *flags) as server:
        for total in (3, 6):
            server.predict(json_rows(FRAME[:3]))
            eventually(lambda n=total: server.metric("log_dropped_rows_total", reason="write_failed") == n)
        assert len(server.events("log_failed")) == 1
        blocker.unlink()
        server.predict(json_rows(FRAME[:2]))
        eventually(lambda: server.metric("log_rows_total", model="penguins") == 2)
        assert len(pd.read_parquet(tmp_path)) == 2


def note(log, model, moment):
    rows = json_rows(FRAME[:10])
    asked = RequestOptions()
    slices = [Answers.of(model.predict(rows))]
    log.note(Answered(moment, [b"id"], [len(rows)], 1000, model, asked, Sent(rows, model.columns), slices))


def test_a_disk_that_hangs_blocks_nobody_and_what_is_dropped_is_counted(models, tmp_path, monkeypatch):
    model, meters, may_write = glasswood.load(models / "penguins"), Meters(), threading.Event()
    write = VersionFiles._write
    monkeypatch.setattr(VersionFiles, "_write", lambda *given: may_write.wait(60) and write(*given))
    monkeypatch.setattr(answered, "MOST_WAITING_BYTES", 20_000)
    log, own, count = PredictionLog(tmp_path, 0.01, meters), meters.of_model("penguins").log, 0
    log.start()
    while own.unqueued < 100:
        note(log, model, time.time())
        count += 10
        time.sleep(0.01)
    assert own.written == 0
    may_write.set()
    log.stop()
    assert len(pd.read_parquet(tmp_path)) == own.written == count - own.unqueued


def test_rows_lie_in_the_day_of_their_answer(models, tmp_path):
    model, log = glasswood.load(models / "penguins"), PredictionLog(tmp_path, 10, Meters())
    for moment in ("2026-03-01T23:59:59.9Z", "2026-03-02T00:00:00Z"):
        note(log, model, pd.Timestamp(moment).timestamp())
    log.start()
    log.stop()
    assert pd.read_parquet(tmp_path).day.value_counts().to_dict() == {"2026-03-01": 10, "2026-03-02": 10}


def test_a_folder_that_will_not_do_stops_the_start(models, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--log-predictions: cannot write"):
        Worker(Settings(models, log_predictions=tmp_path / "file/log"))
    ran = run_glasswood("serve", tmp_path / "nowhere", "--log-predictions", "memory://log")
    assert (ran.status, "not a URL" in ran.err) == (2, True)
