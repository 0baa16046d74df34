"""A real `glasswood serve` process on a free loopback port."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]


def eventually(check, seconds=60):
    """The first truthy result of `check`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return found


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path
    url: str = ""
    client: httpx.Client = None
    """With the server's URL as its base. It sends no API key."""

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def log(self):
        return self.log_file.read_text("utf-8")

    def events(self, event):
        """The log's lines about this event, parsed."""
        found = []
        for line in self.log().splitlines():
            with suppress(ValueError):
                found.append(json.loads(line))
        return [line for line in found if line["event"] == event]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.client.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"glasswood_{name}" and labels.items() <= sample.labels.items()
        )

    def predict(self, rows, **fields):
        """The answer to a request that must succeed."""
        response = self.client.post("/predict", json={"rows": rows, **fields})
        assert response.status_code == 200, response.text
        return response.json()


def json_rows(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def refusal(response):
    """The status and the code of an error, which must have the one shape that errors have."""
    assert response.headers["content-type"] == "application/json"
    body = response.json()
    assert set(body) == {"error", "details"}, body
    assert "Traceback" not in body["error"]
    return response.status_code, body["details"][0]["code"]


def serve_command(models, *flags):
    return [sys.executable, "-m", "glasswood", "serve", str(models), "--port", "0", *map(str, flags)]


def clean_environment(**variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("GLASSWOOD_")}
    return own | {"GLASSWOOD_DEVICE": "cpu"} | variables


@contextmanager
def running_server(models, *flags, env=None):
    """Serves the folder `models` with these flags and variables, on the CPU unless they say otherwise."""
    flags = list(map(str, flags))
    workers = int(flags[flags.index("--workers") + 1]) if "--workers" in flags else 1
    with tempfile.TemporaryDirectory() as folder, (log_file := Path(folder, "log")).open("ab") as log:
        environment = clean_environment(**env or {})
        process = subprocess.Popen(
            serve_command(models, *flags), stdout=log, stderr=log, env=environment, cwd=ROOT
        )
        server = Server(process, log_file)
        try:
            eventually(lambda: process.poll() is not None or len(server.events("ready")) >= workers, 240)
            assert process.poll() is None, f"the server did not start:\n{server.log()}"
            server.url = server.events("ready")[0]["url"]
            with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as server.client:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(90)
            finally:
                process.kill()
