"""What a connection does beyond uvicorn's own. It uses uvicorn's internals, hence the upper bound."""

import asyncio
import sys
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MOST_HEAD_BYTES = 1 << 20
"""Well over one read of a socket, which can also hold the end of the request before."""


class Connection(HttpToolsProtocol):
    """Closed if headers are too long, or if no whole ones come within the keep-alive time.

    A request that offers another protocol, as Java's client offers HTTP/2, is answered as if it had not.
    """

    _deadline: asyncio.TimerHandle | None = None
    _running: RequestResponseCycle | None = None
    _head_bytes = 0
    _upgrade_end = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = self.app_state | {"transport": transport}
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        # uvicorn tells only the last of pipelined requests, and it is the first that is being worked on.
        if self._running is not None and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def data_received(self, data: bytes) -> None:
        before = self.cycle
        super().data_received(data)
        while self._upgrade_end:
            data = self._head_without_upgrade() + data[self._upgrade_end :]
            self.parser, self._upgrade_end = httptools.HttpRequestParser(self), 0
            super().data_received(data)
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            self._await_request()
        elif self._deadline is not None:
            self._stop_waiting()
        is_in_head = cycle is before and (cycle is None or cycle.scope is not self.scope)
        self._head_bytes = self._head_bytes + len(data) if is_in_head else 0
        if self._head_bytes > MOST_HEAD_BYTES:
            self.transport.close()

    def _should_upgrade(self) -> bool:
        """The parser skips the body of any such request, so uvicorn must start none, and call the next."""
        return self.parser.get_method() != b"CONNECT"

    def handle_websocket_upgrade(self) -> None:
        """Called while the parser's exception is handled, which says where the headers ended."""
        self._upgrade_end = sys.exception().args[0]  # type: ignore[union-attr]

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def _await_request(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
