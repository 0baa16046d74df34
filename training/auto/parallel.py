"""Runs fits that use one core each side by side."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import TypeVar

from glasswood.backends.slices import usable_cores
from training.base.job import Job

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

ON_ONE_CORE = "hist-gb"
"""The one family that does not spread a fit over the cores itself."""


def in_turns(count: int) -> int:
    """How many of this many fits a core takes one after another."""
    return math.ceil(count / usable_cores())


def side_by_side(fit: Callable[[Item, Job], Outcome], items: Sequence[Item], job: Job) -> list[Outcome]:
    if len(items) == 1:
        return [fit(items[0], job)]
    stop = Event()
    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            return list(pool.map(fit, items, [replace(job, stop=stop)] * len(items)))
        finally:
            stop.set()  # Ctrl-C reaches only this thread
