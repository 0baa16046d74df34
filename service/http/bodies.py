"""Reads a request's body, within the limit on its size."""

import zlib

from service.http.exchange import Exchange
from service.predict.caller import Caller
from service.refusals import Refusal, caller_left

SMALL_BYTES = 32 << 10
"""A longer body makes a request large, and is parsed on a thread."""


async def read_body(exchange: Exchange, caller: Caller) -> bytes:
    limit = exchange.worker.settings.max_body_bytes
    if float(exchange.headers.get(b"content-length", 0)) > limit:  # int refuses thousands of digits
        raise _too_large("is larger than", limit)
    parts, size, more = [], 0, True
    while more:
        message = await exchange.receive()
        if message["type"] != "http.request":
            raise caller_left()
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
        if size > limit:
            raise _too_large("is larger than", limit)
        if size > SMALL_BYTES:
            caller.ticket.receive(len(parts[-1]), caller.end)
    return b"".join(parts)


async def inflate(body: bytes, exchange: Exchange, caller: Caller) -> bytes:
    """Undoes the body's Content-Encoding."""
    encoding = exchange.headers[b"content-encoding"].lower()
    if encoding == b"identity":
        return body
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        raise Refusal(415, "unsupported_encoding", "a body may be compressed with gzip or deflate only")
    plain = await caller.offload(_inflated, body, exchange.worker.settings.max_body_bytes)
    caller.ticket.enlarge(max(len(plain) - len(body), 0))
    return plain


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
