import shutil
import threading
import time

import numpy as np
import pandas as pd
import pytest

import glasswood
from glasswood.errors import ModelError
from glasswood.predict.options import RequestOptions
from glasswood.store.versions import set_current
from service.monitoring.meters import Meters
from service.recording import answered
from service.recording.answered import Answered, Answers
from service.recording.shadow import Shadows
from service.sent import Sent
from service.settings import Settings
from service.worker import Worker
from tests.support.commands import run_glasswood
from tests.support.server import eventually, json_rows, running_server

pytest_plugins = ["tests.support.s3"]


def test_a_shadow_answers_the_same_rows_into_the_log_and_the_metrics(fleet, cars, tmp_path):
    rows = json_rows(cars.assign(id=cars.index))
    results = {
        name: [glasswood.load(fleet / name, version=version).predict(cars) for version in (1, 2)]
        for name in ("price", "dear")
    }
    gaps = {
        "price": np.abs(results["price"][0].values - results["price"][1].values).sum(),
        "dear": (results["dear"][0].labels != results["dear"][1].labels).sum(),
    }
    flags = "--log-predictions", tmp_path, "--shadow", "price=2", "--shadow", "dear=2"
    with running_server(fleet, *flags) as server:
        for name, gap in gaps.items():
            for some in (rows[:1], rows[1:2], rows[2:380]):
                assert server.predict(some, model=name, keep=["id"])["version"] == 1
            table = cars.assign(id=cars.index)[380:].to_csv(index=False)
            server.client.post(
                f"/models/{name}/predict?keep=id", content=table, headers={"content-type": "text/csv"}
            )
            eventually(
                lambda own=name: server.metric("shadow_rows_total", model=own, version="2") == len(cars)
            )
            assert 0 < server.metric("shadow_disagreement_total", model=name) == pytest.approx(gap, rel=1e-4)
        assert server.metric("rows_total") == 2 * len(cars)
        assert server.metric("shadow_dropped_rows_total") == 0

    for name, (served, shadow) in results.items():
        files = (tmp_path / f"glasswood_model={name}").rglob("*.parquet")
        logged = pd.concat(map(pd.read_parquet, files)).astype({"id": int}).sort_values("id")
        first, second = logged[~logged.shadow], logged[logged.shadow]
        assert set(first.version) == {1} and set(second.version) == {2}
        for column in ("request_id", "row", "glasswood_time", "id"):
            assert first[column].tolist() == second[column].tolist()
        assert second.extra.tolist() == cars.extra.tolist()
        for own, wanted in ((first, served), (second, shadow)):
            found = own.probability_yes if wanted.classes else own.prediction
            np.testing.assert_allclose(found, wanted.answer[:, -1], rtol=1e-5, atol=1e-6)


def test_what_a_shadow_cannot_answer_is_counted_and_fails_no_caller(fleet, cars, tmp_path):
    folder = shutil.copytree(fleet / "dear", tmp_path / "dear")
    with running_server(folder, "--shadow", "dear=2") as server:
        server.predict(json_rows(cars[:5].drop(columns="extra")))
        eventually(lambda: server.metric("shadow_dropped_rows_total", reason="failed") == 5)
        assert "absent_column extra" in server.events("shadow_failed")[0]["message"]
        good, *_ = json_rows(cars)
        server.predict([good, good | {"extra": "secret"}, good | {"day": "secret"}], on_error="row")
        eventually(lambda: server.metric("shadow_dropped_rows_total", reason="failed") == 6)
        assert server.metric("shadow_rows_total") == 1 and "secret" not in server.log()

        set_current(folder, 2)
        eventually(lambda: server.predict([good], version=2) and len(server.events("model_ready")) == 2)
        assert server.predict([good])["version"] == 2
        time.sleep(0.3)
        assert server.metric("shadow_rows_total") == 1  # a version is not its own shadow


def test_a_damaged_shadow_is_reported_and_the_server_answers(fleet, cars, tmp_path):
    folder = shutil.copytree(fleet / "dear", tmp_path / "dear")
    (folder / "2" / "trees.json").write_text("{}")
    with running_server(folder, "--shadow", "dear=2") as server:
        assert server.predict(json_rows(cars[:4]))["version"] == 1
        eventually(lambda: server.metric("shadow_dropped_rows_total", reason="failed") == 4)
        assert "cannot be loaded" in server.events("shadow_failed")[0]["message"]


def test_a_shadow_is_read_from_an_object_store(fleet, cars, bucket):
    for file in (fleet / "dear").rglob("*"):
        if file.is_file():
            bucket.put(file.relative_to(fleet).as_posix(), file.read_bytes())
    with running_server(bucket.url("dear"), "--shadow", "dear=2") as server:
        assert server.predict(json_rows(cars[:4]))["version"] == 1
        eventually(lambda: server.metric("shadow_rows_total", version="2") == 4)


def test_in_a_busy_worker_rows_wait_and_then_are_dropped(fleet, cars, monkeypatch):
    model, meters, rows = glasswood.load(fleet / "dear"), Meters(), json_rows(cars[:10])
    shadow, own = glasswood.load(fleet / "dear", version=2), meters.of_model("dear").shadow
    slices = [Answers.of(model.predict(rows))]
    request = Answered(
        0.0, [b"id"], [len(rows)], 0, model, RequestOptions(), Sent(rows, model.columns), slices
    )
    monkeypatch.setattr(answered, "MOST_WAITING_BYTES", 5 * request.size)
    is_busy = threading.Event()
    is_busy.set()
    monkeypatch.setattr(
        time, "process_time", lambda: time.thread_time() + time.monotonic() * is_busy.is_set()
    )
    shadows = Shadows({"dear": 2}, lambda *_: shadow, meters, None)
    shadows.start()
    for _ in range(30):
        shadows.note(request)
        time.sleep(0.02)
    assert own.compared == 0 and own.unqueued >= 200
    is_busy.clear()
    eventually(lambda: own.compared == 300 - own.unqueued)
    shadows.stop()


@pytest.mark.parametrize(
    ("given", "cause"), [(["dear"], "such as churn=4"), (["dear=1", "dear=2"], "one version of each model")]
)
def test_a_bad_flag_is_refused(tmp_path, given, cause):
    ran = run_glasswood("serve", tmp_path / "nowhere", *(f"--shadow={each}" for each in given))
    assert (ran.status, cause in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("shadow", "cause"), [(("deer", 2), "did you mean 'dear'"), (("dear", 9), "version 9")]
)
def test_a_shadow_that_is_not_there_stops_the_start(fleet, shadow, cause):
    with pytest.raises(ModelError, match=f"--shadow: .*{cause}"):
        Worker(Settings(fleet, device="cpu", shadow=(shadow,))).open()
