"""One request's deadline, and its long work, which lasts only as long as its caller waits."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from service.predict.admission import Ticket
from service.predict.turns import Share, Turns
from service.refusals import Refusal, caller_left

Value = TypeVar("Value")


class Caller:
    """Use it in a `with`, inside the `async with` of its deadline."""

    def __init__(
        self,
        ticket: Ticket,
        turns: Turns,
        deadline: asyncio.Timeout,
        wait_for_hang_up: Callable[[], Awaitable[Any]],
        request_id: bytes,
    ) -> None:
        self.ticket, self._turns, self._deadline = ticket, turns, deadline
        self._wait_for_hang_up = wait_for_hang_up
        self.request_id, self.body_bytes = request_id, 0
        self.is_trial = False
        """Whether its rows are only being tried, and so are neither logged nor counted in drift."""
        self._refusal: Refusal | None = None
        self._share: Share | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._share is not None:
            self._share.stop()
            self._watching.cancel()

    def end(self, refusal: Refusal) -> None:
        """Brings the deadline forward to now."""
        if not self._deadline.expired():
            self._refusal = refusal
            self._deadline.reschedule(0)

    def take_refusal(self) -> Refusal | None:
        """Why it was ended early. Not kept, since its traceback would make a cycle that holds the body."""
        refusal, self._refusal = self._refusal, None
        return refusal

    def enlarge(self) -> Share:
        """Count the request as large, if there is room, and watch for its caller to leave."""
        if self._share is None:
            self.ticket.enlarge()
            self._share, self._watching = Share(self._turns), asyncio.create_task(self._watch())
        return self._share

    async def offload(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Do this on a thread, in turns with the other large requests."""
        return await asyncio.wrap_future(self.enlarge().submit(work, *arguments))

    async def do(self, is_small: bool, work: Callable[..., Value], *arguments: Any) -> Value:
        return work(*arguments) if is_small else await self.offload(work, *arguments)

    async def _watch(self) -> None:
        await self._wait_for_hang_up()
        self.end(caller_left())
