"""One onnxruntime session on the GPU, with memory at fixed addresses for each batch size that it has run."""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, parser

from glasswood.backends.onnx.nvidia import LIBRARIES, PROVIDER, library
from glasswood.backends.onnx.sessions import ort, session_options, tensor_layout
from glasswood.backends.runner import Outputs

_TO_DEVICE, _TO_HOST = 1, 2


class CudaSession:
    """Use it from one thread, and close it."""

    def __init__(self, graph: ModelProto, arena_bytes: int, capture: bool) -> None:
        """`arena_bytes` bounds the weights and the intermediate tensors, which all sizes share."""
        self._graph, self._session = graph.graph, _open_session(graph, arena_bytes, capture)
        self._addresses: dict[tuple[int, str], ctypes.c_void_p] = {}
        self._bindings: dict[int, tuple[Any, Any]] = {}

    @property
    def sizes(self) -> list[int]:
        return list(self._bindings)

    def run(self, size: int, rows: np.ndarray, explained: int, outputs: Outputs) -> None:
        """Fills `outputs`. A size's first run must be full, since what it leaves pads shorter ones."""
        if size not in self._bindings:
            self._bind(size)
        inputs = {"features": rows, "explained": np.array([explained], np.int64)}
        for given in self._graph.input:
            array = inputs[given.name]
            _copy(self._addresses[size, given.name], _address(array), array.nbytes, _TO_DEVICE)
        # An upload may return before its bytes arrive, and onnxruntime's stream would not wait for them.
        _call("cudaStreamSynchronize", None)
        self._session.run_with_iobinding(*self._bindings[size])
        for name, array in outputs.items():
            _copy(_address(array), self._addresses[size, name], array.nbytes, _TO_HOST)

    def close(self) -> None:
        self._bindings.clear()
        self._session = None
        while self._addresses:
            _call("cudaFree", self._addresses.popitem()[1])

    def _bind(self, size: int) -> None:
        binding, options = self._session.io_binding(), ort.RunOptions()
        options.add_run_config_entry("gpu_graph_id", str(size))
        for tensors, bind in (
            (self._graph.input, binding.bind_input),
            (self._graph.output, binding.bind_output),
        ):
            for tensor in tensors:
                # Not an OrtValue: those come from a pool that doubles as it grows, and is never given back.
                address = self._addresses[size, tensor.name] = ctypes.c_void_p()
                _call("cudaMalloc", ctypes.byref(address), ctypes.c_size_t(_bytes(tensor, size)))
                shape, dtype = tensor_layout(tensor, size)
                bind(tensor.name, "cuda", 0, dtype, shape, address.value)
        self._bindings[size] = binding, options


def buffer_bytes(graph: ModelProto, size: int) -> int:
    """What the inputs and outputs of one batch size take."""
    return sum(_bytes(tensor, size) for tensor in (*graph.graph.input, *graph.graph.output))


def _bytes(tensor: ValueInfoProto, size: int) -> int:
    shape, dtype = tensor_layout(tensor, size)
    return math.prod(shape) * dtype.itemsize


def _open_session(graph: ModelProto, arena_bytes: int, capture: bool) -> Any:
    ort.set_default_logger_severity(4)  # the provider would print, in colour, each error that it also raises
    _require_provider()
    options = session_options()
    options.enable_mem_pattern = False  # it would allocate every intermediate tensor a second time
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = {
        "use_tf32": "0",  # its rounding would send rows near a split to another leaf
        "enable_cuda_graph": str(int(capture)),
        "arena_extend_strategy": "kSameAsRequested",
        "gpu_mem_limit": str(arena_bytes),
    }
    return ort.InferenceSession(
        graph.SerializeToString(), options, providers=[(PROVIDER, provider)], enable_fallback=False
    )


@cache
def _require_provider() -> None:
    """onnxruntime drops a provider that fails to load, and then reports its nodes as having no kernel."""
    trivial = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> probe (float[1] x) => (float[1] y) { y = Abs(x) }'
    )
    session = ort.InferenceSession(
        trivial.SerializeToString(), session_options(), providers=[PROVIDER], enable_fallback=False
    )
    if PROVIDER not in session.get_providers():
        raise RuntimeError("onnxruntime's CUDA provider does not load; pip install 'glasswood[cuda]'")


def _address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def _copy(target: ctypes.c_void_p, source: ctypes.c_void_p, n_bytes: int, direction: int) -> None:
    _call("cudaMemcpy", target, source, ctypes.c_size_t(n_bytes), direction)


def _call(function: str, *arguments: object) -> None:
    runtime: Any = library(LIBRARIES[0])
    if status := getattr(runtime, function)(*arguments):
        runtime.cudaGetLastError()  # clears it, or onnxruntime would take it for its own next call's
        runtime.cudaGetErrorString.restype = ctypes.c_char_p
        raise RuntimeError(f"{function}: {runtime.cudaGetErrorString(status).decode()}")
