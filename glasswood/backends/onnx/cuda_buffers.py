"""A batch's way to the GPU and back: one copy in each direction, through pinned memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, ValueInfoProto

from glasswood.backends.onnx import cuda_runtime
from glasswood.backends.onnx.sessions import tensor_layout
from glasswood.backends.runner import Outputs

_TO_DEVICE, _TO_HOST = 1, 2
_UNTIMED = 2  # such an event is quicker
_ALIGNMENT = 256  # as an allocation of its own would have
_TURNS = 2  # the host fills or empties one copy while the GPU works on the other


class Packed:
    """Tensors side by side in one block on the device, and in a pinned copy of it for each turn."""

    def __init__(self, tensors: Sequence[ValueInfoProto], size: int) -> None:
        self.tensors: dict[str, tuple[int, list[int], np.dtype]] = {}
        """Each one's offset, shape and type."""
        self.n_bytes = 0
        for tensor in tensors:
            shape, dtype = tensor_layout(tensor, size)
            self.tensors[tensor.name] = self.n_bytes, shape, dtype
            self.n_bytes += -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        self.on_device: Any = None
        self.pinned: list[Any] = []
        self.arrays: list[Outputs] = []

    def allocate(self) -> None:
        # Not an OrtValue: those come from a pool that doubles as it grows, and is never given back.
        self.on_device = cuda_runtime.create("cudaMalloc", ctypes.c_size_t(self.n_bytes))
        for _ in range(_TURNS):
            self.pinned.append(cuda_runtime.create("cudaMallocHost", ctypes.c_size_t(self.n_bytes)))
            memory = np.ctypeslib.as_array((ctypes.c_byte * self.n_bytes).from_address(self.pinned[-1].value))
            self.arrays.append(
                {
                    name: np.ndarray(shape, dtype, memory, offset)
                    for name, (offset, shape, dtype) in self.tensors.items()
                }
            )

    def free(self) -> None:
        self.arrays.clear()
        cuda_runtime.call("cudaFree", self.on_device)
        for address in self.pinned:
            cuda_runtime.call("cudaFreeHost", address)


class Buffers:
    """Those of one batch size. Uploads and downloads are only queued; `collect` waits."""

    def __init__(self, graph: GraphProto, size: int, stream: ctypes.c_void_p) -> None:
        # The rows go last, so that the upload of a short batch can stop where they do.
        self.inputs = Packed(sorted(graph.input, key=lambda given: given.name == "features"), size)
        self.outputs = Packed(graph.output, size)
        self._size, self._stream = size, stream
        self._downloaded: list[Any] = []

    def allocate(self) -> None:
        self.inputs.allocate()
        self.outputs.allocate()
        for _ in range(_TURNS):
            self._downloaded.append(cuda_runtime.create("cudaEventCreateWithFlags", _UNTIMED))

    def upload(self, turn: int, rows: np.ndarray, explained: int) -> None:
        inputs, arrays = self.inputs, self.inputs.arrays[turn % _TURNS]
        arrays["features"][: len(rows)] = rows
        if "explained" in arrays:
            arrays["explained"][0] = explained
        n_bytes = inputs.tensors["features"][0] + rows.nbytes
        self._copy(inputs.on_device, inputs.pinned[turn % _TURNS], n_bytes, _TO_DEVICE)

    def download(self, turn: int) -> None:
        self._copy(self.outputs.pinned[turn % _TURNS], self.outputs.on_device, self.outputs.n_bytes, _TO_HOST)
        cuda_runtime.call("cudaEventRecord", self._downloaded[turn % _TURNS], self._stream)

    def collect(self, turn: int, outputs: Outputs, first: int) -> None:
        """Copies this turn's batch into `outputs`, from their row `first`."""
        cuda_runtime.call("cudaEventSynchronize", self._downloaded[turn % _TURNS])
        for name, array in self.outputs.arrays[turn % _TURNS].items():
            target = outputs[name][first : first + self._size]
            target[...] = array[: len(target)]

    def free(self) -> None:
        self.inputs.free()
        self.outputs.free()
        for event in self._downloaded:
            cuda_runtime.call("cudaEventDestroy", event)

    def _copy(self, target: ctypes.c_void_p, source: ctypes.c_void_p, n_bytes: int, direction: int) -> None:
        cuda_runtime.call(
            "cudaMemcpyAsync", target, source, ctypes.c_size_t(n_bytes), direction, self._stream
        )


def buffer_bytes(graph: ModelProto, size: int) -> int:
    """What the inputs and outputs of one batch size take on the device."""
    return Packed([*graph.graph.input, *graph.graph.output], size).n_bytes
