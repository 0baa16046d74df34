"""Sends an answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from starlette.types import Send

Headers = Sequence[tuple[bytes, bytes]]

JSON: Headers = ((b"content-type", b"application/json"),)
SENT_AT_ONCE = 1 << 20


class Reply(NamedTuple):
    body: list[bytes]
    headers: Headers = JSON
    status: int = 200

    async def send(self, send: Send, hold: Callable[[int], None] | None = None) -> None:
        """`hold` hears the length of a long answer, which stays in memory while it is read."""
        length = sum(map(len, self.body))
        if hold and length > SENT_AT_ONCE:
            hold(length)
        headers = [*self.headers, (b"content-length", b"%d" % length)]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        if length <= SENT_AT_ONCE:
            await send({"type": "http.response.body", "body": b"".join(self.body)})
            return
        # By parts, so that a slow reader holds its place in the queue, not memory that nothing counts.
        for piece in self.body:
            for start in range(0, len(piece), SENT_AT_ONCE):
                part = piece[start : start + SENT_AT_ONCE]
                await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body", "body": b""})
