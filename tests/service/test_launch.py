import asyncio
import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import fields
from itertools import filterfalse

import psutil
import pytest

import glasswood
from glasswood.backends.onnx.nvidia import why_no_gpu
from glasswood.errors import ModelError
from service.cli.serve import serve
from service.http.app import create_app
from service.settings import Settings
from tests.support.server import clean_environment, eventually, running_server, serve_command
from tests.support.traffic import Link, distinct_rows, http_request

pytest_plugins = ["tests.support.scoring"]


def refused(models, *flags):
    """The one sentence with which the command stops."""
    ended = subprocess.run(
        serve_command(models, *flags), env=clean_environment(), capture_output=True, text=True
    )
    assert ended.returncode == 2, ended.stderr
    (sentence,) = (line for line in ended.stderr.splitlines() if not line.startswith("{"))
    return sentence


def test_a_port_in_use_is_named(models):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} on 127.0.0.1 is in use" in refused(models, "--port", port)


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(ModelError, match="there is no folder"):
        create_app(Settings(tmp_path / "nowhere"), "")


def test_a_misspelt_default_gets_the_nearest_name(models):
    with pytest.raises(ModelError, match="did you mean 'penguins'"):
        create_app(Settings(models, default_model="pengins"), "")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_folder_with_only_a_damaged_model_is_refused(models, tmp_path, workers):
    shutil.copytree(models / "penguins", tmp_path / "penguins")
    (tmp_path / "penguins/1/network.npz").write_bytes(b"half")
    assert "network.npz: it does not match its checksum" in refused(tmp_path, "--workers", workers)


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_cuda_is_never_quietly_the_cpu(models):
    assert "cannot run on CUDA" in refused(models, "--device", "cuda")


def test_an_empty_key_is_never_taken_for_none(monkeypatch, run):
    assert "the API key is empty" in run("serve", "nowhere", "--api-key", " ").err
    monkeypatch.setenv("GLASSWOOD_API_KEY", "")
    assert "the API key is empty" in run("serve", "nowhere").err


def test_every_setting_is_an_option_and_a_variable():
    variables = {parameter.name: parameter.envvar for parameter in serve.params}
    assert variables == {field.name: f"GLASSWOOD_{field.name.upper()}" for field in fields(Settings)}


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_was_accepted(models, workers):
    rows = distinct_rows(glasswood.load(models / "penguins"), 600)
    request = http_request({"rows": rows, "explain": ["contributions"]})

    async def stop_in_the_middle(server):
        async with Link(server.port) as link:
            await link.send(request[:-10].replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1))
            assert await link.head() == b"HTTP/1.1 100 Continue\r\n\r\n"
            server.process.terminate()
            await asyncio.sleep(1)
            return await link.ask(request[-10:])

    with running_server(models / "penguins/1", "--workers", workers) as server:
        status, _, body = asyncio.run(stop_in_the_middle(server))
        assert (status, len(json.loads(body)["predictions"])) == (200, 600)
        assert server.process.wait(60) == 0
        assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}


def test_a_dead_worker_is_replaced_and_a_dead_parent_s_workers_free_the_port(models, tmp_path):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    shutil.copytree(models / "penguins", tmp_path / "penguins")
    with running_server(tmp_path, "--workers", 2) as server:
        eventually(lambda: server.metric("workers") == 2)
        (tmp_path / "penguins/current").write_text("9")  # so the new worker can load nothing
        parent = psutil.Process(server.process.pid)
        worker = next(child for child in parent.children() if "spawn_main" in " ".join(child.cmdline()))
        worker.suspend()
        time.sleep(1)  # so that it dies with a health check unanswered, which may take a minute
        worker.kill()
        eventually(lambda: worker not in parent.children(), 30)
        eventually(lambda: len(server.events("ready")) == 3, 120)
        assert server.process.poll() is None

        children = parent.children()
        server.process.kill()
        try:
            eventually(lambda: all(map(is_gone, children)), 30)
        finally:
            for child in filterfalse(is_gone, children):
                child.kill()
        socket.create_server(("127.0.0.1", server.port)).close()
        assert len(server.events("parent_gone")) == 2


def test_serving_loads_no_training_library(server):
    server.predict([])
    mapped = " ".join(region.path for region in psutil.Process(server.process.pid).memory_maps())
    assert "onnxruntime" in mapped
    assert not [name for name in ("torch", "sklearn", "numba", "scipy") if f"/{name}/" in mapped]
