"""Runs a graph wholly on an NVIDIA GPU, at a few batch sizes, within a budget of memory."""

import logging
import math
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto

from glasswood.backends.onnx.agreement import differing_output
from glasswood.backends.onnx.cuda_buffers import buffer_bytes
from glasswood.backends.onnx.cuda_session import CudaSession
from glasswood.backends.onnx.footprint import peak_row_bytes, weight_bytes
from glasswood.backends.onnx.nvidia import require_gpu
from glasswood.backends.onnx.sessions import ort, output_layout
from glasswood.backends.runner import Outputs, Runner, empty_outputs
from glasswood.errors import DeviceError

_MB = 1 << 20
_BATCH_SIZES = (256, 2048, 16384)
_FEWEST_ROWS, _MOST_ROWS = 16, 65536
_BATCHES_A_TURN = 8
_BATCH_BYTES = 150 * _MB  # for one graph's batches; a model has up to three graphs
_SPARE_BYTES = 2 * _MB  # for what does not grow with the rows
_FIRST_SAFE_CAPTURE = (1, 32)  # before, a replay could read host memory that had been reused
_OUT_OF_MEMORY = re.compile(
    "out of memory|failed to allocate|available memory of|ALLOC_FAILED", re.IGNORECASE
)

_OWNER = ThreadPoolExecutor(1, thread_name_prefix="glasswood-gpu")
"""The one thread that touches the GPU.

A CUDA graph belongs to the thread that captured it, and a capture fails if another thread allocates or frees
meanwhile, as loading or dropping another model would.
"""


@dataclass
class _Budget:
    limit: float = math.inf
    reserved: int = 0


_BUDGET = _Budget()


def limit_gpu_memory(megabytes: float | None) -> None:
    """Bound what all of this process's graphs take together. Call it before loading any."""
    _BUDGET.limit = math.inf if megabytes is None else megabytes * _MB


class CudaRunner:
    """It is warm once made. Making it raises DeviceError unless every node runs on the GPU, and rightly."""

    def __init__(self, graph: ModelProto, cpu: Runner, sample: np.ndarray) -> None:
        """`cpu` runs the same graph, and `sample` holds coded rows to compare the two on."""
        require_gpu()
        self._layout = output_layout(graph)
        self._resident = _OWNER.submit(_Resident, graph, cpu, sample).result()
        weakref.finalize(self, _release, self._resident)

    @property
    def note(self) -> str:
        """Whether it replays captured graphs and, if not, why."""
        reason = self._resident.why_no_capture
        return f"without capture, as {reason}" if reason else "captured graphs"

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        require_gpu()
        coded, outputs = np.ascontiguousarray(coded, np.float32), empty_outputs(self._layout, len(coded))
        done = 0
        while done < len(coded):  # a few batches at a time, so that other callers get their turn
            rest = {name: array[done:] for name, array in outputs.items()}
            done += _OWNER.submit(self._resident.run, coded[done:], explained, rest).result()
        return outputs


def _release(resident: "_Resident") -> None:
    with suppress(RuntimeError):  # the interpreter is ending
        _OWNER.submit(resident.release)


class _Resident:
    """A graph's session and its share of the budget. Only the owner thread calls it."""

    def __init__(self, graph: ModelProto, cpu: Runner, sample: np.ndarray) -> None:
        self._graph, self._cpu, self._sample = graph, cpu, sample
        self._session: CudaSession | None = None
        is_safe = tuple(map(int, ort.__version__.split(".")[:2])) >= _FIRST_SAFE_CAPTURE
        self.why_no_capture = None if is_safe else f"onnxruntime {ort.__version__} can replay graphs wrongly"
        self._most_rows, self._arena_bytes, self._reserved = _plan(graph, _BUDGET.limit - _BUDGET.reserved)
        self._checked_size(1)
        _BUDGET.reserved += self._reserved

    def run(self, rows: np.ndarray, explained: int, outputs: Outputs) -> int:
        """Answers the first rows, and says how many."""
        session, size = self._checked_size(len(rows))
        rows = rows[: size * _BATCHES_A_TURN]
        try:
            session.run(size, rows, explained, outputs)
        except Exception as error:  # onnxruntime's errors share no base class
            raise DeviceError(f"the GPU failed: {_brief(error)}") from None
        return len(rows)

    def release(self) -> None:
        _BUDGET.reserved -= self._reserved
        self._close()

    def _close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            with suppress(RuntimeError):  # a GPU that has failed refuses even to free
                session.close()

    def _checked_size(self, n_rows: int) -> tuple[CudaSession, int]:
        """The batch size for so many rows, opened if it is new. One that fails gives way to the next best."""
        before, retreat = (self._most_rows, self.why_no_capture), None
        while True:
            size = next((size for size in _sizes(self._most_rows) if size >= n_rows), self._most_rows)
            try:
                session = self._open(size)
                break
            except Exception as error:
                fault = _brief(error)
            self._close()  # a failure leaves its arena full, or its capture broken
            if not (retreat := self._retreat(size, fault)):
                self._most_rows, self.why_no_capture = before  # the cause may pass, as when the GPU is full
                raise DeviceError(f"cannot run on CUDA: {fault}")
        if retreat:
            logging.getLogger("glasswood").warning("the GPU goes on %s", retreat)
        return session, size

    def _retreat(self, size: int, fault: str) -> str | None:
        """Gives up capture or this size, and says which, unless there is nothing left to try."""
        if fault != "out of memory" and not self.why_no_capture:
            self.why_no_capture = f"a captured graph failed: {fault}"
            return f"without capture, as {self.why_no_capture}"
        if size <= (_FEWEST_ROWS if fault == "out of memory" else _BATCH_SIZES[0]):
            return None
        self._most_rows = size // 2
        return f"with batches of up to {self._most_rows} rows, as {size} failed: {fault}"

    def _open(self, size: int) -> CudaSession:
        if self._session and size > max(self._session.sizes):
            self._close()  # the arena's blocks can be split but not joined, so the largest size goes first
        if self._session is None:
            self._session = CudaSession(self._graph, self._arena_bytes, capture=not self.why_no_capture)
        if size not in self._session.sizes:
            for checked in [size, *self._session.sizes]:  # one capture can spoil another
                self._check(self._session, checked)
        return self._session

    def _check(self, session: CudaSession, size: int) -> None:
        """A replay that has gone wrong raises nothing, so full batches are held against the CPU."""
        layout, rng = output_layout(self._graph), np.random.default_rng(size)
        last, likeliest = layout["answer"].shape[1] - 1, -1 if "likeliest" in layout else 0
        for explained, count in ((0, size), (last, size), (likeliest, 2 * size + 1)):
            picks, found = rng.integers(len(self._sample), size=count), empty_outputs(layout, count)
            session.run(size, self._sample[picks], explained, found)
            if name := differing_output(self._cpu.run(self._sample, explained), found, picks):
                raise DeviceError(f"its {name} differs from the CPU's")


def _sizes(most_rows: int) -> list[int]:
    return [*(size for size in _BATCH_SIZES if size < most_rows), most_rows]


def _plan(graph: ModelProto, available: float) -> tuple[int, int, int]:
    """The largest batch, the bytes of the session's arena, and those bytes with every size's buffers."""
    fixed = weight_bytes(graph) + _SPARE_BYTES
    # onnxruntime orders the nodes its own way, kernels need scratch space, and the arena has gaps.
    row_bytes = math.ceil(2.5 * peak_row_bytes(graph))
    # As the budget runs low, graphs take smaller batches, which leaves room for the next model or version.
    allowed, rows = min(_BATCH_BYTES, (available - fixed) / 8), _MOST_ROWS
    while True:
        batch_bytes = rows * row_bytes + sum(buffer_bytes(graph, size) for size in _sizes(rows))
        if batch_bytes <= allowed or rows == _FEWEST_ROWS:
            break
        rows //= 2
    if fixed + batch_bytes > available:
        raise DeviceError(
            f"cannot run on CUDA: it needs {(fixed + batch_bytes) / _MB:.1f} MB, and --gpu-memory-mb leaves "
            f"{available / _MB:.1f} MB in this worker"
        )
    return rows, fixed + rows * row_bytes, fixed + batch_bytes


def _brief(error: Exception) -> str:
    text = " ".join(str(error).split())
    if _OUT_OF_MEMORY.search(text):
        return "out of memory"
    if "assigned to the default CPU EP" in text:
        return "one of its operators has no CUDA kernel"
    return found[1] if (found := re.search(r"(CUDA failure \d+: [^;]*\w)", text)) else text[-300:]
