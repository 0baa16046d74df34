import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import pytest
import uvicorn
from starlette.responses import Response

from service.http.connection import MOST_HEAD_BYTES, Connection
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
