"""moto's S3 server on loopback, reached through Arrow's driver and, if it is installed, s3fs."""

import os
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import fsspec
import pytest


@dataclass
class Server:
    endpoint: str = ""
    requests: list = field(default_factory=list)
    refuses: Any = None
    _http: Any = None

    def start(self, application, port=0):
        from werkzeug.serving import WSGIRequestHandler, make_server

        class Quiet(WSGIRequestHandler):
            def log(self, *_):
                pass

        self._http = make_server("127.0.0.1", port, application, threaded=True, request_handler=Quiet)
        self.endpoint = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    @contextmanager
    def down(self):
        """Connections are refused, and what is stored outlives that."""
        self.stop()
        try:
            yield
        finally:
            self.start(self._http.app, self._http.server_port)


@pytest.fixture(scope="module")
def s3_server():
    moto = pytest.importorskip("moto.server")
    state, s3 = Server(), moto.create_backend_app("s3")

    def application(request, respond):
        state.requests.append(request)
        if state.refuses and state.refuses(request):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        return s3(request, respond)

    state.start(application)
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
    state.stop()


class Bucket:
    """Seen through boto3, which shares no code with what is tested."""

    def __init__(self, server, query):
        import boto3

        self.client = boto3.client("s3", endpoint_url=server.endpoint)
        self.name, self.query = uuid.uuid4().hex, query
        self.client.create_bucket(Bucket=self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}{self.query}"

    def put(self, key, content):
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
def bucket(request, s3_server, monkeypatch):
    server = s3_server
    server.refuses, query = None, ""
    if request.param == "arrow":
        monkeypatch.setattr("fsspec.core.url_to_fs", without_s3fs)
        query = f"?endpoint_override={server.endpoint.removeprefix('http://')}&scheme=http&region=us-east-1"
    else:
        pytest.importorskip("s3fs").S3FileSystem.clear_instance_cache()  # each module has its own port
    return Bucket(server, query)
