"""`--cluster`, against a real scheduler and two worker processes on loopback."""

import os
import signal
import socket

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import training
from service.scoring import folder
from tests.support.models import PENGUINS_CSV, customer_dtn, customers

pytest_plugins = ["tests.support.scoring"]

distributed = pytest.importorskip("distributed")

PARTS = 8
FRAME = customers(PARTS * 50)[0].assign(id=range(PARTS * 50))


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def data(tmp_path):
    (tmp_path / "in").mkdir()
    for place in range(PARTS):
        FRAME[place * 50 : (place + 1) * 50].to_parquet(tmp_path / "in" / f"{place}.parquet")
    return tmp_path / "in"


@pytest.fixture
def score(run, churn, data, client):
    def on_cluster(*flags, model=churn):
        address = client.scheduler.address
        return run(
            "score", model, data, "--out", data.parent / "out", "--keep", "id", "--cluster", address, *flags
        )

    return on_cluster


def assert_scored(folder, frame=FRAME):
    scored = pd.read_parquet(folder)
    assert scored.id.tolist() == frame.id.tolist()
    wanted = customer_dtn().predict_proba(frame.drop(columns="id"))[:, 1]
    assert_allclose(scored.probability_true, wanted, atol=1e-5)
    assert (folder / "_SUCCESS").exists()
    assert not list(folder.rglob("*.unfinished"))


def written(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("part-*")}


def test_each_worker_loads_the_model_once(score, client, data, tmp_path):
    def count_loads():
        from service.scoring import cluster

        def counted(*arguments, load=cluster.Model, **options):
            (tmp_path / f"load-{os.getpid()}-{os.urandom(4).hex()}").touch()
            return load(*arguments, **options)

        cluster.Model = counted

    client.run(count_loads)
    assert score().status == 0
    assert_scored(data.parent / "out")
    loaders = [path.name.split("-")[1] for path in tmp_path.glob("load-*")]
    assert 1 <= len(loaders) == len(set(loaders))


def test_only_parts_of_the_same_model_options_and_input_are_skipped(score, data, tmp_path):
    out = data.parent / "out"
    score()
    first = written(out)
    (out / "part-00001.parquet").unlink()
    changed = FRAME[:-50].assign(tenure=np.where(FRAME.id[:-50] < 50, 1.0, FRAME.tenure[:-50]))
    changed[:50].to_parquet(data / "0.parquet")
    (data / f"{PARTS - 1}.parquet").unlink()
    assert "skipped 5 of 7 parts" in score().out
    assert_scored(out, changed)
    assert {name for name, when in written(out).items() if when != first[name]} == {
        "part-00000.parquet",
        "part-00001.parquet",
    }
    assert "skipped" not in score("--threshold", 0.2).out
    training.export(customer_dtn(), tmp_path / "churn", target="churn", threshold=0.9)
    assert "skipped" not in score("--threshold", 0.2, model=tmp_path / "churn").out


def test_bad_rows_are_counted_again_on_resuming(score, data):
    FRAME[:50].assign(charge="free").to_parquet(data / "3.parquet")
    for _ in range(2):
        finished = score()
        assert finished.status == 3
        assert f"50 rows with an error; the first is {data}/3.parquet, row 0" in finished.err


def test_a_bad_part_stops_the_job_without_a_mark_of_success(score, data):
    (data / "3.parquet").write_bytes(b"PAR1\0\0\0\0")
    finished = score()
    assert (finished.status, "3.parquet cannot be read" in finished.err) == (2, True)
    assert not (data.parent / "out" / "_SUCCESS").exists()


def visible(out):
    return {
        path: path.read_bytes() for path in out.rglob("*") if path.is_file() and "_pending" not in path.parts
    }


def test_a_failed_run_leaves_the_earlier_output_whole_and_the_next_goes_on(score, data):
    out = data.parent / "out"
    score()
    before, good = visible(out), (data / "7.parquet").read_bytes()
    (data / "7.parquet").write_bytes(b"PAR1\0\0\0\0")
    assert score("--threshold", 0.2).status == 2
    assert visible(out) == before
    assert_scored(out)

    (data / "7.parquet").write_bytes(good)
    assert "skipped" in score("--threshold", 0.2).out
    scored = pd.read_parquet(out)
    assert scored.prediction.tolist() == (scored.probability_true >= 0.2).tolist()
    assert sorted(path.name for path in out.glob("_*")) == ["_SUCCESS", "_receipts"]


def test_a_failure_among_the_last_renames_is_not_status_2(score, data, monkeypatch):
    def move_once(*arguments, move=folder.move):
        if (data.parent / "out" / "part-00000.parquet").exists():
            raise BrokenPipeError(32, "Broken pipe")
        move(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(folder, "move", move_once)
        finished = score()
    assert (finished.status, "incomplete until you run this again" in finished.err) == (1, True)
    assert not (data.parent / "out" / "_SUCCESS").exists()
    assert f"skipped {PARTS} of {PARTS}" in score().out
    assert_scored(data.parent / "out")


def test_a_passing_storage_error_is_retried(score, client, data, tmp_path):
    def fail_once():
        from service.scoring import folder

        def flaky(*arguments, original=folder.open_atomically):
            try:
                (tmp_path / "failed").touch(exist_ok=False)
            except FileExistsError:
                folder.open_atomically = original
                return original(*arguments)
            raise ConnectionResetError

        folder.open_atomically = flaky

    client.run(fail_once)
    assert score().status == 0
    assert (tmp_path / "failed").exists()
    assert_scored(data.parent / "out")


def test_a_change_behind_a_link_is_seen(score, data, tmp_path):
    (data / "0.parquet").rename(tmp_path / "elsewhere.parquet")
    (data / "0.parquet").symlink_to(tmp_path / "elsewhere.parquet")
    score()
    os.utime(tmp_path / "elsewhere.parquet", (1, 1))
    assert f"skipped {PARTS - 1} of" in score().out


def test_a_delta_table_is_scored_file_by_file(run, churn, client, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for rows in (FRAME[200:], FRAME[:200]):
        rows = rows.assign(half=rows.id // 100)
        deltalake.write_deltalake(tmp_path / "table", rows, mode="overwrite", partition_by="half")
    flags = ["--out", tmp_path / "out", "--keep", "id", "--cluster", client.scheduler.address]
    assert run("score", churn, tmp_path / "table", *flags).status == 0
    assert_scored(tmp_path / "out", FRAME[:200])
    assert len(written(tmp_path / "out")) == 2


def test_a_folder_of_other_files_is_left_alone(score, data):
    (data.parent / "out").mkdir()
    (data.parent / "out" / "part-00000.parquet").write_text("someone's")
    assert "not earlier scores" in score().err
    assert (data.parent / "out" / "part-00000.parquet").read_text() == "someone's"


def test_a_forest_trained_on_the_cluster_is_the_same_forest(run, client, tmp_path):
    settings = ["n_estimators=4", "depth=2", "penalty=0.1", "mode=free", "scaling=standard"]
    train = ["train", PENGUINS_CSV, "--target", "species", "--model", "bagged-tao"]
    train += [flag for setting in settings for flag in ("--set", setting)]
    assert run(*train, "--out", tmp_path / "here").status == 0
    with distributed.get_task_stream(client) as stream:
        assert run(*train, "--out", tmp_path / "there", "--cluster", client.scheduler.address).status == 0
    assert stream.data
    assert (tmp_path / "there/1/trees.json").read_bytes() == (tmp_path / "here/1/trees.json").read_bytes()


def test_a_network_cannot_be_spread(run, tmp_path):
    flags = ["--target", "species", "--model", "dtn-s", "--cluster", "local"]
    assert "dtn-s has none" in run("train", PENGUINS_CSV, "--out", tmp_path, *flags).err


def test_a_worker_killed_in_mid_part_loses_and_doubles_no_row(score, client, data, tmp_path):
    def die_once_while_writing():
        from service.scoring import writers

        def finish(writer, original=writers._ColumnarWriter.finish):
            if len(list(tmp_path.glob("out/_pending/*.json"))) >= 2:
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return original(writer)
                writer._flush()
                os.kill(os.getpid(), signal.SIGKILL)
            return original(writer)

        writers._ColumnarWriter.finish = finish

    client.run(die_once_while_writing)
    assert score().status == 0
    assert (tmp_path / "killed").exists()
    assert_scored(data.parent / "out")


def test_a_scheduler_that_is_not_there(run, churn, data, monkeypatch):
    monkeypatch.setattr("glasswood.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        finished = run("score", churn, data, "--out", data.parent / "out", "--cluster", address)
    assert (finished.status, "cannot reach a Dask scheduler" in finished.err) == (2, True)
    assert not (data.parent / "out").exists()
