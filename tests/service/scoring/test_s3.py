"""`score` against moto's S3 server on loopback, through Arrow's driver and, if it is installed, s3fs."""

import io
import os

import pandas as pd
import pytest

from glasswood.errors import InputError
from glasswood.tables import output
from glasswood.tables.output import open_output
from tests.support.models import customers

pytest_plugins = ["tests.support.scoring", "tests.support.s3"]

ROWS = customers()[0][:4].assign(id=range(4))
CSV = ROWS.to_csv(index=False).encode()


def ids(content):
    return pd.read_csv(io.BytesIO(content)).id.tolist()


def test_folder_markers_are_not_files(run, churn, bucket):
    for marker in ("in", "in/", "in/year=2025/", "in/year=2025", "in/year=2025_$folder$"):
        bucket.put(marker, b"")
    bucket.put("in/year=2025/0.csv", CSV)
    for source in ("in", "in/", "in/*/*"):
        finished = run("score", churn, bucket.url(source), "--out", "-", "--keep", "year")
        assert [row["year"] for row in finished.rows] == ["2025"] * 4, finished.err


@pytest.mark.parametrize(
    ("source", "out", "complaint"),
    [
        ("in/*.csv", "in/1.csv", "overwrite the input"),
        ("in/1.csv", "in/1.csv", "overwrite the input"),
        ("in", "in/new.csv", "inside the input folder"),
        ("in/1.csv", "old.csv", "is a folder"),
        ("in/1.csv", "new.csv/", "is a folder"),
    ],
)
def test_a_bad_output_is_refused(source, out, complaint, run, churn, bucket):
    for key in ("in/1.csv", "in/2.csv", "old.csv/part-0.csv"):
        bucket.put(key, CSV)
    before = bucket.contents()
    finished = run("score", churn, bucket.url(source), "--out", bucket.url(out))
    assert (finished.status, complaint in finished.err) == (2, True), finished.err
    assert bucket.contents() == before


def test_the_model_may_be_in_the_bucket(run, churn, bucket):
    for path in churn.rglob("*"):
        if path.is_file():
            bucket.put(f"models/churn/{path.relative_to(churn).as_posix()}", path.read_bytes())
    bucket.put("in.csv", CSV)
    model, data = bucket.url("models/churn"), bucket.url("in.csv")
    finished = run("score", model, data, "--out", "-")
    assert len(finished.rows) == 4 and finished.out == run("score", churn, data, "--out", "-").out
    assert "with churn, version 1" in finished.err
    assert (
        "inside the model's version"
        in run("score", model, data, "--out", bucket.url("models/churn/1/a.csv")).err
    )


def test_a_presigned_url_is_sent_as_it_was_signed(run, churn, bucket, s3_server):
    bucket.put("in/a b.csv", CSV)
    signed = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "in/a b.csv"})
    signed += "&note=a%2Fb%3Ac*[1]"
    s3_server.requests.clear()
    assert len(run("score", churn, signed, "--out", "-").rows) == 4
    assert {request["QUERY_STRING"] for request in s3_server.requests} == {signed.partition("?")[2]}
    assert "read-only" in run("score", churn, signed, "--out", signed.replace("/in/", "/out/")).err

    bucket.put("in.csv", CSV)
    signed = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "in.csv"})
    assert "overwrite the input" in run("score", churn, signed, "--out", bucket.url("in.csv")).err


def test_the_output_is_uploaded_and_never_copied(run, churn, bucket, s3_server):
    bucket.put("in.csv", CSV)
    s3_server.refuses = lambda request: "HTTP_X_AMZ_COPY_SOURCE" in request  # as S3 does past 5 GB
    assert (
        run("score", churn, bucket.url("in.csv"), "--out", bucket.url("out.csv"), "--keep", "id").status == 0
    )
    contents = bucket.contents()
    assert (sorted(contents), ids(contents["out.csv"])) == (["in.csv", "out.csv"], [0, 1, 2, 3])


def test_a_failure_leaves_the_earlier_object(run, churn, bucket, s3_server):
    bucket.put("in.csv", CSV)
    bucket.put("out.csv", b"last night's")
    before = bucket.contents()
    with pytest.raises(KeyboardInterrupt), open_output(bucket.url("out.csv")) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    s3_server.refuses = lambda request: request["REQUEST_METHOD"] == "PUT"
    finished = run("score", churn, bucket.url("in.csv"), "--out", bucket.url("out.csv"))
    assert (finished.status, f"cannot write s3://{bucket.name}/out.csv" in finished.err) == (2, True)
    assert bucket.contents() == before


def test_a_large_upload_is_whole_or_absent(bucket, s3_server, monkeypatch):
    monkeypatch.setattr(output, "_UPLOAD_BYTES", 3 << 20)
    content = os.urandom(1 << 20) * 21
    with open_output(bucket.url("out.bin")) as file:
        file.write(content)
    if bucket.query:  # s3fs sends this much as one piece
        s3_server.refuses = lambda request: "partNumber=1" in request["QUERY_STRING"]
        with pytest.raises(InputError, match="cannot write"), open_output(bucket.url("out.bin")) as file:
            file.write(content[::-1])
    assert bucket.contents() == {"out.bin": content}


def test_a_delta_table(run, churn, bucket, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for rows in (ROWS[:3], ROWS[3:]):
        deltalake.write_deltalake(tmp_path, rows, mode="overwrite")
    for path in tmp_path.rglob("*.*"):
        bucket.put(f"table/{path.relative_to(tmp_path).as_posix()}", path.read_bytes())
    finished = run("score", churn, f"s3://{bucket.name}/table", "--out", "-", "--keep", "id")
    assert [row["id"] for row in finished.rows] == ["3"], finished.err
    if bucket.query:
        assert "not in the URL" in run("score", churn, bucket.url("table"), "--out", "-").err


def test_a_folder_of_parts(run, churn, bucket, s3_server, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(output, "_LARGEST_COPY", 10)
    if bucket.query:  # s3fs copies a large object in pieces by itself
        s3_server.refuses = lambda request: "HTTP_X_AMZ_COPY_SOURCE" in request
    settings = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        protocol="tcp", scheduler_kwargs={"dashboard": False}, **settings
    ) as cluster:
        command = ["score", churn, bucket.url("in"), "--out", bucket.url("out"), "--format", "csv"]
        command += ["--keep", "id", "--cluster", cluster.scheduler_address]
        bucket.put("in/1.csv", CSV)
        finished = run(*command)
        assert finished.status == 0, finished.err
        bucket.put("in/2.csv", CSV)
        assert "skipped 1 of 2" in run(*command).out
        before = {key: content for key, content in bucket.contents().items() if key.startswith("out/")}
        assert ids(before["out/part-00001.csv"]) == [0, 1, 2, 3]
        assert "out/_SUCCESS" in before and not any("_pending" in key for key in before)
        bucket.put("in/1.csv", CSV + b'"x')
        assert run(*command).status == 2
    assert {key: content for key, content in bucket.contents().items() if key.startswith("out/")} == before
