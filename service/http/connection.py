"""Bounds what a connection may do between requests, which uvicorn does only while it is silent."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEAD_BYTES = 1 << 20
"""Well over one read of a socket, which can also hold the end of the request before."""


class Connection(HttpToolsProtocol):
    """Closed if headers are too long, or if no whole ones come within the keep-alive time."""

    _deadline: asyncio.TimerHandle | None = None
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        before = self.cycle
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

    def _await_request(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
