"""What the event loop notes about an answered request, and the queue that it waits in."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from glasswood.columns.coded import Problem
from glasswood.columns.frames import Cells
from glasswood.explain.warnings import CellWarning
from glasswood.predict.model import Model
from glasswood.predict.options import RequestOptions
from glasswood.predict.result import Result
from service.sent import Sent

MOST_WAITING_BYTES = 64 << 20

_BYTES_PER_CELL = 16
_BYTES_PER_REQUEST = 1000


class Answers(msgspec.Struct, gc=False):
    """A slice's `Result` without its explanations, which would be held for nothing."""

    values: np.ndarray
    labels: np.ndarray
    lower: np.ndarray | None
    upper: np.ndarray | None
    warnings: dict[int, list[CellWarning]]
    errors: dict[int, list[Problem]]
    keep: dict[str, Cells] | None

    @classmethod
    def of(cls, result: Result) -> "Answers":
        bounds = result.lower, result.upper
        return cls(result.answer, result.label_numbers, *bounds, result.warnings, result.errors, result.keep)

    def between(self, start: int, stop: int) -> "Answers":
        return Answers(
            self.values[start:stop],
            self.labels[start:stop],
            None if self.lower is None else self.lower[start:stop],
            None if self.upper is None else self.upper[start:stop],
            self.warnings and _between(self.warnings, start, stop),
            self.errors and _between(self.errors, start, stop),
            self.keep and {name: cells[start:stop] for name, cells in self.keep.items()},
        )


def _between(by_row: dict[int, Any], start: int, stop: int) -> dict[int, Any]:
    return {row - start: by_row[row] for row in range(start, stop) if row in by_row}


class Answered(msgspec.Struct, gc=False):
    """One request, or several small ones that were answered together."""

    time: float
    request_ids: list[bytes]
    sizes: list[int]
    """How many rows each has."""
    body_bytes: int
    model: Model
    asked: RequestOptions
    sent: Sent
    slices: list[Answers]

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        return _BYTES_PER_REQUEST + self.body_bytes + _BYTES_PER_CELL * self.n_rows * len(self.model.columns)


class Backlog:
    """Requests that wait for a thread, within a bound on their size. One always fits."""

    def __init__(self) -> None:
        self._waiting, self.n_bytes, self._lock = deque[tuple[Answered, int]](), 0, threading.Lock()

    def offer(self, answered: Answered) -> bool:
        """Whether there was room."""
        size = answered.size
        with self._lock:
            if self._waiting and self.n_bytes + size > MOST_WAITING_BYTES:
                return False
            self._waiting.append((answered, size))
            self.n_bytes += size
        return True

    def drain(self, rows: int) -> Iterator[list[Answered]]:
        """What waits now, about so many rows at a time. Going on to later requests would make tiny lots."""
        count = len(self._waiting)
        while count:
            taken, n_rows, n_bytes = [], 0, 0
            while count and n_rows < rows:
                answered, size = self._waiting.popleft()
                taken.append(answered)
                count, n_rows, n_bytes = count - 1, n_rows + answered.n_rows, n_bytes + size
            with self._lock:
                self.n_bytes -= n_bytes
            yield taken
