"""The one place where onnxruntime is imported and set up."""

import os
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from glasswood.backends.runner import Outputs

# Read at import. Glasswood sends nothing anywhere.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

__all__ = ["ort", "output_layout", "session_options", "tensor_layout"]


def session_options() -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 4  # failures are raised, with their reason
    # Slices run side by side instead: that scales better, and no thread spins.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # It folds a lone term's division into the next product, which rounds otherwise and so breaks ties.
    options.add_session_config_entry("optimization.disable_specified_optimizers", "MatMulScaleFusion")
    return options


def output_layout(graph: ModelProto) -> Outputs:
    """The graph's outputs for no rows."""
    return {output.name: np.empty(*tensor_layout(output, 0)) for output in graph.graph.output}


def tensor_layout(tensor: ValueInfoProto, rows: int) -> tuple[list[int], np.dtype]:
    kind = tensor.type.tensor_type
    return [dim.dim_value or rows for dim in kind.shape.dim], helper.tensor_dtype_to_np_dtype(kind.elem_type)
