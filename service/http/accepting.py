"""An event loop that takes new connections promptly however busy it is."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvloop

_CATCH_UP_SECONDS = 0.005


class EventLoop(uvloop.Loop):
    """libuv accepts one connection in each turn of the loop, and under load a turn takes tens of ms.

    So a moment after it accepts one, this accepts all that still wait. An idle loop leaves none by then,
    and idle workers go on sharing a burst of connections between them.
    """

    async def create_server(  # type: ignore[override]
        self, make_protocol: Callable[[], asyncio.Protocol], *, sock: socket.socket, backlog: int, **more: Any
    ) -> asyncio.AbstractServer:
        opening: set[asyncio.Task[None]] = set()
        is_due = False

        async def adopt(connection: socket.socket) -> None:
            with suppress(OSError):  # the caller has already left
                await self.connect_accepted_socket(make_protocol, connection)

        def catch_up() -> None:
            nonlocal is_due
            is_due = False
            with suppress(OSError):  # none waits, no file is free, or the server has closed
                for _ in range(backlog):
                    opening.add(task := self.create_task(adopt(sock.accept()[0])))
                    task.add_done_callback(opening.discard)

        def on_accept() -> asyncio.Protocol:
            nonlocal is_due
            if not is_due:
                is_due = True
                self.call_later(_CATCH_UP_SECONDS, catch_up)
            return make_protocol()

        return await super().create_server(on_accept, sock=sock, backlog=backlog, **more)
