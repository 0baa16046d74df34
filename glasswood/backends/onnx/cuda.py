"""Runs a graph wholly on an NVIDIA GPU, as CUDA graphs over a few batch sizes."""

import ctypes
import io
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from functools import cache
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto

from glasswood.backends.onnx.agreement import differing_output
from glasswood.backends.onnx.footprint import widest_row
from glasswood.backends.onnx.sessions import (
    Outputs,
    Runner,
    joined_slices,
    ort,
    output_layout,
    session_options,
    tensor_layout,
)
from glasswood.errors import DeviceError

_PROVIDER = "CUDAExecutionProvider"
_BATCH_SIZES = (256, 2048, 16384, 65536)
_MOST_NUMBERS = 1 << 27  # in one tensor: 512 MB


_OWNER = ThreadPoolExecutor(1, thread_name_prefix="glasswood-gpu")
"""The one thread that touches the GPU.

A CUDA graph belongs to the thread that captured it, and a capture fails if another thread allocates or frees
meanwhile, as loading or dropping another model would.
"""


def why_no_gpu() -> str | None:
    """The reason that CUDA cannot even be tried here, if there is one."""
    fault, process = _first_look()
    if fault is None and process != os.getpid():
        # A forked child inherits neither a usable driver nor the owner's thread, and would wait for ever.
        return "this process was forked from one that had opened the GPU; start it with 'spawn' instead"
    return fault


@cache
def _first_look() -> tuple[str | None, int]:
    return _driver_fault(), os.getpid()


def _driver_fault() -> str | None:
    if _PROVIDER not in ort.get_available_providers():
        return "this onnxruntime has no CUDA support; install onnxruntime-gpu, and not onnxruntime beside it"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    count = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return "the NVIDIA driver sees no GPU"
    return None


def _require_gpu() -> None:
    if reason := why_no_gpu():
        raise DeviceError(f"cannot run on CUDA: {reason}")


@cache
def _load_libraries() -> None:
    with redirect_stdout(io.StringIO()):  # it prints what it cannot find; the session's error says so too
        ort.preload_dlls()


class _Batch:
    """Device memory at fixed addresses for one batch size, and the CUDA graph that reads and writes it.

    Each size has a session of its own. Some kernels stage their arguments in host memory that a replay reads
    again. Capturing a second `gpu_graph_id` in the session overwrites that, and answers go wrong silently.
    """

    def __init__(self, graph: ModelProto, size: int) -> None:
        self._session = _open_session(graph)
        self._binding = self._session.io_binding()
        self._inputs = {given.name: _on_device(given, size) for given in graph.graph.input}
        self._outputs = {output.name: _on_device(output, size) for output in graph.graph.output}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, value in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)
        self._padded = np.zeros(self._inputs["features"].shape(), np.float32)
        self._explained: int | None = None
        for _ in range(2):  # the first run captures, the second replays
            self.run(self._padded, -1)

    def run(self, rows: np.ndarray, explained: int) -> Outputs:
        count = len(rows)
        if count < len(self._padded):
            self._padded[:count] = rows
            rows = self._padded
        self._inputs["features"].update_inplace(rows)
        if explained != self._explained and "explained" in self._inputs:
            self._inputs["explained"].update_inplace(np.array([explained], dtype=np.int64))
            self._explained = explained
        self._session.run_with_iobinding(self._binding)
        return {name: value.numpy()[:count] for name, value in self._outputs.items()}


def _on_device(tensor: ValueInfoProto, rows: int) -> Any:
    return ort.OrtValue.ortvalue_from_shape_and_type(*tensor_layout(tensor, rows), "cuda", 0)


def _open_session(graph: ModelProto) -> Any:
    options = session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = {
        "use_tf32": "0",  # its rounding would send rows near a split to another leaf
        "enable_cuda_graph": "1",
        "arena_extend_strategy": "kSameAsRequested",
    }
    session = ort.InferenceSession(
        graph.SerializeToString(), options, providers=[(_PROVIDER, provider)], enable_fallback=False
    )
    if session.get_providers()[0] != _PROVIDER:
        raise RuntimeError("the CUDA libraries did not load")
    return session


class CudaRunner:
    """It is warm once made. Making it raises DeviceError unless every node runs on the GPU, and rightly."""

    def __init__(self, graph: ModelProto, cpu: Runner, sample: np.ndarray) -> None:
        """`cpu` runs the same graph, and `sample` holds coded rows to compare the two on."""
        _require_gpu()
        most_rows = max(_MOST_NUMBERS // widest_row(graph), _BATCH_SIZES[0])
        self._batches: dict[int, _Batch] = {}
        weakref.finalize(self, _release, self._batches)
        sizes = [size for size in _BATCH_SIZES if size <= most_rows]
        try:
            _OWNER.submit(self._capture, graph, sizes).result()
        except Exception as error:  # onnxruntime's errors share no base class
            reason = " ".join(str(error).split())[-300:]
            raise DeviceError(
                f"cannot run on CUDA ({reason}); the libraries come with the `cuda` extra"
            ) from None
        self._sizes, self._layout = sorted(self._batches), output_layout(graph)
        self._check_against(cpu, sample)

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        _require_gpu()

        def run_slice(rows: np.ndarray) -> Outputs:
            size = next(size for size in self._sizes if size >= len(rows))
            return _OWNER.submit(self._batches[size].run, rows, explained).result()

        return joined_slices(run_slice, np.ascontiguousarray(coded), self._layout, self._sizes[-1])

    def _check_against(self, cpu: Runner, sample: np.ndarray) -> None:
        """A replay that has gone wrong raises nothing, so each one is held against the CPU."""
        expected = cpu.run(sample, 0)
        for size in self._sizes:
            found = self.run(np.resize(sample, (size, sample.shape[1])), 0)
            if name := differing_output(
                expected, {key: array[: len(sample)] for key, array in found.items()}
            ):
                raise DeviceError(f"cannot run on CUDA: its {name} differs from the CPU's")

    def _capture(self, graph: ModelProto, sizes: list[int]) -> None:
        _load_libraries()
        for size in sizes:
            self._batches[size] = _Batch(graph, size)


def _release(batches: dict[int, _Batch]) -> None:
    with suppress(RuntimeError):  # the interpreter is ending
        _OWNER.submit(batches.clear)
