"""A kernel on its own, called from Python."""

import ctypes
import inspect
from array import array
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Annotated, Any

import numpy as np

from glasswood.jit.machine import addresses, this_processor
from glasswood.jit.values import BUILDER, F32, F64, I8, I32, I64, POINTER, Pointer, Value

# What a kernel's parameters are.
Int = Annotated[Value, None, None]
Bytes = Annotated[Pointer, I8, np.uint8]
Ints = Annotated[Pointer, I32, np.int32]
Longs = Annotated[Pointer, I64, np.int64]
Floats = Annotated[Pointer, F32, np.float32]
Doubles = Annotated[Pointer, F64, np.float64]

_TYPES = None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
_FEW_ROWS = 256


def address(cells: Any) -> int:
    """Of a NumPy array's first element."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(cells))  # a third of the time of `.ctypes`
    except (TypeError, ValueError):  # it is read-only, empty or not in C order
        return cells.ctypes.data


def local(element: Any, count: Value | int) -> Pointer:
    """An array on the stack. Make it outside any loop."""
    size = count.emitted if isinstance(count, Value) else count
    slot = BUILDER.get().alloca(element, size)
    slot.type = POINTER
    return Pointer(slot, element)


class Kernel:
    """`trace(*constants, n_rows, *given, **variant)`, compiled once a process for each variant.

    The constants are arrays and whole numbers. So is what a call gives, but its arrays are neither converted
    nor checked. It returns the whole number that `trace` does, if any.
    """

    def __init__(self, trace: Callable[..., Value | None], *constants: Any, **variant: Hashable) -> None:
        self._trace = trace
        self._variant: dict[str, Any] = variant
        self._constants = [
            constant if dtype is None else np.ascontiguousarray(constant, dtype)
            for (_, dtype), constant in zip(_parameters(trace), constants, strict=False)
        ]
        words = [address(each) if isinstance(each, np.ndarray) else each for each in self._constants]
        self._words = (ctypes.c_int64 * len(words))(*words)
        key = trace, *variant.items()
        whole = partial(_trace_call, partial(trace, **variant), len(words))
        start = addresses({key: whole}, this_processor())[key]
        # Getting the GIL back from a busy thread would take far longer than a few rows do.
        self._with_gil, self._without_gil = (
            ctypes.PYFUNCTYPE(*_TYPES)(start),
            ctypes.CFUNCTYPE(*_TYPES)(start),
        )

    def __call__(self, n_rows: int, *given: Any) -> int:
        return self.run(n_rows, *[address(each) if isinstance(each, np.ndarray) else each for each in given])

    def run(self, n_rows: int, *given: int) -> int:
        """The same with addresses alone, for a caller that counts each microsecond."""
        words = array("q", given)
        function = self._with_gil if n_rows <= _FEW_ROWS else self._without_gil
        function(self._words, words.buffer_info()[0], n_rows)
        return words[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Kernel, **self._variant), (self._trace, *self._constants)


@cache
def _parameters(trace: Callable[..., Any]) -> list[tuple[Any, Any]]:
    found = inspect.signature(trace).parameters.values()
    return [each.annotation.__metadata__ for each in found if each.kind != each.KEYWORD_ONLY]


def _trace_call(
    trace: partial[Value | None], n_constants: int, constants: Pointer, given: Pointer, n_rows: Value
) -> None:
    kinds = _parameters(trace.func)
    words = [constants[place] for place in range(n_constants)]
    words += [n_rows, *(given[place] for place in range(len(kinds) - n_constants - 1))]
    arguments = [
        word if element is None else Pointer(BUILDER.get().inttoptr(word.emitted, POINTER), element)
        for word, (element, _) in zip(words, kinds, strict=True)
    ]
    if (result := trace(*arguments)) is not None:
        given[0] = result
