"""Calls into the CUDA runtime."""

import ctypes
from typing import Any

from glasswood.backends.onnx.nvidia import libraries, library


def call(function: str, *arguments: object) -> None:
    runtime: Any = library(libraries()[0])
    if status := getattr(runtime, function)(*arguments):
        runtime.cudaGetLastError()  # clears it, or onnxruntime would take it for its own next call's
        runtime.cudaGetErrorString.restype = ctypes.c_char_p
        raise RuntimeError(f"{function}: {runtime.cudaGetErrorString(status).decode()}")


def create(function: str, *arguments: object) -> Any:
    """For a function that gives a handle or an address through its first argument."""
    made = ctypes.c_void_p()
    call(function, ctypes.byref(made), *arguments)
    return made
