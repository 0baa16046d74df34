"""`score` against moto's S3 server on loopback, through Arrow's driver and, if it is installed, s3fs."""

import io
import os
import threading
import uuid
from dataclasses import dataclass, field
from typing import Any

import fsspec
import pandas as pd
import pytest

from glasswood.errors import InputError
from glasswood.tables import output
from glasswood.tables.output import open_output
from tests.support.models import customers

pytest_plugins = ["tests.support.scoring"]

ROWS = customers()[0][:4].assign(id=range(4))
CSV = ROWS.to_csv(index=False).encode()


@dataclass
class Server:
    endpoint: str = ""
    requests: list = field(default_factory=list)
    refuses: Any = None


@pytest.fixture(scope="module")
def server():
    moto = pytest.importorskip("moto.server")
    from werkzeug.serving import WSGIRequestHandler, make_server

    state, s3 = Server(), moto.create_backend_app("s3")

    class Quiet(WSGIRequestHandler):
        def log(self, *_):
            pass

    def application(request, respond):
        state.requests.append(request)
        if state.refuses and state.refuses(request):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        return s3(request, respond)

    http = make_server("127.0.0.1", 0, application, threaded=True, request_handler=Quiet)
    state.endpoint = f"http://127.0.0.1:{http.server_port}"
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        # No real credentials, metadata service, proxy or other endpoint is ever tried.
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ENDPOINT_URL": state.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        yield state
    http.shutdown()


class Bucket:
    """Seen through boto3, which shares no code with what is tested."""

    def __init__(self, server, query):
        import boto3

        self.client = boto3.client("s3", endpoint_url=server.endpoint)
        self.name, self.query = uuid.uuid4().hex, query
        self.client.create_bucket(Bucket=self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}{self.query}"

    def put(self, key, content=CSV):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def contents(self):
        listed = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        keys = [one["Key"] for one in listed if not one["Key"].endswith("/")]
        return {key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}


def without_s3fs(url, original=fsspec.core.url_to_fs):
    if url.startswith("s3:"):
        raise ImportError("Install s3fs to access S3")
    return original(url)


@pytest.fixture(params=["arrow", "s3fs"])
def bucket(request, server, monkeypatch):
    server.refuses, query = None, ""
    if request.param == "arrow":
        monkeypatch.setattr("fsspec.core.url_to_fs", without_s3fs)
        query = f"?endpoint_override={server.endpoint.removeprefix('http://')}&scheme=http&region=us-east-1"
    else:
        pytest.importorskip("s3fs")
    return Bucket(server, query)


def ids(content):
    return pd.read_csv(io.BytesIO(content)).id.tolist()


def test_folder_markers_are_not_files(run, churn, bucket):
    for marker in ("in", "in/", "in/year=2025/", "in/year=2025", "in/year=2025_$folder$"):
        bucket.put(marker, b"")
    bucket.put("in/year=2025/0.csv")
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
        bucket.put(key)
    before = bucket.contents()
    finished = run("score", churn, bucket.url(source), "--out", bucket.url(out))
    assert (finished.status, complaint in finished.err) == (2, True), finished.err
    assert bucket.contents() == before


def test_a_presigned_url_is_sent_as_it_was_signed(run, churn, bucket, server):
    bucket.put("in/a b.csv")
    signed = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "in/a b.csv"})
    signed += "&note=a%2Fb%3Ac*[1]"
    server.requests.clear()
    assert len(run("score", churn, signed, "--out", "-").rows) == 4
    assert {request["QUERY_STRING"] for request in server.requests} == {signed.partition("?")[2]}
    assert "read-only" in run("score", churn, signed, "--out", signed.replace("/in/", "/out/")).err

    bucket.put("in.csv")
    signed = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "in.csv"})
    assert "overwrite the input" in run("score", churn, signed, "--out", bucket.url("in.csv")).err


def test_the_output_is_uploaded_and_never_copied(run, churn, bucket, server):
    bucket.put("in.csv")
    server.refuses = lambda request: "HTTP_X_AMZ_COPY_SOURCE" in request  # as S3 does past 5 GB
    assert (
        run("score", churn, bucket.url("in.csv"), "--out", bucket.url("out.csv"), "--keep", "id").status == 0
    )
    contents = bucket.contents()
    assert (sorted(contents), ids(contents["out.csv"])) == (["in.csv", "out.csv"], [0, 1, 2, 3])


def test_a_failure_leaves_the_earlier_object(run, churn, bucket, server):
    bucket.put("in.csv")
    bucket.put("out.csv", b"last night's")
    before = bucket.contents()
    with pytest.raises(KeyboardInterrupt), open_output(bucket.url("out.csv")) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    server.refuses = lambda request: request["REQUEST_METHOD"] == "PUT"
    finished = run("score", churn, bucket.url("in.csv"), "--out", bucket.url("out.csv"))
    assert (finished.status, f"cannot write s3://{bucket.name}/out.csv" in finished.err) == (2, True)
    assert bucket.contents() == before


def test_a_large_upload_is_whole_or_absent(bucket, server, monkeypatch):
    monkeypatch.setattr(output, "_UPLOAD_BYTES", 3 << 20)
    content = os.urandom(1 << 20) * 21
    with open_output(bucket.url("out.bin")) as file:
        file.write(content)
    if bucket.query:  # s3fs sends this much as one piece
        server.refuses = lambda request: "partNumber=1" in request["QUERY_STRING"]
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


def test_a_folder_of_parts(run, churn, bucket, server, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(output, "_LARGEST_COPY", 10)
    if bucket.query:  # s3fs copies a large object in pieces by itself
        server.refuses = lambda request: "HTTP_X_AMZ_COPY_SOURCE" in request
    settings = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        protocol="tcp", scheduler_kwargs={"dashboard": False}, **settings
    ) as cluster:
        command = ["score", churn, bucket.url("in"), "--out", bucket.url("out"), "--format", "csv"]
        command += ["--keep", "id", "--cluster", cluster.scheduler_address]
        bucket.put("in/1.csv")
        finished = run(*command)
        assert finished.status == 0, finished.err
        bucket.put("in/2.csv")
        assert "skipped 1 of 2" in run(*command).out
        before = {key: content for key, content in bucket.contents().items() if key.startswith("out/")}
        assert ids(before["out/part-00001.csv"]) == [0, 1, 2, 3]
        assert "out/_SUCCESS" in before and not any("_pending" in key for key in before)
        bucket.put("in/1.csv", CSV + b'"x')
        assert run(*command).status == 2
    assert {key: content for key, content in bucket.contents().items() if key.startswith("out/")} == before
