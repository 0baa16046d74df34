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

from glasswood.backends.runner import Detail, Outputs
from glasswood.predict.model import Model
from glasswood.predict.options import BatchKey
from service.monitoring.meters import ModelMeters

MOST_BATCH_ROWS = 512
_LONGEST_PAUSE = 0.002
_PAUSE_PER_REQUEST = 5e-5  # less than the event loop spends on a request anyway
_TIMED_ROWS = 32

_threads = ThreadPoolExecutor(4, thread_name_prefix="glasswood-batch")


class _Request(NamedTuple):
    features: np.ndarray
    outputs: asyncio.Future[Outputs]
    queued: float


class Batcher:
    """Made on any thread, which warms the model; used on the event loop."""

    def __init__(self, model: Model, meters: ModelMeters) -> None:
        self._model, self._meters = model, meters
        self._waiting: dict[BatchKey, deque[_Request]] = {}
        self._busy = False
        self._row_seconds = {detail: _row_seconds(model, detail) for detail in get_args(Detail)}

    def run(self, features: np.ndarray, key: BatchKey) -> asyncio.Future[Outputs]:
        """The graph's outputs for these rows. Cancel it, and they are not run."""
        loop = asyncio.get_running_loop()
        request = _Request(features, loop.create_future(), perf_counter())
        self._waiting.setdefault(key, deque()).append(request)
        if not self._busy:
            self._busy = True
            loop.call_soon(self._start)
        return request.outputs

    def _start(self) -> None:
        """Runs batches here while they are quick, which spares them the wait for a thread."""
        spare_seconds = _LONGEST_PAUSE
        while self._waiting:
            key, requests = self._take()
            if not requests:
                continue
            started = perf_counter()
            try:
                features = (
                    requests[0].features
                    if len(requests) == 1
                    else np.concatenate([one.features for one in requests])
                )
                spare_seconds += (
                    len(requests) * _PAUSE_PER_REQUEST - max(len(features), 1) * self._row_seconds[key.detail]
                )
                if spare_seconds < 0:
                    running = asyncio.wrap_future(_threads.submit(self._model.run, features, key))
                    running.add_done_callback(partial(self._finish, requests, started))
                    return
                self._deliver(requests, started, self._model.run(features, key))
            except Exception as error:
                _fail(requests, error)
        self._busy = False

    def _finish(self, requests: list[_Request], started: float, running: asyncio.Future[Outputs]) -> None:
        try:
            self._deliver(requests, started, running.result())
        except Exception as error:
            _fail(requests, error)
        self._start()

    def _take(self) -> tuple[BatchKey, list[_Request]]:
        """The oldest requests of the key whose turn it is."""
        key = next(iter(self._waiting))
        waiting, requests, rows = self._waiting.pop(key), list[_Request](), 0
        while waiting and (not requests or rows + len(waiting[0].features) <= MOST_BATCH_ROWS):
            request = waiting.popleft()
            if not request.outputs.cancelled():
                requests.append(request)
                rows += len(request.features)
        if waiting:
            self._waiting[key] = waiting
        return key, requests

    def _deliver(self, requests: list[_Request], started: float, outputs: Outputs) -> None:
        self._meters.run.observe(perf_counter() - started)
        stop = 0
        for features, future, queued in requests:
            start, stop = stop, stop + len(features)
            self._meters.queue.observe(started - queued)
            if not future.cancelled():
                own = outputs if len(requests) == 1 else {name: a[start:stop] for name, a in outputs.items()}
                future.set_result(own)
        self._meters.batch_rows.observe(stop)


def _fail(requests: list[_Request], error: Exception) -> None:
    for request in requests:
        if not request.outputs.done():
            request.outputs.set_exception(error)


def _row_seconds(model: Model, detail: Detail) -> float:
    """For how long a row would hold up the event loop."""
    model.warm(detail)
    if model.device != "cpu":
        return math.inf  # the GPU can be busy for seconds, while another model is loaded
    features = np.zeros((_TIMED_ROWS, len(model.stored.features)), np.float32)
    timings = []
    for _ in range(3):
        started = perf_counter()
        model.run(features, BatchKey(detail, 0))
        timings.append(perf_counter() - started)
    return min(timings) / _TIMED_ROWS
