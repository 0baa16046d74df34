"""Codes, runs, writes and logs concurrent small JSON requests as one, since most of that work is per call.

If any row among them is bad, each request goes its own way instead, so that it fails alone.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from time import perf_counter, time
from typing import Any

from service.predict.caller import Caller
from service.predict.plans import SMALL_CELLS, Plan
from service.predict.request import PredictRequest
from service.predict.served import Served
from service.recording.answered import Answered, Answers
from service.recording.recorder import Recorder
from service.sent import Sent

_FEW_ROWS = 16


@dataclass
class _Group:
    """The requests of one turn of the event loop."""

    served: Served
    plan: Plan
    rows: list[Any] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    request_ids: list[bytes] = field(default_factory=list)
    waiting: list[asyncio.Future[bytes | None]] = field(default_factory=list)
    body_bytes: int = 0


class Gatherer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._open: dict[Plan, _Group] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def answer(self, caller: Caller, served: Served, request: PredictRequest) -> bytes | None:
        """Its predictions as JSON; None if it must go its own way."""
        if caller.is_trial or request.columns is not None or request.reference is not None:
            return None
        plan, rows = served.planner.plan(request), request.rows
        most_rows = min(plan.small_rows, SMALL_CELLS // len(served.model.columns))
        if not 0 < len(rows) <= min(most_rows, _FEW_ROWS):
            return None
        group, loop = self._open.get(plan), asyncio.get_running_loop()
        if group is None or len(group.rows) + len(rows) > most_rows:
            group = self._open[plan] = _Group(served, plan)
            self._tasks.add(task := loop.create_task(self._settle(group)))
            task.add_done_callback(self._tasks.discard)
        group.rows += rows
        group.sizes.append(len(rows))
        group.request_ids.append(caller.request_id)
        group.body_bytes += caller.body_bytes
        group.waiting.append(future := loop.create_future())
        return await future

    async def _settle(self, group: _Group) -> None:
        if self._open.get(group.plan) is group:
            del self._open[group.plan]
        texts = None
        with suppress(Exception):  # a request then meets it on its own way, and reports it
            texts = await self._predictions(group)
        for future, (start, stop) in zip(
            group.waiting, pairwise(accumulate(group.sizes, initial=0)), strict=True
        ):
            if not future.cancelled():
                future.set_result(b",".join(texts[start:stop]) if texts else None)

    async def _predictions(self, group: _Group) -> list[bytes] | None:
        served, plan, rows = group.served, group.plan, group.rows
        model, meters, options, started = served.model, served.meters, plan.options, perf_counter()
        coded = model.coder.code_rows(rows, allow_absent=plan.asked.allow_absent)
        if coded.has_problems:
            return None
        sent, kept = Sent(rows, model.columns), None
        if options.keep:
            kept = sent.kept(options.keep)
            if any(None in cells for cells in kept.values()):  # one request may lack the column wholly
                return None
        meters.decode.observe(perf_counter() - started)
        outputs = await served.batcher.run(coded.features, options.batch_key)
        started, result = perf_counter(), model.result(coded, outputs, options)
        result.keep = kept
        texts = served.json.piece(result, options, 0, b"\n").split(b"\n")
        meters.encode.observe(perf_counter() - started)
        meters.rows += len(rows)
        served.drift.see(coded.features)
        if self._recorder.is_on:
            requests = time(), group.request_ids, group.sizes, group.body_bytes
            self._recorder.note(Answered(*requests, model, plan.asked, sent, [Answers.of(result)]))
        return texts
