"""Models behind URLs: in fsspec's memory, and in moto's S3 server on loopback."""

import json
import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Barrier, Event, Thread

import fsspec
import numpy as np
import pytest

import glasswood
import training
from glasswood.errors import ModelError
from glasswood.store import claims
from glasswood.store.folders import model_folders
from glasswood.store.paths import StoreError, StorePath, folder_at
from glasswood.store.versions import add_version, list_versions
from tests.support.commands import run_glasswood
from tests.support.models import PENGUINS_CSV, penguin_dtn, penguins
from tests.support.server import eventually, json_rows, running_server

pytest_plugins = ["tests.support.s3"]

FILES = {"model.json": b"{}", "nodes.npz": b"nodes", "trees.json": b"trees"}


@pytest.fixture
def memory_url():
    yield f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").store.clear()


def train(url, *flags):
    ran = run_glasswood("train", PENGUINS_CSV, "--target", "species", "--model", "cart", "--out", url, *flags)
    assert ran.status == 0, ran.err
    return ran


def test_a_server_follows_a_bucket_and_outlasts_it(bucket, s3_server):
    rows, model = json_rows(penguins()[0][:2]), bucket.url("models/penguins")
    with running_server(bucket.url("models"), "--poll-seconds", 0.2) as server:

        def served():
            return server.client.post("/predict", json={"rows": rows}).json().get("version")

        assert served() is None
        train(model)
        eventually(lambda: served() == 1)
        train(model, "--no-promote", "--set", "depth=1")
        assert (server.predict(rows, version=2)["version"], served()) == (2, 1)
        assert run_glasswood("promote", model, 2).status == 0
        eventually(lambda: served() == 2)
        before = [server.predict(rows, version=version) for version in (1, 2)]

        with s3_server.down():
            eventually(lambda: server.events("folder_unreadable"))
            assert server.client.get("/v2/health/ready").status_code == 200
            for expected in before:
                found = server.predict(rows, version=expected["version"])
                assert found["predictions"] == expected["predictions"]
            assert served() == 2

        assert run_glasswood("promote", model, 1).status == 0
        eventually(lambda: served() == 1)
        assert not server.events("model_removed")
        assert "endpoint_override" not in server.log()


def test_a_store_that_hangs_holds_up_only_versions_that_are_not_loaded(bucket, s3_server):
    rows, awake = json_rows(penguins()[0][:2]), Event()
    train(bucket.url("m"))
    with running_server(bucket.url("m"), "--timeout", 2) as server, ThreadPoolExecutor(40) as pool:

        def status(version):
            return server.client.post("/predict", json={"rows": rows, "version": version}).status_code

        s3_server.refuses = lambda request: not awake.wait(60)
        try:
            assert set(pool.map(status, range(2, 42))) == {503}
            assert (status(1), server.client.get("/metrics", timeout=20).status_code) == (200, 200)
        finally:
            awake.set()


def test_a_version_shows_only_once_it_is_whole(bucket, s3_server):
    folder = folder_at(bucket.url("m"))
    s3_server.refuses = lambda request: request["PATH_INFO"].endswith("trees.json")
    with pytest.raises(StoreError, match=r"cannot write s3://\w+/m/1/trees.json"):
        add_version(folder, FILES)
    assert "m/1/nodes.npz" in bucket.contents()
    assert list_versions(folder) == []
    assert model_folders(folder_at(bucket.url(""))) == {}
    s3_server.refuses = None
    assert add_version(folder, FILES) == 2
    assert list_versions(folder) == [2]


def test_writers_never_share_a_number(bucket):
    start = Barrier(5)

    def write(writer):
        folder = folder_at(bucket.url("m"))
        start.wait()
        return add_version(folder, dict.fromkeys(FILES, b"%d" % writer))

    with ThreadPoolExecutor(5) as pool:
        numbers = list(pool.map(write, range(5)))
    stored = bucket.contents()
    assert list_versions(folder_at(bucket.url("m"))) == sorted(numbers)
    for writer, number in enumerate(numbers):
        assert {stored[f"m/{number}/{name}"] for name in FILES} == {b"%d" % writer}


def test_a_writer_gives_up_a_number_that_another_claims_at_the_same_moment(memory_url, monkeypatch):
    folder, write, rival = folder_at(memory_url), StorePath.write_bytes, []

    def overtaken(path, content):
        monkeypatch.undo()
        rival.append(claims.claim_number(folder, 1))
        write(path, content)

    monkeypatch.setattr(StorePath, "write_bytes", overtaken)
    assert (claims.claim_number(folder, 1), rival) == (2, [1])


def test_the_number_of_a_deleted_version_is_not_given_again(memory_url):
    folder = folder_at(memory_url)
    assert [add_version(folder, FILES) for _ in range(2)] == [1, 2]
    fsspec.filesystem("memory").rm(f"{memory_url}/2", recursive=True)
    assert (list_versions(folder), add_version(folder, FILES)) == ([1], 3)


def test_export_and_load_take_a_url(bucket):
    frame, url = penguins()[0], bucket.url("models/penguins/")
    version = training.export(penguin_dtn(), url)
    assert version == bucket.url("models/penguins/1")
    for model in glasswood.load(url, device="cpu"), glasswood.load(version, device="cpu"):
        assert (model.name, model.version) == ("penguins", 1)
        found = model.predict(frame).probabilities
        np.testing.assert_allclose(found, penguin_dtn().predict_proba(frame), atol=1e-5)


def test_a_version_in_a_store_has_the_files_of_one_on_a_disk(bucket, tmp_path):
    train(bucket.url("m"))
    for key, content in bucket.contents().items():
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(content)
    copied, stored = (
        run_glasswood("inspect", each, "--json").out for each in (tmp_path / "m", bucket.url("m"))
    )
    assert json.loads(copied) == json.loads(stored)


@pytest.mark.parametrize("scheme", ["memory", "file"])
def test_every_command_takes_a_url(scheme, memory_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"{memory_url}/m" if scheme == "memory" else (tmp_path / "m").as_uri()
    train(url, "--report", "first.html")
    for command in (
        ["score", url, PENGUINS_CSV, "--out", "out.csv"],
        ["evaluate", url, PENGUINS_CSV],
        ["compare", url, f"{url}/1", PENGUINS_CSV],
        ["report", url, PENGUINS_CSV, "--out", "report.html"],
        ["distill", url, PENGUINS_CSV, "--out", url, "--time-limit", 1],
        ["inspect", url],
        ["promote", url, 1],
    ):
        ran = run_glasswood(*command)
        assert ran.status == 0, (command[0], ran.err)
    assert list_versions(folder_at(url)) == [1, 2]
    assert {path.name for path in tmp_path.iterdir()} - {"m"} == {"first.html", "out.csv", "report.html"}


def test_a_store_that_refuses_is_found_before_training(bucket, s3_server):
    s3_server.refuses = lambda request: request["REQUEST_METHOD"] in ("PUT", "POST")
    ran = run_glasswood("train", PENGUINS_CSV, "--target", "species", "--out", bucket.url("m"))
    assert (ran.status, ran.out) == (2, "")
    assert f"cannot write a model to s3://{bucket.name}/m:" in ran.err


def test_a_store_that_refuses_is_not_taken_for_an_empty_one(bucket, s3_server):
    s3_server.refuses = lambda request: True
    with pytest.raises(StoreError, match=f"cannot read s3://{bucket.name}"):
        model_folders(folder_at(bucket.url("models")))


def test_what_is_absent_is_named(bucket):
    ran = run_glasswood("inspect", bucket.url("m"))
    assert (ran.status, ran.err) == (2, f"Error: there is no model folder at s3://{bucket.name}/m\n")
    with pytest.raises(ModelError, match=r"no bucket for s3://absent/models$|bucket does not exist"):
        model_folders(folder_at(f"s3://absent/models{bucket.query}"))


def test_a_password_is_never_shown_and_reaches_a_worker(bucket):
    if not bucket.query:
        pytest.skip("only Arrow's driver takes keys from the URL")
    folder = folder_at(bucket.url("m").replace("s3://", "s3://testing:hunter2@"))
    add_version(folder, FILES)
    assert "hunter2" not in f"{folder} {folder / '1'!r}"
    assert list_versions(pickle.loads(pickle.dumps(folder))) == [1]


def test_a_web_address_is_refused_as_a_folder_and_no_error_repeats_its_secrets(tmp_path, monkeypatch):
    pytest.importorskip("aiohttp")
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/absent?signature=hunter2"
        try:
            written = run_glasswood("train", PENGUINS_CSV, "--target", "species", "--out", url)
            read = run_glasswood("import", url, "--data", PENGUINS_CSV, "--out", tmp_path / "m")
        finally:
            server.shutdown()
    assert (written.status, read.status) == (2, 2)
    assert "read-only" in written.err and "it is not there" in read.err
    assert "hunter2" not in written.err + read.err


def test_a_url_that_went_through_path_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="memory://m is a URL"):
        training.export(penguin_dtn(), Path("memory://m"))
    assert not list(tmp_path.iterdir())
