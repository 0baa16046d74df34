"""Timing on a noisy machine."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def median_seconds(
    calls: Mapping[str, Callable[[], object]],
    *,
    clock: Callable[[], float] = time.perf_counter,
    rounds: int = 7,
    seconds_per_round: float = 0.1,
) -> dict[str, float]:
    """Each call's median time. The calls take turns, so that a slow spell falls on them all alike."""
    timings: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            end = clock() + seconds_per_round
            while (start := clock()) < end:
                call()
                timings[name].append(clock() - start)
    return {name: median(seconds) for name, seconds in timings.items()}
