"""One request, with what the log and the metrics will say about it."""

import itertools
import os
import re
from collections.abc import Awaitable
from typing import Any

from starlette.types import Message, Receive, Scope, Send

from service.predict.served import Served
from service.worker import Worker

_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_ID_PREFIX = os.urandom(6).hex().encode()
_id_numbers = itertools.count(1)


class Exchange:
    def __init__(self, worker: Worker, scope: Scope, receive: Receive, send: Send) -> None:
        self.worker, self.scope, self.receive, self._send = worker, scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.id = (
            given if given and _USABLE_ID.fullmatch(given) else b"%b-%x" % (_ID_PREFIX, next(_id_numbers))
        )
        self.status = 0
        """0 until the answer has begun."""
        self.facts: dict[str, Any] = {}

    def send(self, message: Message) -> Awaitable[None]:
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id)]
        return self._send(message)

    async def cut_off(self) -> None:
        """Drops the connection, with what is not yet sent of an answer."""
        if transport := self.scope.get("state", {}).get("transport"):
            transport.abort()
            # Until uvicorn has seen it go, it would log the unfinished answer as a fault of the app.
            while (await self.receive())["type"] != "http.disconnect":
                pass

    async def find_model(self, name: str | None, version: int | None) -> Served:
        served = await self.worker.catalog.find(name, version)
        self.facts["model"], self.facts["version"] = served.model.name, served.model.version
        return served
