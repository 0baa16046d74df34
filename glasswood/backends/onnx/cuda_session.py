"""One onnxruntime session on the GPU, with a stream and with buffers for each batch size that it has run."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from onnx import ModelProto, parser

from glasswood.backends.onnx import cuda_runtime
from glasswood.backends.onnx.cuda_buffers import Buffers
from glasswood.backends.onnx.nvidia import PROVIDER
from glasswood.backends.onnx.sessions import ort, session_options
from glasswood.backends.runner import Outputs

_NON_BLOCKING = 1  # the stream does not wait for other libraries' work
_SETTLING_RUNS = 4


class CudaSession:
    """Use it from one thread, and close it."""

    def __init__(self, graph: ModelProto, arena_bytes: int, capture: bool) -> None:
        """`arena_bytes` bounds the weights and the intermediate tensors, which all sizes share."""
        self._graph, self._capture = graph.graph, capture
        self._stream = cuda_runtime.create("cudaStreamCreateWithFlags", _NON_BLOCKING)
        self._buffers: dict[int, Buffers] = {}
        self._bindings: dict[int, tuple[Any, Any]] = {}
        try:
            self._session = _open_session(graph, arena_bytes, capture, self._stream)
        except Exception:
            self.close()
            raise

    @property
    def sizes(self) -> list[int]:
        return list(self._bindings)

    def run(self, size: int, rows: np.ndarray, explained: int, outputs: Outputs) -> None:
        """Fills `outputs`, a batch of `size` at a time. The host copies while the GPU runs the batch before.

        A size's first batch must be full, since what it leaves pads shorter ones.
        """
        if is_new := size not in self._bindings:
            self._bind(size)
        buffers, starts = self._buffers[size], range(0, len(rows), size)
        for turn, start in enumerate(starts):
            buffers.upload(turn, rows[start : start + size], explained)
            if is_new and self._capture and not turn:
                self._settle(self._bindings[size][0])
            self._session.run_with_iobinding(*self._bindings[size])
            buffers.download(turn)
            if turn:
                buffers.collect(turn - 1, outputs, start - size)
        buffers.collect(len(starts) - 1, outputs, starts[-1])
        # Only a replay may skip the wait, at which the arena joins its free blocks.
        if is_new and self._capture:
            self._bindings[size][1].add_run_config_entry("disable_synchronize_execution_providers", "1")

    def close(self) -> None:
        self._bindings.clear()
        self._session = None
        while self._buffers:
            self._buffers.popitem()[1].free()
        cuda_runtime.call("cudaStreamDestroy", self._stream)

    def _settle(self, binding: Any) -> None:
        """A capture may not allocate, and the arena can still be growing after onnxruntime's own two runs."""
        uncaptured = ort.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        for _ in range(_SETTLING_RUNS):
            self._session.run_with_iobinding(binding, uncaptured)

    def _bind(self, size: int) -> None:
        buffers = self._buffers[size] = Buffers(self._graph, size, self._stream)
        buffers.allocate()
        binding, options = self._session.io_binding(), ort.RunOptions()
        options.add_run_config_entry("gpu_graph_id", str(size))
        for packed, bind in ((buffers.inputs, binding.bind_input), (buffers.outputs, binding.bind_output)):
            for name, (offset, shape, dtype) in packed.tensors.items():
                bind(name, "cuda", 0, dtype, shape, packed.on_device.value + offset)
        self._bindings[size] = binding, options


def _open_session(graph: ModelProto, arena_bytes: int, capture: bool, stream: ctypes.c_void_p) -> Any:
    ort.set_default_logger_severity(4)  # the provider would print, in colour, each error that it also raises
    _require_provider()
    options = session_options()
    options.enable_mem_pattern = False  # it would allocate every intermediate tensor a second time
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = {
        "use_tf32": "0",  # its rounding would send rows near a split to another leaf
        "enable_cuda_graph": str(int(capture)),
        "user_compute_stream": str(stream.value),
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
