"""Many clients at once against a real server, on plain sockets so that they cost little."""

import asyncio
import json
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

import glasswood
from glasswood.describe import describe
from glasswood.store.versions import current_version, list_versions, set_current


def http_request(body, path="/predict", *, length=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body) if length is None else length}"
    return head.encode() + b"\r\n\r\n" + body


class Link:
    """One connection, kept alive."""

    def __init__(self, port):
        self._port = port

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_):
        self._writer.transport.abort()
        with suppress(OSError):
            await self._writer.wait_closed()

    async def send(self, request):
        self._writer.write(request)
        await self._writer.drain()

    async def head(self):
        return await self._reader.readuntil(b"\r\n\r\n")

    async def answer(self):
        """The status, the headers and the body."""
        first, *lines = (await self.head()).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        return int(first.split()[1]), headers, await self._reader.readexactly(int(headers["content-length"]))

    async def ask(self, request):
        await self.send(request)
        return await self.answer()


def versions_of(folder, *models):
    """Makes `folder` a model whose versions are the current ones of `models`; the first is current."""
    for version, model in enumerate(models, 1):
        shutil.copytree(model / str(current_version(model)), folder / str(version))
    set_current(folder, 1)
    return folder


def distinct_rows(model, count):
    rng = np.random.default_rng(0)
    columns = {
        column["name"]: rng.uniform(column["min"], column["max"], count).round(4).tolist()
        if column["kind"] == "number"
        else rng.choice(column["categories"], count).tolist()
        for column in describe(model.stored)["columns"]
    }
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


@dataclass
class Soak:
    answers: Counter = field(default_factory=Counter)
    """Right answers, by version."""
    refused: int = 0
    dropped: int = 0
    swaps: int = 0


async def soak(server, folder, *, swaps, clients=64, after_swap=lambda: None):
    """Swap the model in `folder` under load, with bad requests and disconnects mixed in.

    Fails if a good request fails, or gets any other answer than its own rows' under its own options.
    """
    versions = list_versions(folder)
    models = {version: glasswood.load(folder, version=version, device="cpu") for version in versions}
    rows = distinct_rows(models[1], 4096)
    expected = {version: model.predict(rows, explain=["layers"]) for version, model in models.items()}
    seen, served = Soak(), asyncio.Condition()
    latest, stopping = None, False

    def check(answer, start, count, top_nodes):
        own = expected[answer["version"]]
        assert len(answer["predictions"]) == count
        for row, prediction in enumerate(answer["predictions"], start):
            # Rows round differently in batches of other sizes, and on a GPU.
            assert np.abs(own.probabilities[row] - prediction["probabilities"]).max() < 1e-4
            assert ("layers" in prediction) == bool(top_nodes)
            if top_nodes:
                layer = prediction["layers"][0]
                assert np.abs(own.layers[0].membership[row, :top_nodes] - layer["membership"]).max() < 1e-4

    async def client(number):
        nonlocal latest
        rng = np.random.default_rng(number)
        async with Link(server.port) as link:
            while not stopping:
                start, count, top_nodes, luck = rng.integers([4000, 3, 3, 20]).tolist()
                body = {"rows": rows[start : start + count + 1], "top_nodes": top_nodes}
                body["explain"] = ["layers"] if top_nodes else []
                if luck == 0:
                    body["rows"] = [*body["rows"], dict.fromkeys(rows[0], "heavy")]
                    assert (await link.ask(http_request(body)))[0] == 422
                    seen.refused += 1
                elif luck == 1:
                    async with Link(server.port) as leaving:
                        await leaving.send(http_request(body, length=None if count else 9999))
                    seen.dropped += 1
                else:
                    status, _, text = await link.ask(http_request(body))
                    assert status == 200, text
                    check(answer := json.loads(text), start, count + 1, top_nodes)
                    seen.answers[answer["version"]] += 1
                    if number == 0:
                        async with served:
                            latest = answer["version"]
                            served.notify()

    async with asyncio.timeout(60 + 10 * swaps), asyncio.TaskGroup() as tasks:
        for number in range(clients):
            tasks.create_task(client(number))
        for seen.swaps in range(1, swaps + 1):
            version = versions[seen.swaps % len(versions)]
            set_current(folder, version)
            async with served:
                await served.wait_for(lambda version=version: latest == version)
            after_swap()
        stopping = True
    return seen


async def offer(server, request, *, rate, seconds):
    """Send at this rate, whatever the server does. Gives each request's status, headers and seconds."""

    async def one():
        started = time.perf_counter()
        async with Link(server.port) as link:
            status, headers, _ = await link.ask(request)
        return status, headers, time.perf_counter() - started

    start, sent = time.perf_counter(), []
    for number in range(int(rate * seconds)):
        await asyncio.sleep(start + number / rate - time.perf_counter())
        sent.append(asyncio.create_task(one()))
    return await asyncio.gather(*sent)


async def capacity(server, request, *, seconds, clients=2):
    """Requests a second, from clients that each wait for their answer."""
    start = time.perf_counter()

    async def client():
        count = 0
        async with Link(server.port) as link:
            while time.perf_counter() < start + seconds:
                assert (await link.ask(request))[0] == 200
                count += 1
        return count

    return sum(await asyncio.gather(*(client() for _ in range(clients)))) / (time.perf_counter() - start)
