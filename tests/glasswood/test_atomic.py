import subprocess
import sys

import pytest

from glasswood import atomic
from glasswood.store.versions import add_version, list_versions, set_current
from glasswood.tables.output import open_output

WRITER = """
import sys, pathlib
from glasswood.atomic import atomic_file, staging_folder
folder = pathlib.Path(sys.argv[1])
with atomic_file(folder / "theirs.csv") as file, staging_folder(folder) as staging:
    file.write(b"theirs")
    (staging / "kept").write_text("theirs")
    print(flush=True)
    input()
    (staging / "kept").rename(folder / "kept")
"""


def write_output(folder):
    with open_output(str(folder / "out.csv")) as file:
        file.write(b"ours")


LATER_RUNS = [
    write_output,
    lambda folder: add_version(folder, {"model.json": b"{}"}),
    lambda folder: set_current(folder, 1),
]


def unfinished(folder):
    return sorted(folder.glob(".*.unfinished"))


@pytest.fixture
def writer(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(unfinished(tmp_path)) == 2
        yield process
        process.kill()


@pytest.mark.parametrize("later_run", LATER_RUNS)
def test_a_later_run_clears_what_a_dead_writer_left(later_run, writer, tmp_path):
    writer.kill()
    writer.wait()
    (tmp_path / f".writing-{'a' * 32}").mkdir()
    (tmp_path / f".writing-{'a' * 32}" / "model.json").touch()
    (tmp_path / f".writing-{'b' * 32}").touch()
    for name in (".notes.unfinished", ".writing-tips", "novel.unfinished"):
        (tmp_path / name).touch()
    later_run(tmp_path)
    left = {path.name for path in tmp_path.iterdir()} - {"out.csv", "1", ".highest", "current"}
    assert left == {".notes.unfinished", ".writing-tips", "novel.unfinished"}


def test_a_live_writer_is_left_to_finish(writer, tmp_path):
    for later_run in LATER_RUNS:
        later_run(tmp_path)
    writer.communicate(b"\n")
    assert writer.returncode == 0
    assert (tmp_path / "theirs.csv").read_text() == (tmp_path / "kept").read_text() == "theirs"
    assert not unfinished(tmp_path)


def test_a_writer_in_the_same_process_is_live_too(tmp_path):
    with atomic.atomic_file(tmp_path / "first") as file:
        write_output(tmp_path)
        file.write(b"whole")
    assert (tmp_path / "first").read_text() == "whole"


@pytest.mark.parametrize("later_run", LATER_RUNS)
def test_being_cleared_just_before_locking_costs_nothing(later_run, tmp_path, monkeypatch):
    def cleared_first(file, *, wait, lock=atomic._lock):
        monkeypatch.undo()
        atomic.clear_leftovers(tmp_path)
        assert not unfinished(tmp_path)
        lock(file, wait=wait)

    monkeypatch.setattr(atomic, "_lock", cleared_first)
    later_run(tmp_path)
    assert list_versions(tmp_path) == [1] or [path.stat().st_size for path in tmp_path.iterdir()] in (
        [4],
        [2],
    )


def test_without_locks_writing_works_and_nothing_is_cleared(tmp_path, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(atomic, "_lock", unsupported)
    (tmp_path / atomic.staging_name("other")).touch()
    write_output(tmp_path)
    assert ((tmp_path / "out.csv").read_text(), len(unfinished(tmp_path))) == ("ours", 1)
