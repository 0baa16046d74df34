"""Joins small requests and cuts large ones, so that work on them is neither row by row nor long."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from glasswood.predict.result import Result
from service.recording.answered import Answered, Answers


@dataclass(frozen=True)
class Block:
    """Rows that were sent in one form, with the same options, and answered by one version."""

    like: Answered
    """One of the requests, for what they share."""
    times: np.ndarray
    request_ids: list[bytes]
    request_numbers: np.ndarray
    """Each row's place in `request_ids`."""
    places: np.ndarray
    """Each row's place in its request."""
    rows: Any
    """A list of rows, or an Arrow table."""
    result: Result


_Part = tuple[Answered, int, Any, Answers]
"""Some of a request's rows: the place of the first, the rows, and their answers."""


def blocks(requests: Iterable[Answered], most_rows: int) -> Iterator[Block]:
    alike = defaultdict(list)
    for answered in requests:
        sent, asked = answered.sent, answered.asked
        n_rows = answered.n_rows
        is_whole = len(answered.sizes) > 1 or (n_rows <= most_rows and len(answered.slices) == 1)
        if is_whole and type(rows := sent.rows(0, n_rows)) is list:
            shared = asked.keep, asked.threshold, asked.interval, asked.allow_absent
            alike[answered.model, tuple(sent.names), shared].append((answered, 0, rows, answered.slices[0]))
        else:
            yield from (_joined([part]) for part in _cut(answered, most_rows))
    yield from map(_joined, alike.values())


def _cut(answered: Answered, most_rows: int) -> Iterator[_Part]:
    first = 0
    for answers in answered.slices:
        for start in range(0, len(answers.values), most_rows):
            stop = min(start + most_rows, len(answers.values))
            rows = answered.sent.rows(first + start, first + stop)
            yield answered, first + start, rows, answers.between(start, stop)
        first += len(answers.values)


def _joined(parts: list[_Part]) -> Block:
    requests, first_rows, rows, answers = zip(*parts, strict=True)
    sizes = np.array([len(own.values) for own in answers])
    starts = np.cumsum(sizes) - sizes
    warnings, errors = dict[int, Any](), dict[int, Any]()
    for start, own in zip(starts.tolist(), answers, strict=True):
        if own.warnings or own.errors:
            warnings |= {start + row: found for row, found in own.warnings.items()}
            errors |= {start + row: found for row, found in own.errors.items()}
    values, labels = (
        np.concatenate([getattr(own, name) for own in answers]) for name in ("values", "labels")
    )
    result = Result(requests[0].model.classes, values, labels, labels, lambda: warnings, errors)
    if answers[0].lower is not None:
        result.lower = np.concatenate([own.lower for own in answers])
        result.upper = np.concatenate([own.upper for own in answers])
    result.keep = {name: _chained([own.keep[name] for own in answers]) for name in answers[0].keep or ()}
    request_ids = [each for own in requests for each in own.request_ids]
    # Only a request that is alone in its block can have been cut.
    counts = sizes if len(request_ids) == 1 else np.array([size for own in requests for size in own.sizes])
    numbers = np.repeat(np.arange(len(counts)), counts)
    return Block(
        requests[0],
        np.repeat([own.time for own in requests], sizes),
        request_ids,
        numbers,
        np.arange(len(numbers)) + first_rows[0] - (np.cumsum(counts) - counts)[numbers],
        _chained(rows),
        result,
    )


def _chained(parts: Any) -> Any:
    """Only lists are ever joined."""
    return parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
