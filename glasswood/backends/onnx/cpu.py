"""Runs a graph on the CPU, in slices that stay in the cache."""

import numpy as np
from onnx import ModelProto

from glasswood.backends.onnx.footprint import widest_row
from glasswood.backends.onnx.sessions import ort, output_layout, session_options
from glasswood.backends.runner import Outputs, empty_outputs
from glasswood.backends.slices import run_in_slices, usable_cores

_CACHED_NUMBERS = 256 * 1024
_MOST_NUMBERS = 4 * 1024 * 1024
_SLICE_ROWS = (256, 512)  # with fewer, each operator's overhead outweighs the cache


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
        joined = empty_outputs(self._layout, len(coded))

        def fill(rows: slice) -> None:
            for name, array in run_slice(coded[rows]).items():
                joined[name][rows] = array

        run_in_slices(fill, len(coded), self._slice_rows, self._threads)
        return joined
