"""Where `score` may write."""

import os
import threading
import zipfile
from datetime import UTC, datetime, timedelta

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFile

from glasswood.atomic import staging_name
from tests.support.models import customers

pytest_plugins = ["tests.support.scoring"]

CSV = customers()[0].to_csv(index=False).encode()


@pytest.fixture
def here(tmp_path, monkeypatch):
    for name in ("parts/1.csv", "parts/2.csv", "elsewhere/3.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(CSV)
    (tmp_path / "parts/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "alias").symlink_to("parts")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("1.csv", CSV)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    system.pipe({"/here/in/1.csv": CSV, "/here/out.csv": b"last night's"})
    yield system
    system.rm("/here", recursive=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("local://{}/parts/*.csv", "local://{}/parts/1.csv"),
        ("parts/*.csv", "local://{}/alias/../parts/1.csv"),
        ("file://{}/alias", "parts/2.csv"),
        ("file://{}/parts", "parts/new.csv"),
        ("parts", "elsewhere/3.csv"),
        ("parts", "elsewhere/new.csv"),
        ("parts/*/*.csv", "file://{}/elsewhere/3.csv"),
        ("dir://1.csv::file://{}/parts", "parts/1.csv"),
        ("parts/1.csv", "dir://1.csv::file://{}/parts"),
        ("zip://1.csv::{}/all.zip", "all.zip"),
        ("zip://1.csv::file://{}/all.zip", "zip://new.csv::{}/all.zip"),
    ],
)
def test_the_input_is_known_by_any_name(source, out, run, churn, here):
    before = contents(here)
    finished = run("score", churn, source.format(here), "--out", out.format(here), "--format", "csv")
    assert finished.status == 2
    assert "overwrite the input" in finished.err or "inside the input folder" in finished.err
    assert contents(here) == before


def test_a_remote_input_is_known_by_any_name(run, churn, memory):
    for source in ("memory://here/in/*.csv", "memory:///here/in/1.csv", "memory:///here/in"):
        assert "overwrite the input" in run("score", churn, source, "--out", "memory://here/in/1.csv").err
    assert memory.cat("/here/in/1.csv") == CSV


def test_standard_output_may_not_be_added_to_the_input(run, churn, here, monkeypatch):
    with (here / "parts/1.csv").open("a") as file, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", file)
        finished = run("score", churn, "parts", "--out", "-")
    assert "standard output would overwrite the input" in finished.err
    assert (here / "parts/1.csv").read_bytes() == CSV


def test_the_model_is_not_overwritten(run, churn, here):
    before = contents(churn)
    assert "inside the model" in run("score", churn, "parts", "--out", churn / "1/model.json").err
    assert contents(churn) == before


def test_a_broken_pipe_on_a_url_is_a_failure(run, churn, memory, monkeypatch):
    def broken(*_):
        raise BrokenPipeError(32, "Broken pipe")

    monkeypatch.setattr(MemoryFile, "write", broken, raising=False)
    finished = run("score", churn, "memory://here/in", "--out", "memory://here/out.csv")
    assert (finished.status, finished.err) == (2, "Error: cannot write memory://here/out.csv: Broken pipe\n")
    assert memory.find("/here") == ["/here/in/1.csv", "/here/out.csv"]
    assert memory.cat("/here/out.csv") == b"last night's"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_whose_reader_leaves_is_a_failure(run, churn, here):
    os.mkfifo(pipe := here / "pipe")
    threading.Thread(target=lambda: pipe.open("rb").close(), daemon=True).start()
    finished = run("score", churn, "parts", "--out", pipe, "--keep", "*")
    assert (finished.status, "Broken pipe" in finished.err) == (2, True)


def test_a_remote_name_is_not_a_pattern(run, churn, memory):
    assert run("score", churn, "memory://here/in", "--out", "memory://here/day[1]/out[2].csv").status == 0
    assert memory.find("/here/day[1]") == ["/here/day[1]/out[2].csv"]


def test_a_remote_leftover_is_cleared_after_a_day(run, churn, memory):
    old, recent = (f"/here/{staging_name('out.csv')}" for _ in range(2))
    memory.pipe({old: b"", recent: b""})
    memory.store[old].modified = datetime.now(UTC) - timedelta(hours=25)
    assert run("score", churn, "memory://here/in", "--out", "memory://here/out.csv").status == 0
    assert (memory.exists(old), memory.exists(recent)) == (False, True)
