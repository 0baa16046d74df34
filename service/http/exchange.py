"""One request and its answer, in plain ASGI."""

import asyncio
import itertools
import os
import re
import zlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from starlette.types import Message, Receive, Scope, Send

from service.catalog.served import Served
from service.predict.admission import Ticket
from service.refusals import Refusal, unavailable
from service.worker import Worker

Value = TypeVar("Value")
Headers = Sequence[tuple[bytes, bytes]]

SMALL_BYTES = 32 << 10
"""A longer body makes a request large, and is parsed on a thread."""
JSON: Headers = ((b"content-type", b"application/json"),)

_SENT_AT_ONCE = 1 << 20
_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_ID_PREFIX = os.urandom(6).hex().encode()
_id_numbers = itertools.count(1)


class Reply(NamedTuple):
    body: list[bytes]
    headers: Headers = JSON
    status: int = 200


class Exchange:
    """Also keeps what the log and the metrics will say about the request."""

    def __init__(self, worker: Worker, scope: Scope, receive: Receive, send: Send) -> None:
        self.worker, self.scope, self._receive, self._send = worker, scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.id = (
            given if given and _USABLE_ID.fullmatch(given) else b"%b-%x" % (_ID_PREFIX, next(_id_numbers))
        )
        self.status = 0
        """0 until the answer has begun."""
        self.facts: dict[str, Any] = {}
        self.is_trial = False
        self._ticket = Ticket(worker.admission)
        self._has_body = False
        self._hang_up: asyncio.Future[Message] | None = None

    def send(self, message: Message) -> Awaitable[None]:
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id)]
        return self._send(message)

    async def reply(self, reply: Reply) -> None:
        length = sum(map(len, reply.body))
        headers = [*reply.headers, (b"content-length", b"%d" % length)]
        await self.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        if length <= _SENT_AT_ONCE:
            await self._send({"type": "http.response.body", "body": b"".join(reply.body)})
            return
        # By parts, so that a slow reader holds its place in the queue, not memory that nothing counts.
        self._ticket.hold(length)
        for piece in reply.body:
            for start in range(0, len(piece), _SENT_AT_ONCE):
                part = piece[start : start + _SENT_AT_ONCE]
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
        await self._send({"type": "http.response.body", "body": b""})

    async def predict_by(self, handler: Callable[["Exchange", bytes], Awaitable[Reply]]) -> None:
        """Read the body and answer it, within the limits and the deadline."""
        seconds = self.worker.settings.timeout
        try:
            with self._ticket:
                async with asyncio.timeout(seconds):
                    await self.reply(await handler(self, await self._body()))
        except TimeoutError:
            if not self._has_body:
                message = f"the body did not arrive within {seconds:g} s"
                raise Refusal(408, "body_too_slow", message, {"Connection": "close"}) from None
            message = f"there was no answer within {seconds:g} s; try again, or send fewer rows"
            raise unavailable("deadline_exceeded", message) from None
        finally:
            if self._hang_up is not None:
                self._hang_up.cancel()

    async def find_model(self, name: str | None, version: int | None) -> Served:
        served = await self.worker.catalog.find(name, version)
        self.facts["model"], self.facts["version"] = served.model.name, served.model.version
        return served

    async def offload(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Do this on a thread, if there is room for a large request and its caller still waits."""
        if self._hang_up is None:
            self._ticket.enlarge()
            self._hang_up = asyncio.ensure_future(self._receive())
        elif self._hang_up.done():
            raise _caller_left()
        return await self.worker.engine.in_thread(work, *arguments)

    async def do(self, is_small: bool, work: Callable[..., Value], *arguments: Any) -> Value:
        return work(*arguments) if is_small else await self.offload(work, *arguments)

    async def _body(self) -> bytes:
        limit = self.worker.settings.max_body_bytes
        if int(self.headers.get(b"content-length", 0)) > limit:
            raise _too_large("is larger than", limit)
        parts, size, more = [], 0, True
        while more:
            message = await self._receive()
            if message["type"] != "http.request":
                raise _caller_left()
            parts.append(message.get("body", b""))
            size, more = size + len(parts[-1]), message.get("more_body", False)
            if size > limit:
                raise _too_large("is larger than", limit)
            if size > SMALL_BYTES:
                self._ticket.enlarge(len(parts[-1]))
        self._has_body, body = True, b"".join(parts)
        encoding = self.headers.get(b"content-encoding", b"identity").lower()
        if encoding == b"identity":
            return body
        if encoding not in (b"gzip", b"x-gzip", b"deflate"):
            raise Refusal(415, "unsupported_encoding", "a body may be compressed with gzip or deflate only")
        body = await self.offload(_inflated, body, limit)
        self._ticket.enlarge(max(len(body) - size, 0))
        return body


def _inflated(body: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # a gzip or a zlib header
    try:
        plain = inflater.decompress(body, limit + 1)
    except zlib.error:
        plain = b""
    if len(plain) > limit:
        raise _too_large("inflates to more than", limit)
    if not inflater.eof or inflater.unused_data:
        raise Refusal(400, "bad_encoding", "the body is not one whole gzip or deflate stream")
    return plain


def _too_large(predicate: str, limit: int) -> Refusal:
    message = f"the body {predicate} the limit of {limit:,} bytes; split it, or use `glasswood score`"
    return Refusal(413, "too_large", message)


def _caller_left() -> Refusal:
    return Refusal(499, "caller_left", "the caller closed the connection")


class Predicting:
    """An ASGI endpoint that skips FastAPI's validation, which would make an object for each row."""

    def __init__(self, handler: Callable[[Exchange, bytes], Awaitable[Reply]]) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["glasswood"].predict_by(self._handler)
