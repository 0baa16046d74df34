"""The one place where onnxruntime is imported and set up."""

import os
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

# Read at import. Glasswood sends nothing anywhere.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

__all__ = ["Outputs", "Runner", "joined_slices", "ort", "output_layout", "session_options", "tensor_layout"]

Outputs = dict[str, np.ndarray]
"""A graph's outputs by name, each with rows on its first axis."""


class Runner(Protocol):
    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        """Any number of rows, from any thread. The arrays returned are the caller's."""


def session_options() -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 4  # failures are raised, with their reason
    # Slices run side by side instead: that scales better, and no thread spins.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return options


def output_layout(graph: ModelProto) -> Outputs:
    """The graph's outputs for no rows."""
    return {output.name: np.empty(*tensor_layout(output, 0)) for output in graph.graph.output}


def tensor_layout(tensor: ValueInfoProto, rows: int) -> tuple[list[int], np.dtype]:
    kind = tensor.type.tensor_type
    return [dim.dim_value or rows for dim in kind.shape.dim], helper.tensor_dtype_to_np_dtype(kind.elem_type)


def joined_slices(
    run: Callable[[np.ndarray], Outputs],
    coded: np.ndarray,
    layout: Outputs,
    slice_rows: int,
    spread: Callable[[Callable[[int], None], range], None] | None = None,
) -> Outputs:
    """Run at most `slice_rows` at a time. `spread` may do the slices in any order."""
    if 0 < len(coded) <= slice_rows:
        return run(coded)
    joined = {name: np.empty((len(coded), *array.shape[1:]), array.dtype) for name, array in layout.items()}

    def fill(start: int) -> None:
        for name, array in run(coded[start : start + slice_rows]).items():
            joined[name][start : start + slice_rows] = array

    starts = range(0, len(coded), slice_rows)
    if spread is None:
        for start in starts:
            fill(start)
    else:
        spread(fill, starts)
    return joined
