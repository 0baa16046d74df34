import asyncio
import json

import httpx
import pytest

from glasswood.predict.model import Model
from service.http.app import create_app
from service.logs import JsonFormatter
from service.settings import Settings
from tests.support.models import penguins
from tests.support.server import eventually, json_rows, refusal, running_server

KEY = "open sesame"
ORIGIN = "https://app.example.com"
PENGUIN = json_rows(penguins()[0])[0]


@pytest.fixture(scope="module")
def guarded(models):
    variables = {"GLASSWOOD_API_KEY": KEY, "GLASSWOOD_CORS_ORIGIN": ORIGIN}
    with running_server(models / "penguins", env=variables) as running:
        yield running


def test_every_route_needs_the_key_but_the_health_checks(guarded):
    paths = guarded.client.get("/openapi.json", headers={"x-api-key": KEY}).json()["paths"]
    routes = [(method, path) for path, own in paths.items() for method in own]
    opened = set()
    for method, path in [*routes, ("get", "/docs"), ("get", "/openapi.json"), ("get", "/absent")]:
        response = guarded.client.request(method, path.format(name="penguins", version=1))
        if response.status_code != 401:
            opened.add((path, response.status_code))
    assert opened == {(path, 200) for path in ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")}


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ({"headers": {"authorization": f"Bearer {KEY}"}}, 200),
        ({"headers": {"x-api-key": KEY}}, 200),
        ({"auth": ("anyone", KEY)}, 200),
        ({"headers": {"authorization": KEY}}, 401),
        ({"headers": {"x-api-key": KEY[:-1]}}, 401),
        ({"headers": {"x-api-key": "é".encode()}}, 401),
        ({"headers": {"authorization": "Basic !"}}, 401),
    ],
)
def test_ways_to_give_the_key(guarded, given, status):
    assert guarded.client.post("/predict", json={"rows": []}, **given).status_code == status


def test_a_browser_is_asked_for_the_key_only_at_the_docs(guarded):
    assert guarded.client.get("/docs").headers["www-authenticate"].startswith("Basic")
    assert guarded.client.get("/models").headers["www-authenticate"].startswith("Bearer")


def test_cors_is_off_until_an_origin_is_named(server, guarded):
    def allowed(running, origin):
        headers = {"origin": origin, "access-control-request-method": "POST"}
        responses = (
            running.client.options("/predict", headers=headers),
            running.client.get("/models", headers=headers),
        )
        return {response.headers.get("access-control-allow-origin") for response in responses}

    assert allowed(server, ORIGIN) == allowed(guarded, "https://other.example.com") == {None}
    assert allowed(guarded, ORIGIN) == {ORIGIN}


def test_the_log_has_the_request_s_id_and_nothing_that_it_sent(guarded):
    headers, secret = {"x-api-key": KEY}, "Confidential"
    guarded.client.post("/predict", json={"rows": [PENGUIN | {"island": secret}]}, headers=headers)
    guarded.client.post(f"/predict?class={secret}", json={"rows": []}, headers=headers)
    guarded.client.get(f"/models/{secret}", headers=headers)
    guarded.client.get(f"/{secret}", headers=headers | {"x-request-id": f'"{secret} "'})
    response = guarded.client.post(
        "/predict", json={"rows": [PENGUIN | {"year": secret}]}, headers=headers | {"x-request-id": "trace-7"}
    )
    assert response.headers["x-request-id"] == "trace-7"
    (line,) = eventually(
        lambda: [line for line in guarded.events("request") if line["request_id"] == "trace-7"]
    )
    assert line.items() >= {"status": 422, "code": "not_a_number", "model": "penguins", "rows": 1}.items()
    assert secret not in guarded.log()
    assert KEY not in guarded.log()
    ids = [line["request_id"] for line in map(json.loads, guarded.log().splitlines()) if "request_id" in line]
    assert len(set(ids)) == len(ids)


def test_unknown_routes_and_methods_get_json(server):
    assert refusal(server.client.get("/absent")) == (404, "unknown_route")
    assert refusal(server.client.get("/predict")) == (405, "wrong_method")
    assert server.client.get("/predict").headers["allow"] == "POST"


def test_a_crash_shows_no_trace_and_logs_no_cell(models, monkeypatch, caplog):
    def crash(*_):
        raise RuntimeError("cannot convert " + "Confidential".upper())

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://test/predict", json={"rows": [PENGUIN]})

    app = create_app(Settings(models / "penguins", device="cpu"), "")
    caplog.handler.setFormatter(JsonFormatter())
    with monkeypatch.context() as patch:
        patch.setattr(Model, "run", crash)
        response = asyncio.run(post())
    assert refusal(response) == (500, "internal_error")
    assert response.headers["x-request-id"] in response.json()["error"]
    assert "test_gate.py" in caplog.text
    assert "CONFIDENTIAL" not in caplog.text + response.text
    assert asyncio.run(post()).status_code == 200
