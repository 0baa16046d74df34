"""Takes a prediction from its body to its answer, within the queue's limits and the deadline."""

import asyncio
from collections.abc import Awaitable, Callable

from starlette.types import Receive, Scope, Send

from service.http.bodies import inflate, read_body
from service.http.exchange import Exchange
from service.http.replies import SENT_AT_ONCE, Reply
from service.predict.admission import Ticket
from service.predict.caller import Caller
from service.refusals import Refusal, unavailable


class PredictionEndpoint:
    """Plain ASGI, which skips FastAPI's validation: that would make an object for each row."""

    def __init__(self, handler: Callable[[Exchange, Caller, bytes], Awaitable[Reply]]) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange: Exchange = scope["glasswood"]
        worker, body = exchange.worker, None
        seconds = worker.settings.timeout
        try:
            with Ticket(worker.admission) as ticket, Caller(ticket, worker.engine.threads, receive) as caller:
                async with asyncio.timeout(seconds):
                    body = await read_body(exchange, ticket)
                    if b"content-encoding" in exchange.headers:
                        body = await inflate(body, exchange, caller)
                    reply = await self._handler(exchange, caller, body)
                    if (length := reply.length) > SENT_AT_ONCE:
                        ticket.hold(length)
                    await reply.send(exchange.send)
        except TimeoutError:
            if body is None:
                message = f"the body did not arrive within {seconds:g} s"
                raise Refusal(408, "body_too_slow", message, {"Connection": "close"}) from None
            message = f"there was no answer within {seconds:g} s; try again, or send fewer rows"
            raise unavailable("deadline_exceeded", message) from None
