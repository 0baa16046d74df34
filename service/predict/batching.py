"""Runs the rows of concurrent small requests together.

Nothing waits for a batch to fill: it is whatever came in one turn of the event loop, or during the last run.
"""

import asyncio
import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import NamedTuple, get_args

import numpy as np

from glasswood.backends.onnx.compiler import Detail
from glasswood.backends.onnx.sessions import Outputs
from glasswood.predict.model import Model
from glasswood.predict.options import Run
from service.monitoring.meters import ModelMeters

MOST_BATCH_ROWS = 512
_LONGEST_PAUSE = 0.002
_PAUSE_PER_JOB = 5e-5  # less than the event loop spends on a request anyway
_TIMED_ROWS = 32

_threads = ThreadPoolExecutor(4, thread_name_prefix="glasswood-batch")


class _Job(NamedTuple):
    features: np.ndarray
    outputs: asyncio.Future[Outputs]
    queued: float


class Batcher:
    """Made on any thread, which warms the model; used on the event loop."""

    def __init__(self, model: Model, meters: ModelMeters) -> None:
        self._model, self._meters = model, meters
        self._waiting: dict[Run, deque[_Job]] = {}
        self._busy = False
        self._row_seconds = {detail: _row_seconds(model, detail) for detail in get_args(Detail)}

    def run(self, features: np.ndarray, run: Run) -> asyncio.Future[Outputs]:
        """The graph's outputs for these rows. Cancel it, and they are not run."""
        loop = asyncio.get_running_loop()
        job = _Job(features, loop.create_future(), perf_counter())
        self._waiting.setdefault(run, deque()).append(job)
        if not self._busy:
            self._busy = True
            loop.call_soon(self._start)
        return job.outputs

    def _start(self) -> None:
        """Runs batches here while they are quick, which spares them the wait for a thread."""
        spare_seconds = _LONGEST_PAUSE
        while self._waiting:
            run, jobs = self._take()
            if not jobs:
                continue
            started = perf_counter()
            try:
                features = jobs[0].features if len(jobs) == 1 else np.concatenate([j.features for j in jobs])
                spare_seconds += (
                    len(jobs) * _PAUSE_PER_JOB - max(len(features), 1) * self._row_seconds[run.detail]
                )
                if spare_seconds < 0:
                    running = asyncio.wrap_future(_threads.submit(self._model.run, features, run))
                    running.add_done_callback(partial(self._finish, jobs, started))
                    return
                self._deliver(jobs, started, self._model.run(features, run))
            except Exception as error:
                _fail(jobs, error)
        self._busy = False

    def _finish(self, jobs: list[_Job], started: float, running: asyncio.Future[Outputs]) -> None:
        try:
            self._deliver(jobs, started, running.result())
        except Exception as error:
            _fail(jobs, error)
        self._start()

    def _take(self) -> tuple[Run, list[_Job]]:
        """The oldest jobs of the kind of run whose turn it is."""
        run = next(iter(self._waiting))
        waiting, jobs, rows = self._waiting.pop(run), list[_Job](), 0
        while waiting and (not jobs or rows + len(waiting[0].features) <= MOST_BATCH_ROWS):
            job = waiting.popleft()
            if not job.outputs.cancelled():
                jobs.append(job)
                rows += len(job.features)
        if waiting:
            self._waiting[run] = waiting
        return run, jobs

    def _deliver(self, jobs: list[_Job], started: float, outputs: Outputs) -> None:
        self._meters.run.observe(perf_counter() - started)
        stop = 0
        for features, future, queued in jobs:
            start, stop = stop, stop + len(features)
            self._meters.queue.observe(started - queued)
            if not future.cancelled():
                future.set_result({name: array[start:stop] for name, array in outputs.items()})
        self._meters.batch_rows.observe(stop)


def _fail(jobs: list[_Job], error: Exception) -> None:
    for job in jobs:
        if not job.outputs.done():
            job.outputs.set_exception(error)


def _row_seconds(model: Model, detail: Detail) -> float:
    """For how long a row would hold up the event loop."""
    model.warm(detail)
    if model.device != "cpu":
        return math.inf  # the GPU can be busy for seconds, while another model is loaded
    features = np.zeros((_TIMED_ROWS, len(model.stored.features)), np.float32)
    timings = []
    for _ in range(3):
        started = perf_counter()
        model.run(features, Run(detail, 0))
        timings.append(perf_counter() - started)
    return min(timings) / _TIMED_ROWS
