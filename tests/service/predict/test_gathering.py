import asyncio

import httpx
import pandas as pd

import training
from glasswood.columns.coder import Coder
from service.http import app
from service.settings import Settings
from service.worker import Worker
from tests.support.models import penguins
from tests.support.server import json_rows

ROWS = json_rows(penguins()[0])


def test_concurrent_requests_share_the_work_and_are_answered_and_logged_as_if_alone(tmp_path, monkeypatch):
    training.export(training.TAOClassifier(depth=4, random_state=0).fit(*penguins()), tmp_path / "model")
    settings = Settings(tmp_path / "model", device="cpu", access_log=False, log_predictions=tmp_path / "log")
    worker, calls, code_rows = Worker(settings), [], Coder.code_rows
    monkeypatch.setattr(app, "Worker", lambda *_: worker)
    monkeypatch.setattr(
        Coder, "code_rows", lambda *given, **named: calls.append(1) or code_rows(*given, **named)
    )
    transport = httpx.ASGITransport(app.create_app(settings, ""))
    bodies = [{"rows": ROWS[3 * n : 3 * n + 1 + n % 3], "top_nodes": 1 + n % 2} for n in range(100)]
    bodies[10]["rows"] = [ROWS[0], ROWS[1] | {"island": "new\nland"}]
    bodies[12]["rows"] = [list(ROWS[200].values())]
    bodies += [{"rows": [ROWS[n] | {"id": n}], "keep": ["id"]} for n in range(20)]
    bodies += [{"rows": [ROWS[0] | own], "keep": ["key"]} for own in ({"key": 1}, {})]
    for n, row in enumerate([ROWS[0] | {"year": "late"}, {"island": "Dream"}, 7, ROWS[0]]):
        bodies.append({"rows": [ROWS[n], row], "explain": [], "on_error": "row" if n == 2 else "fail"})

    async def ask():
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:

            async def post(name, body):
                response = await client.post("/predict", json=body, headers={"x-request-id": name})
                return response.status_code, response.content

            together = await asyncio.gather(*(post(f"together:{n}", body) for n, body in enumerate(bodies)))
            assert len(calls) < 20
            assert together == [await post(f"alone:{n}", body) for n, body in enumerate(bodies)]
            assert [status for status, _ in together[-5:]] == [422, 422, 422, 200, 200]

    worker.recorder.start()
    asyncio.run(ask())
    worker.recorder.stop()
    logged = pd.read_parquet(tmp_path / "log").drop(columns="time")
    parts = logged.request_id.str.partition(":")
    way, logged["request_id"] = parts[0], parts[2]
    together, alone = (json_rows(own.sort_values(["request_id", "row"])) for _, own in logged.groupby(way))
    assert together == alone and 2 * len(alone) == worker.meters.of_model("model").rows
