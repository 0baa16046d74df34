"""Starts servers on loopback, and loads them with wrk."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

JSON = "application/json"

_START_SECONDS = 180
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Sends the bodies in a file in turn, each after its length on a line, and prints the totals as JSON.
_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  local file = io.open(args[1], "rb")
  for length in file:lines() do
    local headers = {["Content-Type"] = args[2], ["Accept"] = args[2]}
    requests[#requests + 1] = wrk.format("POST", nil, headers, file:read(tonumber(length)))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests":%d,"microseconds":%d,"failed":%d,"p50":%d,"p99":%d}',
    summary.requests, summary.duration, e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50), latency:percentile(99)))
end
"""


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    url: str
    ready_seconds: float

    def post(self, path: str, body: object, media_type: str = JSON) -> bytes:
        headers = {"Content-Type": media_type, "Accept": media_type}
        with _direct.open(urllib.request.Request(self.url + path, _encoded(body), headers)) as answer:
            return answer.read()

    def get(self, path: str) -> bytes:
        with _direct.open(self.url + path) as answer:
            return answer.read()

    def megabytes(self) -> float:
        """Resident memory."""
        return sum(process.memory_info().rss for process in self._family()) / 1e6

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family())

    def wait_until_idle(self) -> None:
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.03:
            before = now
            time.sleep(0.3)

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


def _encoded(body: object) -> bytes:
    return body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":")).encode()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(
    command: Sequence[object], port: int, ready_path: str, folder: Path, variables: Mapping[str, str]
) -> Iterator[Server]:
    """The server that `command` runs in `folder`, once it says that it is ready."""
    url, log_file, start = f"http://127.0.0.1:{port}", folder / f"{port}.log", time.perf_counter()
    with log_file.open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=log, stderr=log, env=os.environ | variables
        )
    try:
        while not _answers(url + ready_path):
            if process.poll() is not None or time.perf_counter() > start + _START_SECONDS:
                raise SystemExit(f"{command[0]} did not start:\n{log_file.read_text()[-2000:]}")
            time.sleep(0.02)
        yield Server(psutil.Process(process.pid), url, time.perf_counter() - start)
    finally:
        process.terminate()
        process.wait()


def _answers(url: str) -> bool:
    try:
        _direct.open(url, timeout=_START_SECONDS).close()
    except OSError:
        return False
    return True


def run_wrk(
    wrk: str,
    server: Server,
    path: str,
    bodies: Sequence[object],
    connections: int,
    seconds: int,
    folder: Path,
    media_type: str = JSON,
) -> dict[str, float]:
    """Requests a second; and in milliseconds, latency and the server's processor time for a request."""
    script, file = folder / "load.lua", folder / "bodies"
    script.write_text(_SCRIPT)
    file.write_bytes(b"".join(b"%d\n%b" % (len(body), body) for body in map(_encoded, bodies)))
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
    before = server.cpu_seconds()
    output = subprocess.check_output([wrk, *flags, server.url + path, "--", str(file), media_type], text=True)
    cpu, totals = server.cpu_seconds() - before, json.loads(output.splitlines()[-1])
    if totals["failed"] or not totals["requests"]:
        raise SystemExit(f"requests to {server.url}{path} failed:\n{output}")
    server.post(path, bodies[0], media_type)  # waits for what wrk left in progress
    return {
        "rate": totals["requests"] / totals["microseconds"] * 1e6,
        "p50": totals["p50"] / 1000,
        "p99": totals["p99"] / 1000,
        "cpu": 1000 * cpu / totals["requests"],
    }
