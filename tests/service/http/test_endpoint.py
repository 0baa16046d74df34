"""The limits on a request."""

import asyncio
import gzip
import json
import socket
from contextlib import AsyncExitStack

import pytest

from service.predict.admission import STALLED_SECONDS
from tests.support.models import penguins
from tests.support.server import eventually, json_rows, refusal, running_server
from tests.support.traffic import Link, http_request

PENGUIN = json_rows(penguins()[0])[0]
LIMITS = {"max-body-mb": 0.5, "max-rows": 2000, "max-work": 100_000, "max-response-mb": 0.5, "max-queue": 4}


@pytest.fixture(scope="module")
def strict(models):
    with running_server(
        models / "penguins", *(f"--{name}={value}" for name, value in LIMITS.items())
    ) as running:
        yield running
        assert not running.events("crash")


def post(server, count, **fields):
    return server.client.post("/predict", json={"rows": [PENGUIN] * count, **fields})


def test_a_declared_size_is_refused_before_the_body_comes(strict):
    async def declare():
        async with Link(strict.port) as link:
            return await link.ask(http_request(b"", length=10**12))

    assert asyncio.run(declare())[0] == 413


@pytest.mark.parametrize("path", ["/predict", "/v2/models/penguins/infer"])
def test_size_is_bounded_in_chunks_and_after_inflating(strict, path):
    assert refusal(strict.client.post(path, content=iter([b" " * 100_000] * 6))) == (413, "too_large")
    packed = gzip.compress(b" " * 5_000_000)
    assert refusal(strict.client.post(path, content=packed, headers={"content-encoding": "gzip"})) == (
        413,
        "too_large",
    )


def test_a_table_that_inflates_by_itself_is_bounded_too(strict):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 1_000_000)
    assert (
        refusal(strict.client.post("/predict", content=packed, headers={"content-type": "text/csv"}))[0]
        == 413
    )


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({"content-encoding": "gzip"}, b"{}", (400, "bad_encoding")),
        ({"content-encoding": "gzip"}, gzip.compress(b'{"rows": []}', mtime=0)[:-4], (400, "bad_encoding")),
        ({"content-encoding": "br"}, b"{}", (415, "unsupported_encoding")),
        ({"content-type": "application/xml"}, b"<rows/>", (415, "unsupported_type")),
    ],
)
def test_a_body_that_cannot_be_opened_is_refused(strict, headers, body, expected):
    assert refusal(strict.client.post("/predict", content=body, headers=headers)) == expected


def test_rows_are_bounded_in_every_format(strict):
    assert post(strict, 2000, explain=[]).status_code == 200
    assert refusal(post(strict, 2001, explain=[])) == (413, "too_many_rows")
    table = "year,island\n" + "2008,Dream\n" * 2001
    response = strict.client.post(
        "/predict?allow_absent=true", content=table, headers={"content-type": "text/csv"}
    )
    assert refusal(response) == (413, "too_many_rows")


def test_work_is_bounded_and_the_error_says_what_fits(strict):
    response = post(strict, 500, explain=["contributions"])
    assert refusal(response) == (422, "too_much_work")
    fitting = int(response.json()["error"].partition("at most ")[2].split()[0])
    assert post(strict, fitting, explain=["contributions"]).status_code == 200
    assert post(strict, fitting + 1, explain=["contributions"]).status_code == 422


def test_the_answer_s_size_is_bounded(strict):
    assert refusal(post(strict, 2000, top_nodes=0)) == (422, "response_too_large")


def test_a_full_queue_sheds_large_requests_first_and_never_health_checks(models):
    heavy = http_request(
        {"rows": [list(PENGUIN.values())] * 500, "explain": ["contributions"], "effort": 4096}
    )

    async def fill(server):
        async with Link(server.port) as link:
            await link.send(heavy * 2)  # the first must hear of the hang-up too
            eventually(lambda: server.metric("requests_in_progress", size="large") == 1)
            assert refusal(response := post(server, 500)) == (503, "overloaded")
            assert response.headers["retry-after"] == "1"
            assert post(server, 1).status_code == 200
            assert server.client.get("/readyz").status_code == 200

    with running_server(models / "penguins", "--max-queue", 4, "--max-work", 10**9) as server:
        asyncio.run(fill(server))
        eventually(lambda: server.metric("requests_total", status="499") == 1, 20)
        assert post(server, 500).status_code == 200


def test_unfinished_bodies_take_no_place_in_the_queue(strict):
    small, large = http_request({"rows": [PENGUIN]}), http_request({"rows": [PENGUIN] * 500})

    async def hold():
        async with AsyncExitStack() as stack:
            links = [await stack.enter_async_context(Link(strict.port)) for _ in range(16)]
            for link, request in zip(links, [small, large] * 8, strict=True):
                await link.send(request[:-1])
            assert [post(strict, count).status_code for count in (1, 500, 1)] == [200] * 3
            return [(await link.ask(b"}"))[0] for link in links]

    assert asyncio.run(hold()) == [200] * 16


def test_stalled_bodies_give_up_their_memory_to_one_that_comes(strict):
    async def hold():
        async with AsyncExitStack() as stack:
            links = [await stack.enter_async_context(Link(strict.port)) for _ in range(9)]
            for link in links:  # together, more than the worker may hold
                await link.send(http_request(b" " * 520_000, length=520_001))
            await asyncio.sleep(STALLED_SECONDS + 0.2)
            padded = json.dumps({"rows": [PENGUIN]}) + " " * 520_000
            eventually(lambda: strict.client.post("/predict", content=padded).status_code == 200, 10)
            eventually(lambda: strict.metric("requests_total", status="408") >= 1, 10)

    asyncio.run(hold())


def test_an_answer_that_is_read_too_slowly_is_one_line_in_the_log(models):
    request = http_request({"rows": [list(PENGUIN.values())] * 20_000, "top_nodes": 0})
    with running_server(models / "penguins", "--timeout", 3) as server, socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", server.port))
        reader.sendall(request)
        assert reader.recv(12) == b"HTTP/1.1 200"
        (line,) = eventually(lambda: server.events("request"))
        assert (line["status"], line["code"]) == (408, "reader_too_slow")
        assert "did not read the whole answer within 3 s" in line["message"]
        assert post(server, 1).status_code == 200
        assert not server.events("uvicorn.error") and not server.events("crash")


def test_the_deadline_ends_slow_work_and_slow_bodies(models):
    async def trickle(server):
        async with Link(server.port) as link:
            status, _, body = await link.ask(http_request(b'{"rows"', length=100))
        return status, json.loads(body)["details"][0]["code"]

    with running_server(models / "penguins", "--timeout", 0.5, "--max-work", 10**9) as server:
        response = post(server, 1000, explain=["contributions"], effort=1000)
        assert refusal(response) == (503, "deadline_exceeded")
        assert "retry-after" in response.headers
        assert asyncio.run(trickle(server)) == (408, "body_too_slow")
        assert eventually(lambda: post(server, 1).status_code == 200)
