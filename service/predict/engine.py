"""From coded rows to the pieces of an answer, whichever protocol asked.

A small request joins a batch and is written on the event loop. A large one goes to a thread, slice by slice.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace
from time import perf_counter
from typing import Protocol, TypeVar

from glasswood.backends.onnx.cpu import usable_cores
from glasswood.columns.coded import Coded
from glasswood.predict.model import Model
from glasswood.predict.options import DEFAULT_EFFORT, Options
from glasswood.predict.result import Result
from service.predict.caller import Caller
from service.predict.plans import Plan
from service.predict.served import Served
from service.predict.turns import Turns
from service.refusals import Refusal, too_many_rows
from service.settings import MEGABYTE, Settings

Piece = TypeVar("Piece")

MOST_CELLS = 1 << 25
"""Rows times the model's columns. An absent column takes no bytes of a body, and yet takes memory."""

_AT_ONCE_IN_A_LANE = 8
"""More requests of about the same size wait in order: all sharing, all could miss their deadlines."""


class Writer(Protocol[Piece]):
    def piece(self, result: Result, options: Options, first_row: int) -> Piece:
        """The answer for a slice of the rows. `first_row` is the number of its first within the request."""

    def size(self, piece: Piece) -> int:
        """In bytes."""


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Two at least, so that one slow slice does not hold up every other large request.
        self.turns = Turns(min(max(usable_cores() // settings.workers, 2), 4))
        self._lanes: dict[int, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE_IN_A_LANE))

    def most_rows(self, model: Model) -> int:
        return min(self._settings.max_rows, MOST_CELLS // len(model.columns))

    def check_rows(self, model: Model, n_rows: int) -> None:
        if n_rows > self.most_rows(model):
            raise too_many_rows(self.most_rows(model))

    async def answer(
        self, caller: Caller, served: Served, coded: Coded, plan: Plan, writer: Writer[Piece]
    ) -> list[Piece]:
        """At least one piece, even for no rows."""
        features, options, meters = coded.features, plan.options, served.meters
        if len(features) <= plan.small_rows:
            if options.on_error == "fail":
                coded.raise_first()
            outputs = await served.batcher.run(features, options.batch_key)
            started = perf_counter()
            pieces = [writer.piece(served.model.result(coded, outputs, options), options, 0)]
            meters.encode.observe(perf_counter() - started)
        else:
            self._check_work(len(features), plan)
            if not len(features):  # the walks would be drawn for nothing
                plan = replace(plan, options=replace(options, effort=DEFAULT_EFFORT, reference=None))
            if options.on_error == "fail" and coded.has_problems:
                await caller.offload(coded.raise_first)
            pieces = await self._in_slices(caller, served, coded, plan, writer)
        meters.rows += len(features)
        if coded.has_problems:
            features = features[~coded.bad_row_mask()]
            meters.bad_rows += len(coded.features) - len(features)
        if not caller.is_trial:
            served.drift.see(features)
        return pieces

    async def _in_slices(
        self, caller: Caller, served: Served, coded: Coded, plan: Plan, writer: Writer[Piece]
    ) -> list[Piece]:
        pieces: list[Piece] = []
        n_bytes, n_rows, meters = 0, len(coded.features), served.meters
        caller.enlarge()
        async with self._lanes[plan.lane(n_rows)]:
            for start in range(0, n_rows or 1, plan.slice_rows):
                stop, queued = min(start + plan.slice_rows, n_rows), perf_counter()
                piece, started, ran, written = await caller.offload(
                    _answer_slice, served.model, coded, start, stop, plan.options, writer
                )
                meters.queue.observe(started - queued)
                meters.run.observe(ran - started)
                meters.encode.observe(written - ran)
                meters.batch_rows.observe(stop - start)
                pieces.append(piece)
                n_bytes += writer.size(piece)
                self._check_size(n_bytes * n_rows / (stop or 1))
        return pieces

    def _check_work(self, n_rows: int, plan: Plan) -> None:
        limit = self._settings.max_work
        if plan.runs_per_row > 1 and n_rows * plan.runs_per_row > limit:
            raise Refusal(
                422,
                "too_much_work",
                f"these contributions would run {n_rows * plan.runs_per_row:,} rows, over the limit of "
                f"{limit:,}; send at most {limit // plan.runs_per_row:,} rows, or lower the effort",
            )

    def _check_size(self, expected_bytes: float) -> None:
        limit = self._settings.max_response_mb
        if expected_bytes > limit * MEGABYTE:
            message = (
                f"the answer would be about {expected_bytes / MEGABYTE:,.1f} MB, "
                f"over the limit of {limit:g} MB; send fewer rows, or ask for less explanation"
            )
            raise Refusal(422, "response_too_large", message)


def _answer_slice(
    model: Model, coded: Coded, start: int, stop: int, options: Options, writer: Writer[Piece]
) -> tuple[Piece, float, float, float]:
    started = perf_counter()
    result = model.predict_coded(coded.rows(start, stop), options)
    ran = perf_counter()
    return writer.piece(result, options, start), started, ran, perf_counter()
