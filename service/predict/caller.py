"""Does one request's long work on threads, for as long as its caller waits."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from typing import Any, Self, TypeVar

from service.predict.admission import Ticket
from service.refusals import caller_left

Value = TypeVar("Value")


class Caller:
    def __init__(
        self, ticket: Ticket, threads: Executor, wait_for_hang_up: Callable[[], Awaitable[Any]]
    ) -> None:
        self.ticket, self._threads, self._wait_for_hang_up = ticket, threads, wait_for_hang_up
        self.is_trial = False
        """Whether its rows are only being tried, and so do not count in drift."""
        self._hang_up: asyncio.Future[Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._hang_up is not None:
            self._hang_up.cancel()

    async def offload(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Do this on a thread, if there is room for a large request."""
        if self._hang_up is None:
            self.ticket.enlarge()
            self._hang_up = asyncio.ensure_future(self._wait_for_hang_up())
        elif self._hang_up.done():
            raise caller_left()
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def do(self, is_small: bool, work: Callable[..., Value], *arguments: Any) -> Value:
        return work(*arguments) if is_small else await self.offload(work, *arguments)
