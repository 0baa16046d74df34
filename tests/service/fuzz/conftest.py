"""The app in this process, where a request costs little and shares the test's memory cap."""

import asyncio
import json
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from service.http.app import create_app
from service.http.schemas import Error
from service.settings import Settings
from tests.support.models import QUICK_DTN, customers


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    def json(self):
        """Strictly: UTF-8, and no NaN."""
        return json.loads(self.body.decode(), parse_constant=pytest.fail)


class Service:
    def __init__(self, folder, loop):
        self._app, self._loop = create_app(Settings(folder, device="cpu", access_log=False), ""), loop
        self.models = {path.name: glasswood.load(path, device="cpu") for path in folder.iterdir()}

    def post(self, path, body, query=None, headers=None):
        """Fails on a 5xx, which a missed deadline also is, and on an error of an unusual shape."""
        incoming, sent = asyncio.Queue(), []
        incoming.put_nowait({"type": "http.request", "body": body})

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "method": "POST", "path": path}
        scope["query_string"] = urlencode(query or {}).encode()
        scope["headers"] = [(name.encode(), text.encode()) for name, text in (headers or {}).items()]
        self._loop.run_until_complete(self._app(scope, incoming.get, send))
        answer = Answer(
            sent[0]["status"], dict(sent[0]["headers"]), b"".join(one["body"] for one in sent[1:])
        )
        assert answer.status < 500, answer.body
        if answer.status != 200:
            assert len(Error.model_validate(answer.json()).error) < 2000
        return answer


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`kinds` has every kind of column; `numbers` and the regression `amount` have only numbers."""
    folder, rng = tmp_path_factory.mktemp("fuzzed"), np.random.default_rng(0)
    frame, target = customers()
    kinds = frame.drop(columns="noise").assign(
        grade=pd.Categorical(np.where(target, "01", rng.choice(["01", "1", "2"], len(frame)))),
        since=pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 10**4, len(frame)), "h"),
    )
    numbers = pd.DataFrame({"größe": frame.charge, "when": 1.7e9 + frame.tenure, "b": frame.noise})
    for name, table in (("kinds", kinds), ("numbers", numbers)):
        training.export(
            training.DTNClassifier(**QUICK_DTN | {"epochs": 20}).fit(table, target), folder / name
        )
    tree = training.TAORegressor(depth=2, leaves="linear", random_state=0)
    training.export(tree.fit(numbers, 1000 * frame.noise + frame.tenure), folder / "amount")
    with asyncio.Runner() as runner:
        yield Service(folder, runner.get_loop())
