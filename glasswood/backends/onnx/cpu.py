"""Runs a graph on the CPU, in slices that stay in the cache."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from onnx import ModelProto

from glasswood.backends.onnx.footprint import widest_row
from glasswood.backends.onnx.sessions import empty_outputs, ort, output_layout, session_options
from glasswood.backends.runner import Outputs

_CACHED_NUMBERS = 256 * 1024
_MOST_NUMBERS = 4 * 1024 * 1024
_SLICE_ROWS = (256, 512)  # with fewer, each operator's overhead outweighs the cache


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


class CpuRunner:
    def __init__(self, graph: ModelProto, threads: int | None = None) -> None:
        self._session = ort.InferenceSession(
            graph.SerializeToString(), session_options(), providers=["CPUExecutionProvider"]
        )
        self._layout = output_layout(graph)
        self._names = list(self._layout)
        self._explains = len(graph.graph.input) > 1
        self._threads = threads or usable_cores()
        width = widest_row(graph)
        rows = min(max(_CACHED_NUMBERS // width, _SLICE_ROWS[0]), _SLICE_ROWS[1], _MOST_NUMBERS // width)
        self._slice_rows = max(rows - rows % 64, 64)

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        fixed = {"explained": np.array([explained], dtype=np.int64)} if self._explains else {}

        def run_slice(rows: np.ndarray) -> Outputs:
            return dict(
                zip(self._names, self._session.run(self._names, {"features": rows, **fixed}), strict=True)
            )

        if 0 < len(coded) <= self._slice_rows:
            return run_slice(coded)
        joined, starts = empty_outputs(self._layout, len(coded)), range(0, len(coded), self._slice_rows)
        waiting = iter(starts)  # shared: each thread takes the next slice when it is free

        def work() -> None:
            for start in waiting:
                rows = slice(start, start + self._slice_rows)
                for name, array in run_slice(coded[rows]).items():
                    joined[name][rows] = array

        n_helpers = min(self._threads, len(starts)) - 1
        helpers = [_helpers(os.getpid()).submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return joined
