"""Shares a large batch among the cores."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def usable_cores() -> int:
    """The cores that this process may use: its affinity, and a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    root = Path("/sys/fs/cgroup")
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such cgroup version, or no limit
            quota, period = (int(word) for name in names for word in (root / name).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool a process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="glasswood-cpu")


def run_in_slices(run: Callable[[slice], None], n_rows: int, slice_rows: int, threads: int) -> None:
    starts = range(0, n_rows, slice_rows)
    waiting = iter(starts)  # shared: each thread takes the next slice when it is free

    def work() -> None:
        for start in waiting:
            run(slice(start, start + slice_rows))

    helpers = [_helpers(os.getpid()).submit(work) for _ in range(min(threads, len(starts)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
