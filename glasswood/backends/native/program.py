"""Steps and their scratch memory, and the loop that runs them."""

import ctypes
import inspect
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
from llvmlite import ir

from glasswood.jit.control import span
from glasswood.jit.machine import SIGNATURE, Processor, Trace, addresses
from glasswood.jit.maths import lesser
from glasswood.jit.values import BUILDER, F32, I8, I16, I32, I64, POINTER, Pointer, Value

BLOCK = 512
"""The most rows that go through the steps together."""

LINE = BLOCK + 32
"""From one line to the next. The gap keeps the lines from competing for the same sets of the cache."""

MOST_SCRATCH_BYTES = 64 << 20

# What a kernel's parameters are. A step gives a number, a NumPy array, or a `Scratch` for each.
Int = Annotated[Value, "number", I64]
Float = Annotated[Value, "number", F32]
Ints = Annotated[Pointer, "array", I32]
Floats = Annotated[Pointer, "array", F32]
Lines = Annotated[Pointer, "scratch", F32]
Codes = Annotated[Pointer, "scratch", I16]
Words = Annotated[Pointer, "scratch", I64]

# The first words of the scratch memory.
_FIRST, _COUNT, _CALL = range(3)
_STEP_WORDS = 16


class UnsupportedError(Exception):
    """The model is of a kind or a size that onnxruntime must run."""


@dataclass(frozen=True)
class Scratch:
    """A place in the running thread's own memory."""

    offset: int

    def line(self, number: int) -> "Scratch":
        return Scratch(self.offset + 4 * LINE * int(number))


@dataclass(frozen=True)
class Block:
    """What every kernel is told."""

    rows: Value
    """A whole number of tiles. The last real row is repeated to fill them."""
    lanes: int
    _header: Pointer

    def places(self, width: int | None = None) -> Any:
        """A loop over the rows, a vector or so many at a time."""
        return span(0, self.rows, width or self.lanes)

    @property
    def first(self) -> Value:
        """How many of the call's rows came before."""
        return self._header[_FIRST]

    @property
    def count(self) -> Value:
        """How many of the rows are real."""
        return self._header[_COUNT]

    def given(self, place: Value | int) -> Value:
        """One of the call's numbers."""
        return _pointer(self._header[_CALL], I64)[place]

    def array(self, place: Value | int, element: Any) -> Pointer:
        """The array whose address is one of the call's numbers."""
        return _pointer(self.given(place), element)


def _pointer(address: Value, element: Any) -> Pointer:
    return Pointer(BUILDER.get().inttoptr(address.emitted, POINTER), element)


def records(*fields: np.ndarray | Sequence[float]) -> np.ndarray:
    """int32 [records, fields], for a kernel that reads a few numbers together. Floats keep their bits."""
    arrays = map(np.asarray, fields)
    return np.column_stack(
        [a.astype(np.float32).view(np.int32) if a.dtype.kind == "f" else a.astype(np.int32) for a in arrays]
    )


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts a cache line, since a vector that lies across two takes twice as long to load."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@cache
def _parameters(kernel: Callable[..., None]) -> list[tuple[str, Any]]:
    found = list(inspect.signature(kernel).parameters.values())[1:]
    return [each.annotation.__metadata__ for each in found if each.kind != each.KEYWORD_ONLY]


def _trace(kernel: partial[None], lanes: int, words: Pointer, scratch: Pointer, rows: Value) -> None:
    arguments: list[Value | Pointer] = []
    for place, (kind, element) in enumerate(_parameters(kernel.func)):
        word = words[place]
        if kind == "number":
            arguments.append(word.to(I32).bits_as(F32) if element == F32 else word)
        else:
            arguments.append(
                _pointer(word, element) if kind == "array" else (scratch.of(I8) + word).of(element)
            )
    kernel(Block(rows, lanes, scratch), *arguments)


def _trace_loop(steps: Pointer, scratch: Pointer, n_rows: Value) -> None:
    """`steps` holds the tile and its own length, then for each step a kernel and its arguments."""
    builder, tile = BUILDER.get(), steps[0]
    for first in span(0, n_rows, BLOCK):
        count = lesser(n_rows - first, BLOCK)
        scratch[_FIRST], scratch[_COUNT] = first, count
        rows = (count + tile - 1) & (0 - tile)
        for step in span(2, steps[1], _STEP_WORDS):
            kernel = builder.inttoptr(steps[step].emitted, ir.PointerType(SIGNATURE))
            builder.call(kernel, [(steps + step + 1).address, scratch.address, rows.emitted])


class Program:
    """Built step by step, then compiled, then run from any thread."""

    def __init__(self, processor: Processor, tile: int) -> None:
        """`tile` is how many rows the costliest kernels take at a time."""
        self.processor, self.tile, self.lanes = processor, tile, processor.lanes
        self._steps: list[tuple[Hashable, list[int]]] = []
        self._traces: dict[Hashable, Trace] = {"loop": _trace_loop}
        self._arrays: list[np.ndarray] = []
        self._scratch_bytes = 64

    def scratch(self, n_bytes: int) -> Scratch:
        place = Scratch(self._scratch_bytes)
        self._scratch_bytes += int(n_bytes) + -int(n_bytes) % 64
        if self._scratch_bytes > MOST_SCRATCH_BYTES:
            raise UnsupportedError("it needs too much working memory")
        return place

    def lines(self, count: int) -> Scratch:
        return self.scratch(4 * LINE * count)

    def add(self, kernel: Callable[..., None], *arguments: Any, **variant: Hashable) -> None:
        """`variant` holds the kernel's keyword arguments, for each choice of which it is compiled anew."""
        key = kernel, *variant.items()
        self._traces[key] = partial(_trace, partial(kernel, **variant), self.lanes)
        given = zip(_parameters(kernel), arguments, strict=True)
        self._steps.append(
            (key, [self._word(kind, element, argument) for (kind, element), argument in given])
        )

    def _word(self, kind: str, element: Any, argument: Any) -> int:
        if kind == "scratch":
            return argument.offset
        if kind == "number":
            return int(np.float32(argument).view(np.int32) if element == F32 else argument)
        array = np.ascontiguousarray(argument, np.float32 if element == F32 else np.int32)
        self._arrays.append(array)
        return array.ctypes.data

    def compile(self) -> None:
        found = addresses(self._traces, self.processor)
        steps = ([found[key], *own] + [0] * (_STEP_WORDS - 1 - len(own)) for key, own in self._steps)
        words = [word for step in steps for word in step]
        self._words = (ctypes.c_int64 * (len(words) + 2))(self.tile, len(words) + 2, *words)
        self._loop = _LOOP(found["loop"])

    def run(self, n_rows: int, given: Sequence[int]) -> None:
        """Without the GIL. `given` are the numbers and addresses that `Block.given` reads."""
        if _MEMORY.size < self._scratch_bytes:
            _MEMORY.grow(self._scratch_bytes)
        call = (ctypes.c_int64 * len(given))(*given)
        _MEMORY.header[_CALL] = ctypes.addressof(call)
        self._loop(self._words, _MEMORY.header, n_rows)


_LOOP = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class _Memory(threading.local):
    """A thread's scratch memory, which all programs share, as none reads what it has not written."""

    size = 0

    def grow(self, size: int) -> None:
        self.header = (ctypes.c_int64 * 8).from_buffer(aligned(np.zeros(size, np.uint8)).data)
        self.size = size


_MEMORY = _Memory()
