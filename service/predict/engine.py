"""From coded rows to the pieces of an answer, whichever protocol asked.

A small request joins a batch and is written on the event loop. A large one goes to a thread, slice by slice.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace
from time import perf_counter, time
from typing import NamedTuple, Protocol, TypeVar

from glasswood.backends.slices import usable_cores
from glasswood.columns.coded import Coded
from glasswood.predict.model import Model
from glasswood.predict.options import DEFAULT_EFFORT, Options
from glasswood.predict.result import Result
from service.predict.caller import Caller
from service.predict.gathering import Gatherer
from service.predict.plans import Plan
from service.predict.served import Served
from service.predict.turns import Turns
from service.recording.answered import Answered, Answers
from service.recording.recorder import Recorder
from service.refusals import Refusal, too_many_rows
from service.sent import Sent
from service.settings import MEGABYTE, Settings

Piece = TypeVar("Piece")

MOST_CELLS = 1 << 25
"""Rows times the model's columns. An absent column takes no bytes of a body, and yet takes memory."""

_AT_ONCE_IN_A_LANE = 8
"""More requests of about the same size wait in order: all sharing, all could miss their deadlines."""


class Question(NamedTuple):
    """A request that has been read."""

    served: Served
    sent: Sent
    coded: Coded
    plan: Plan


class Writer(Protocol[Piece]):
    def piece(self, result: Result, options: Options, first_row: int) -> Piece:
        """The answer for a slice of the rows. `first_row` is the number of its first within the request."""

    def size(self, piece: Piece) -> int:
        """In bytes."""


class Engine:
    def __init__(self, settings: Settings, recorder: Recorder) -> None:
        self._settings, self._recorder = settings, recorder
        self.gatherer = Gatherer(recorder)
        # Two at least, so that one slow slice does not hold up every other large request.
        self.turns = Turns(min(max(usable_cores() // settings.workers, 2), 4))
        self._lanes: dict[int, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE_IN_A_LANE))

    def most_rows(self, model: Model) -> int:
        return min(self._settings.max_rows, MOST_CELLS // len(model.columns))

    def check_rows(self, model: Model, n_rows: int) -> None:
        if n_rows > self.most_rows(model):
            raise too_many_rows(self.most_rows(model))

    async def answer(self, caller: Caller, question: Question, writer: Writer[Piece]) -> list[Piece]:
        """At least one piece, even for no rows."""
        served, sent, coded, plan = question
        features, options, meters = coded.features, plan.options, served.meters
        noted: list[Answers] | None = [] if self._recorder.is_on and not caller.is_trial else None
        if len(features) <= plan.small_rows:
            if options.on_error == "fail":
                coded.raise_first()
            kept = sent.kept(options.keep) if options.keep else None
            outputs = await served.batcher.run(features, options.batch_key)
            started = perf_counter()
            result = served.model.result(coded, outputs, options)
            result.keep = kept
            pieces = [_written(result, options, 0, writer, noted)]
            meters.encode.observe(perf_counter() - started)
        else:
            pieces = await self._in_slices(caller, question, writer, noted)
        if noted and len(features):
            request = time(), [caller.request_id], [len(features)], caller.body_bytes
            self._recorder.note(Answered(*request, served.model, plan.asked, sent, noted))
        meters.rows += len(features)
        if coded.has_problems:
            features = features[~coded.bad_row_mask()]
            meters.bad_rows += len(coded.features) - len(features)
        if not caller.is_trial:
            served.drift.see(features)
        return pieces

    async def _in_slices(
        self, caller: Caller, question: Question, writer: Writer[Piece], noted: list[Answers] | None
    ) -> list[Piece]:
        served, sent, coded, plan = question
        n_rows, options, meters = len(coded.features), plan.options, served.meters
        self._check_work(n_rows, plan)
        if not n_rows:  # the walks would be drawn for nothing
            options = replace(options, effort=DEFAULT_EFFORT, reference=None)
        if options.on_error == "fail" and coded.has_problems:
            await caller.offload(coded.raise_first)
        kept = await caller.offload(sent.kept, options.keep) if options.keep else None

        def answer_slice(start: int, stop: int) -> tuple[Piece, float, float, float]:
            started = perf_counter()
            result = served.model.predict_coded(coded.rows(start, stop), options)
            result.keep = kept and {name: cells[start:stop] for name, cells in kept.items()}
            ran = perf_counter()
            return _written(result, options, start, writer, noted), started, ran, perf_counter()

        pieces: list[Piece] = []
        n_bytes = 0
        caller.enlarge()
        async with self._lanes[plan.lane(n_rows)]:
            for start in range(0, n_rows or 1, plan.slice_rows):
                stop, queued = min(start + plan.slice_rows, n_rows), perf_counter()
                piece, started, ran, written = await caller.offload(answer_slice, start, stop)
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
                f"these explanations would run {n_rows * plan.runs_per_row:,} rows, over the limit of "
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


def _written(
    result: Result, options: Options, first_row: int, writer: Writer[Piece], noted: list[Answers] | None
) -> Piece:
    if noted is not None:
        noted.append(Answers.of(result))
    return writer.piece(result, options, first_row)
