import asyncio

import httpx
import numpy as np
import pytest

import glasswood
from service.http.app import create_app
from service.monitoring.drift import DriftWatch
from service.settings import Settings
from tests.support.models import customers, penguins
from tests.support.server import eventually, json_rows, running_server


def report(model, *frames):
    watch = DriftWatch(model)
    for frame in frames:
        watch.see(model.coder.code(frame).features)
        rows = watch.take()
        watch.add(len(rows), watch.count(rows))
    return watch.report([watch.tally()])


@pytest.fixture(scope="module")
def churn(models):
    return glasswood.load(models / "churn")


@pytest.mark.parametrize("n_rows", [100, 300, 5000])
def test_fresh_rows_like_the_training_rows_are_quiet(churn, n_rows):
    for seed in range(1, 21):
        found = report(churn, customers(n_rows, seed)[0])
        assert found["rows"] == min(n_rows, 1000)
        assert not any(item["drifted"] or item["psi"] is None for item in found["columns"] + found["layers"])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("charge", lambda cells: cells + 15),
        ("charge", lambda cells: cells.mask(cells.index % 3 == 0)),
        ("noise", lambda cells: cells * 2),
        ("tenure", lambda cells: cells - 20),
        ("contract", lambda cells: cells.replace("yearly", "weekly")),
        ("paperless", lambda cells: cells & (cells.index % 3 == 0)),
    ],
)
def test_a_shifted_column_is_named_and_no_other(churn, name, change):
    frame = customers(1000, 1)[0]
    assert report(churn, frame.assign(**{name: change(frame[name])}))["drifted"] == [name]


def test_the_index_and_the_rates_are_as_defined(churn):
    trained, frame = customers()[0], customers(1000, 1)[0]
    frame["paperless"] = np.arange(1000) < 250
    frame.loc[:99, "contract"], frame.loc[100:299, "contract"] = "weekly", None
    _, _, contract, paperless, _ = report(churn, frame)["columns"]
    before, after = np.array([trained.paperless.mean(), 1 - trained.paperless.mean()]), np.array([0.25, 0.75])
    assert paperless["psi"] == pytest.approx(((after - before) * np.log(after / before)).sum(), abs=1e-3)
    assert (contract["unseen"], contract["missing"], contract["training_missing"]) == (0.1, 0.2, 0)


@pytest.mark.parametrize("name", ["penguins", "forest"])
def test_layers_drift_when_the_rows_go_elsewhere(models, name):
    model, (frame, species) = glasswood.load(models / name), penguins()
    assert max(layer["psi"] for layer in report(model, frame)["layers"]) < 0.01
    assert report(model, frame[species == "Gentoo"])["layers"][-1]["drifted"]


def test_a_students_last_layer_drifts_with_its_answers(models):
    model, frame = glasswood.load(models / "student"), penguins()[0]
    assert max(layer["psi"] for layer in report(model, frame)["layers"]) < 0.01
    highest = frame.iloc[model.predict(frame).values.argsort()[-5:].repeat(100)]
    assert report(model, highest)["layers"][-1]["drifted"]


def test_few_rows_are_not_judged_and_old_rows_are_forgotten(churn):
    frame = customers(1000, 1)[0]
    shifted = frame.assign(noise=9.0)
    assert report(churn, shifted[:99])["columns"][-1]["psi"] is None
    assert report(churn, *[shifted] * 5, *[frame] * 3)["drifted"] == ["noise"]
    assert report(churn, *[shifted] * 5, *[frame] * 5)["drifted"] == []


def test_drift_and_counts_cover_all_workers(models):
    frame = customers(400, 1)[0]
    rows = json_rows(frame.assign(charge=frame.charge + 40))
    with running_server(models / "churn", "--workers", 2) as server:
        # A new connection for each, until both workers have had some. Each has its own prefix to its ids.
        workers, sent = set(), 0
        while len(workers) < 2 or sent < 10:
            body = {"rows": [*rows[sent * 20 % 400 :][:20], {}], "on_error": "row"}
            response = server.client.post("/predict", json=body, headers={"connection": "close"})
            workers.add(response.headers["x-request-id"].partition("-")[0])
            sent += 1
            assert sent < 2000
        server.client.headers["connection"] = "close"
        assert eventually(lambda: server.metric("rows_total") == 21 * sent)
        for _ in range(6):
            assert server.metric("requests_total", route="/predict", model="churn", status="200") == sent
        assert server.metric("bad_rows_total") == sent
        assert server.metric("stage_seconds_count") == 4 * sent
        assert server.metric("workers") == server.metric("model_workers", version="1", device="cpu") == 2
        found = server.client.get("/models/churn/drift").json()
        assert found["drifted"] == ["charge"]
        assert found["rows"] == 20 * sent or sent > 50  # past that, rows are sampled
        assert server.metric("column_drifted") == server.metric("column_drifted", column="charge") == 1


def test_callers_cannot_add_series_to_the_metrics(server):
    def series(number):
        server.client.get(f"/absent-{number}")
        server.client.request(["PUT", "PATCH"][number], f"/models/absent-{number}")
        server.client.post(f"/models/absent-{number}/predict", json={"rows": []})
        server.client.get(f"/v2/models/churn/versions/{number + 5}")
        server.client.get("/metrics")
        return {line.rpartition(" ")[0] for line in server.client.get("/metrics").text.splitlines()}

    assert series(0) == series(1)


@pytest.mark.parametrize("step", ["count", "tally", "report"])
def test_one_model_s_failing_drift_spares_the_metrics_and_the_others(
    models, tmp_path, monkeypatch, caplog, step
):
    working = getattr(DriftWatch, step)

    def failing(watch, *arguments):
        return 1 / 0 if watch.model.name == "forest" else working(watch, *arguments)

    async def scrape():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
            for name in ("forest", "penguins"):
                await client.post(f"/models/{name}/predict", json={"rows": json_rows(penguins()[0][:150])})
            return await client.get("/metrics"), await client.get("/models/penguins/drift")

    for name in ("forest", "penguins"):
        (tmp_path / name).symlink_to(models / name)
    app = create_app(Settings(tmp_path, device="cpu", access_log=False), "")
    monkeypatch.setattr(DriftWatch, step, failing)
    metrics, drift = asyncio.run(scrape())
    assert 'glasswood_rows_total{model="forest"} 150' in metrics.text
    assert 'glasswood_drift_rows{model="penguins"} 150' in metrics.text
    assert drift.json()["rows"] == 150
    assert caplog.messages.count("judging the drift of forest failed") == 1
