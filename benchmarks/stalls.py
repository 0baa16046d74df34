"""Requests that could stall the others, with /healthz timed meanwhile. `benchmarks.resilience` runs them."""

import asyncio
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd
import psutil

import glasswood
from glasswood.describe import example_row
from tests.support.server import ROOT, Server, eventually, running_server
from tests.support.traffic import Link, http_request

SECONDS = 3
_DEADLINE = 6
_OTHER = ROOT / "models/penguins"


@dataclass(frozen=True)
class Scene:
    """A server of the model under trial, which is its default, and of a small one called `other`."""

    server: Server
    row: dict[str, Any]
    other_row: dict[str, Any]

    @property
    def heavy(self) -> bytes:
        return http_request({"rows": [self.row], "explain": ["contributions"], "effort": 4096})

    def csv(self, more_lines: bytes = b"") -> bytes:
        body = pd.DataFrame([self.row]).to_csv(index=False).encode() + more_lines
        return http_request(body).replace(b"\r\n", b"\r\nContent-Type: text/csv\r\n", 1)

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.server.process.pid).cpu_times()[:2])

    async def timed(self, request: bytes) -> str:
        """On a new connection."""
        started = time.perf_counter()
        async with Link(self.server.port) as link:
            status, _, _ = await link.ask(request)
        return f"{status} after {1000 * (time.perf_counter() - started):,.0f} ms"

    @asynccontextmanager
    async def sent(self, request: bytes, count: int) -> AsyncIterator[list[Link]]:
        """Connections that have each sent this, and hang up at the end."""
        async with AsyncExitStack() as stack:
            links = [await stack.enter_async_context(Link(self.server.port)) for _ in range(count)]
            for link in links:
                await link.send(request)
            yield links


async def abandoned_work(scene: Scene) -> str:
    before = scene.server.metric("requests_total", status="499")
    async with scene.sent(scene.heavy, 64):
        await asyncio.sleep(0.5)
    cpu = scene.cpu_seconds()
    body = {"model": "other", "rows": [scene.other_row], "explain": ["contributions"]}
    other = await scene.timed(http_request(body))
    await asyncio.sleep(SECONDS)
    left = scene.server.metric("requests_total", status="499") - before
    return (
        f"64 rows at effort 4096, abandoned after 0.5 s: {left:.0f} counted as 499, "
        f"{scene.cpu_seconds() - cpu:.2f} CPU seconds in the next {SECONDS} s; another model's row: {other}"
    )


async def heavy_callers(scene: Scene) -> str:
    await scene.timed(scene.csv())  # the first table loads Arrow
    found = []
    for count in (2, 32):
        async with scene.sent(scene.heavy * 20, count):
            await asyncio.sleep(0.5)
            found.append(f"beside {count} callers at effort 4096, {await scene.timed(scene.csv())}")
    return f"one row of CSV: {'; '.join(found)}"


async def empty_requests(scene: Scene) -> str:
    request, statuses = http_request({"rows": [], "explain": ["contributions"], "effort": 4096}), Counter()
    end = time.monotonic() + SECONDS

    async def repeat(link: Link) -> None:
        while time.monotonic() < end:
            statuses[(await link.ask(request))[0]] += 1

    async def one_row() -> str:
        await asyncio.sleep(1)
        return await scene.timed(http_request({"rows": [scene.row]}))

    async with scene.sent(b"", 32) as links:
        other, *_ = await asyncio.gather(one_row(), *map(repeat, links))
    return f"no rows at effort 4096, on 32 connections for {SECONDS} s: {dict(statuses)}; one row: {other}"


async def new_connections(scene: Scene) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        body = json.dumps({"rows": [scene.row]})
        print(f'wrk.method = "POST"\nwrk.body = [==[{body}]==]', file=script, flush=True)
        command = [
            "wrk",
            "-t1",
            "-c200",
            f"-d{SECONDS + 2}s",
            "-s",
            script.name,
            f"{scene.server.url}/predict",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL):
            await asyncio.sleep(2)
            async with scene.sent(b"", 200):
                health = await scene.timed(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n")
    return f"under wrk -c200, /healthz behind 200 more connections: {health}"


async def unfinished_bodies(scene: Scene) -> str:
    request = http_request({"rows": [scene.row]})
    async with scene.sent(request[:-1], 1024):
        await asyncio.sleep(1)
        return f"beside 1,024 unfinished bodies, one row: {await scene.timed(request)}"


async def endless_table(scene: Scene) -> str:
    process, cpu = psutil.Process(scene.server.process.pid), scene.cpu_seconds()
    sizes, asking = (
        [process.memory_info().rss],
        asyncio.create_task(scene.timed(scene.csv(b"a\n" * 15_000_000))),
    )
    while not asking.done():
        await asyncio.sleep(0.01)
        sizes.append(process.memory_info().rss)
    return (
        f"15 million lines of CSV: {asking.result()}, {scene.cpu_seconds() - cpu:.2f} CPU seconds, "
        f"{(max(sizes) - sizes[0]) / 1e6:.0f} MB more memory"
    )


async def slow_reader(scene: Scene) -> str:
    server, lines = scene.server, len(scene.server.log().splitlines())
    rows = [list(scene.other_row.values())] * 20_000
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", server.port))
        reader.sendall(http_request({"model": "other", "rows": rows, "top_nodes": 0}))
        await asyncio.sleep(_DEADLINE + 1)
    logged = [json.loads(line) for line in server.log().splitlines()[lines:]]
    return f"an answer unread at the deadline; logged: {[line.get('code', line['event']) for line in logged]}"


_TRIALS: tuple[Callable[[Scene], Awaitable[str]], ...] = (
    abandoned_work,
    heavy_callers,
    empty_requests,
    new_connections,
    unfinished_bodies,
    endless_table,
    slow_reader,
)


def stall_trials(model: Path) -> None:
    rows = (example_row(glasswood.load(folder, device="cpu").stored) for folder in (model, _OTHER))
    flags = "--default-model", "tried", "--timeout", _DEADLINE, "--no-access-log"
    with tempfile.TemporaryDirectory() as root:
        Path(root, "tried").symlink_to(model.absolute())
        Path(root, "other").symlink_to(_OTHER)
        with running_server(root, *flags) as server:
            scene = Scene(server, *rows)
            for trial in _TRIALS:
                with _probing(server) as seconds:
                    found = asyncio.run(trial(scene))
                print(f"{found}; slowest /healthz {1000 * max(seconds):,.0f} ms", flush=True)
                eventually(lambda: server.metric("requests_in_progress") == 0)
                time.sleep(0.3)  # for the log to be written
    killed_parent(model)


def killed_parent(model: Path) -> None:
    def is_free(port: int) -> bool:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True
        return False

    with running_server(model, "--workers", 2) as server:
        workers, started = psutil.Process(server.process.pid).children(), time.perf_counter()
        server.process.kill()
        try:
            eventually(lambda: is_free(server.port), 10)
            print(f"with the parent killed, the port was free in {time.perf_counter() - started:.2f} s")
        finally:
            for worker in psutil.wait_procs(workers, timeout=SECONDS)[1]:
                worker.kill()


@contextmanager
def _probing(server: Server) -> Iterator[list[float]]:
    """Times /healthz again and again, each time on a new connection, as a probe does."""
    seconds, done = [], Event()

    def probe() -> None:
        while not (seconds and done.wait(0.05)):
            started, connection = (
                time.perf_counter(),
                http.client.HTTPConnection("127.0.0.1", server.port, 60),
            )
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200
            connection.close()
            seconds.append(time.perf_counter() - started)

    with ThreadPoolExecutor(1) as thread:
        probing = thread.submit(probe)
        try:
            yield seconds
        finally:
            done.set()
        probing.result()
