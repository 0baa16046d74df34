"""Takes a prediction from its body to its answer, within the queue's limits and the deadline."""

import asyncio
from collections.abc import Awaitable, Callable

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from service.http.bodies import SMALL_BYTES, inflate, read_body
from service.http.exchange import Exchange
from service.http.replies import Reply
from service.predict.admission import Ticket
from service.predict.caller import Caller
from service.refusals import Refusal, body_too_slow, caller_left, unavailable


class PredictionEndpoint:
    """Plain ASGI, which skips FastAPI's validation: that would make an object for each row."""

    def __init__(self, handler: Callable[[Exchange, Caller, bytes], Awaitable[Reply]]) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange: Exchange = scope["glasswood"]
        worker, body = exchange.worker, None
        seconds = worker.settings.timeout
        ticket, deadline = Ticket(worker.admission), asyncio.timeout(seconds)
        caller = Caller(ticket, worker.engine.turns, deadline, receive, exchange.id)
        try:
            async with deadline:
                with ticket, caller:
                    body = await read_body(exchange, caller)
                    ticket.queue()
                    if len(body) > SMALL_BYTES:
                        ticket.enlarge()
                    if b"content-encoding" in exchange.headers:
                        body = await inflate(body, exchange, caller)
                    caller.body_bytes = len(body)
                    reply = await self._handler(exchange, caller, body)
                    await reply.send(exchange.send, ticket.hold)
        except TimeoutError:
            raise caller.take_refusal() or _too_late(
                seconds, body is not None, bool(exchange.status)
            ) from None
        if caller.take_refusal():  # it left during the answer, whose rest was then sent nowhere
            raise caller_left()


class PredictionRoute(Route):
    def __init__(self, path: str, handler: Callable[[Exchange, Caller, bytes], Awaitable[Reply]]) -> None:
        super().__init__(path, PredictionEndpoint(handler), methods=["POST"])

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self  # for the log and the metrics; FastAPI notes only its own routes
        await super().handle(scope, receive, send)


def _too_late(seconds: float, has_body: bool, has_answer: bool) -> Refusal:
    if has_answer:
        message = f"the caller did not read the whole answer within {seconds:g} s, so it was cut off"
        return Refusal(408, "reader_too_slow", message)
    if has_body:
        message = f"there was no answer within {seconds:g} s; try again, or send fewer rows"
        return unavailable("deadline_exceeded", message)
    return body_too_slow(f"the body did not arrive within {seconds:g} s")
