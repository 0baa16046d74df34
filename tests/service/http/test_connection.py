import asyncio
import re
import socket
from contextlib import asynccontextmanager, suppress

import pytest
import uvicorn
from starlette.responses import Response

from service.http.connection import MOST_HEAD_BYTES, Connection
from tests.support.models import penguins
from tests.support.server import json_rows
from tests.support.traffic import Link, http_request

IDLE_SECONDS = 0.5


async def slow_app(scope, receive, send):
    await asyncio.sleep(2 * IDLE_SECONDS * (scope["path"] == "/slow"))
    await Response()(scope, receive, send)


@asynccontextmanager
async def linked(idle_seconds=IDLE_SECONDS):
    config = uvicorn.Config(
        slow_app, http=Connection, lifespan="off", ws="none", log_config=None, timeout_keep_alive=idle_seconds
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, serving = listener.getsockname()[1], asyncio.create_task(server.serve([listener]))
        try:
            async with asyncio.timeout(20), Link(port) as link:
                yield link
        finally:
            server.should_exit = True
            await serving


async def assert_closed_while_sent(link, opening, repeated):
    async def trickle():
        with suppress(OSError):
            await link.send(opening)
            while repeated:
                await asyncio.sleep(0.02)
                await link.send(repeated)

    sending = asyncio.create_task(trickle())
    with pytest.raises((asyncio.IncompleteReadError, OSError)):
        await link.answer()
    await sending


@pytest.mark.parametrize(
    ("earlier", "opening", "repeated"),
    [(0, b"", b""), (1, b"GET / HTTP/1.1\r\nX: ", b"y"), (1, b"", b"\r\n")],
)
def test_a_connection_that_never_completes_its_headers_is_closed(earlier, opening, repeated):
    async def dawdle():
        async with linked() as link:
            for _ in range(earlier):
                await link.ask(http_request(b""))
            await assert_closed_while_sent(link, opening, repeated)

    asyncio.run(dawdle())


def test_endless_headers_are_cut_off():
    async def flood():
        async with linked(idle_seconds=600) as link:
            await assert_closed_while_sent(link, b"GET / HTTP/1.1\r\nX: ", b"y" * (MOST_HEAD_BYTES // 4))

    asyncio.run(flood())


def test_long_bodies_and_slow_answers_are_left_alone():
    async def ask():
        async with linked() as link:
            requests = http_request(b"", "/slow"), http_request(bytes(3 * MOST_HEAD_BYTES)), http_request(b"")
            return [(await link.ask(request))[0] for request in requests]

    assert asyncio.run(ask()) == [200] * 3


@pytest.mark.parametrize("step", [1, 100, 10**6])
@pytest.mark.parametrize("offer", ["Upgrade: h2c\r\nHTTP2-Settings: AAMAAABk", "Upgrade: websocket"])
def test_an_offer_of_another_protocol_is_passed_over(server, offer, step):
    plain = http_request({"rows": json_rows(penguins()[0][:1])}, "/predict?explain=")
    head, body = plain.split(b"\r\n\r\n")
    head += b"\r\nConnection: Upgrade, HTTP2-Settings\r\n" + offer.encode()
    in_chunks = re.sub(rb"Content-Length: \d+", b"Transfer-Encoding: chunked", head)
    requests = b"%b\r\n\r\n%b%b\r\n\r\n%x\r\n%b\r\n0\r\n\r\n%b" % (
        head,
        body,
        in_chunks,
        len(body),
        body,
        plain,
    )

    async def ask():
        async with asyncio.timeout(20), Link(server.port) as link:
            for start in range(0, len(requests), step):
                await link.send(requests[start : start + step])
            return [await link.answer() for _ in range(3)]

    statuses, _, bodies = zip(*asyncio.run(ask()), strict=True)
    assert statuses == (200,) * 3 and len(set(bodies)) == 1
    assert "pgrade" not in server.log()


def test_a_length_may_have_any_number_of_leading_zeros(server):
    plain = http_request({"rows": json_rows(penguins()[0][:1])})

    async def ask():
        async with asyncio.timeout(20), Link(server.port) as link:
            return await link.ask(plain.replace(b"Content-Length: ", b"Content-Length: " + b"0" * 5000))

    assert asyncio.run(ask())[0] == 200
