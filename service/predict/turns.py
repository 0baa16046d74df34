"""Shares the cores between large requests, in turns of about 50 ms.

A request's work runs on a thread, and only while it holds a turn. At each `pause` the thread lets others
have a turn, or ends if its request has. Most of the time goes into runs of the graph, so `SlicedRunner` runs
a few rows at a time and pauses between them.
"""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from glasswood.backends.runner import Outputs, Runner

Value = TypeVar("Value")

SLICE_SECONDS = 0.05
_STEP_SECONDS = SLICE_SECONDS / 2
"""A turn ends with the first run to finish after this long, and a run takes at most about as long again."""
_FIRST_ROWS = 64

_share: ContextVar["Share | None"] = ContextVar("share", default=None)


class Turns:
    """New requests and those that have had a slice take turns alternately, each kind in order.

    So a quick request waits for a slice or two however much work is queued, and long ones never starve.
    """

    def __init__(self, at_once: int) -> None:
        # A paused request keeps its thread, so it is the turns that bound the work, and not the pool.
        self.threads = ThreadPoolExecutor(sys.maxsize, thread_name_prefix="glasswood-large")
        self._free, self._lock = at_once, threading.Lock()
        self._waiting: tuple[deque[Future[None]], ...] = deque(), deque()
        self._was_new = False

    def ask(self, turn: Future[None], is_new: bool, releasing: bool = False) -> None:
        """`turn` gets its result when it has come, unless it is cancelled first.

        One who is `releasing` a turn joins the queue in the same step, or its heir could get there first.
        """
        with self._lock:
            self._free += releasing
            granted = self._take_next()
            self._waiting[is_new].append(turn)
            granted += self._take_next()
        _start(granted)

    def release(self) -> None:
        with self._lock:
            self._free += 1
            granted = self._take_next()
        _start(granted)

    def _take_next(self) -> list[Future[None]]:
        old, new = self._waiting
        granted = []
        while self._free and (old or new):
            self._was_new = bool(new) and not (old and self._was_new)
            turn = self._waiting[self._was_new].popleft()
            if turn.set_running_or_notify_cancel():
                self._free -= 1
                granted.append(turn)
        return granted


def _start(granted: list[Future[None]]) -> None:
    for turn in granted:
        turn.set_result(None)


class Share:
    """One request's part in the turns. It has one piece of work at a time."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._turn = turns, Future[None]()
        self._since = self._seconds = 0.0
        self._is_stopped = False

    def submit(self, work: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Starts it on a thread when its turn comes. To end it early, call `stop`."""
        outcome: Future[Value] = Future()
        outcome.set_running_or_notify_cancel()

        def start(turn: Future[None]) -> None:
            if not turn.cancelled():
                self._turns.threads.submit(copy_context().run, self._run, outcome, work, arguments)

        self._ask().add_done_callback(start)
        return outcome

    def stop(self) -> None:
        """Work that waits for a turn ends now, and work that has one at its next pause."""
        self._is_stopped = True
        self._turn.cancel()

    def pause(self) -> None:
        """On the work's own thread: let others go first if its time is up."""
        if perf_counter() - self._since >= _STEP_SECONDS:
            self._seconds += perf_counter() - self._since
            self._ask(releasing=True).result()
            self._since = perf_counter()
        if self._is_stopped:
            raise CancelledError

    def _ask(self, releasing: bool = False) -> Future[None]:
        self._turn = turn = Future[None]()
        if self._is_stopped:
            turn.cancel()
        self._turns.ask(turn, self._seconds < _STEP_SECONDS, releasing)
        return turn

    def _run(self, outcome: Future[Value], work: Callable[..., Value], arguments: tuple[Any, ...]) -> None:
        _share.set(self)
        self._since = perf_counter()
        try:
            try:
                value = work(*arguments)
            finally:
                self._seconds += perf_counter() - self._since
                if not self._turn.cancelled():  # it was stopped while it waited, and so holds none
                    self._turns.release()
            outcome.set_result(value)
        except BaseException as error:
            outcome.set_exception(error)
            del outcome  # or the traceback would make a cycle, which keeps the work's arrays


def pause() -> None:
    """Within a share's work, lets others go first if its time is up. Elsewhere it does nothing."""
    if (share := _share.get()) is not None:
        share.pause()


class SlicedRunner:
    """Within a share's work, cuts a run into short ones and pauses between them."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._rows = runner, _FIRST_ROWS
        self._row_seconds = math.inf

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        share = _share.get()
        if share is None or not len(coded):
            return self._runner.run(coded, explained)
        parts, start = [], 0
        while start < len(coded):
            share.pause()
            rows, started = coded[start : start + self._rows], perf_counter()
            parts.append(self._runner.run(rows, explained))
            start += len(rows)
            if len(rows) == self._rows:
                # The best speed seen, so that a busy machine does not cut runs ever finer.
                self._row_seconds = min(self._row_seconds, (perf_counter() - started) / len(rows))
                self._rows = math.ceil(_STEP_SECONDS / self._row_seconds)
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
