"""Long work in the whole app, in this process, where the graph's runs can be counted."""

import asyncio
import json
import threading
import time

import pytest

from glasswood.backends.native.runner import NativeRunner
from service.http.app import create_app
from service.http.routes.predict import ARROW
from service.settings import Settings
from tests.support.models import PENGUINS_CSV, penguins
from tests.support.server import json_rows

PENGUIN = json_rows(penguins()[0])[0]
HEAVY = {"rows": [PENGUIN], "explain": ["contributions"], "effort": 4096}
HEAVY_RUNS = 2048 * (2**7 - 2)


class Slowed:
    """The app, with a graph on which a heavy request would take minutes."""

    def __init__(self, folder, monkeypatch):
        self.rows_run, self.rows_on_the_loop, run = 0, 0, NativeRunner.run

        def slowly(runner, coded, explained=-1):
            self.rows_run += len(coded)
            self.rows_on_the_loop += len(coded) * (threading.current_thread() is threading.main_thread())
            time.sleep(min(len(coded) * 2e-4, 2))
            return run(runner, coded, explained)

        self.app = create_app(Settings(folder, device="cpu", access_log=False), "")
        monkeypatch.setattr(NativeRunner, "run", slowly)

    def post(self, body, headers=()):
        """A task that gives the status, and a function that hangs up."""
        incoming, sent = asyncio.Queue(), []
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        incoming.put_nowait({"type": "http.request", "body": content})
        scope = {
            "type": "http",
            "method": "POST",
            "path": "/predict",
            "query_string": b"",
            "headers": headers,
        }

        async def send(message):
            sent.append(message)

        async def ask():
            await self.app(scope, incoming.get, send)
            return sent[0]["status"]

        return asyncio.create_task(ask()), lambda: incoming.put_nowait({"type": "http.disconnect"})

    async def start_heavy(self, count):
        tasks, hang_ups = zip(*(self.post(HEAVY) for _ in range(count)), strict=True)
        while self.rows_run < 2000:
            await asyncio.sleep(0.01)
        return tasks, hang_ups


@pytest.fixture
def slowed(models, monkeypatch):
    return Slowed(models / "penguins", monkeypatch)


def test_one_row_s_work_stops_when_its_caller_leaves(slowed):
    async def leave():
        tasks, hang_ups = await slowed.start_heavy(12)
        for hang_up in hang_ups:
            hang_up()
        statuses, at_the_end = await asyncio.gather(*tasks), slowed.rows_run
        await asyncio.sleep(0.3)
        return statuses, slowed.rows_run - at_the_end

    statuses, afterwards = asyncio.run(leave())
    assert statuses == [499] * 12
    assert afterwards < 1000 and slowed.rows_run < HEAVY_RUNS / 10


def test_lighter_requests_pass_heavy_ones_however_many(slowed):
    csv = b"\n".join(PENGUINS_CSV.read_bytes().splitlines()[:2])

    async def pass_them():
        tasks, hang_ups = await slowed.start_heavy(40)
        lighter = slowed.post(csv, [(b"content-type", b"text/csv")]), slowed.post(HEAVY | {"effort": 4})
        statuses = await asyncio.gather(*(task for task, _ in lighter))
        for hang_up in hang_ups:
            hang_up()
        return statuses, await asyncio.gather(*tasks)

    assert asyncio.run(pass_them()) == ([200, 200], [499] * 40)


@pytest.mark.parametrize("accept", ["application/json", ARROW])
def test_no_rows_cost_no_walks(slowed, accept):
    async def ask():
        return [await slowed.post(HEAVY | {"rows": []}, [(b"accept", accept.encode())])[0] for _ in range(5)]

    assert asyncio.run(ask()) == [200] * 5
    assert slowed.rows_run < 100 and slowed.rows_on_the_loop == 0
