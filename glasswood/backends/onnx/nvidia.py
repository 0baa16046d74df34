"""What NVIDIA's driver and libraries offer this process, or the reason that CUDA cannot be used."""

import ctypes
import io
import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from glasswood.errors import DeviceError

PROVIDER = "CUDAExecutionProvider"

_LEAST_CAPABILITY = (7, 5)  # the wheel has no kernels for older GPUs
_CAPABILITY_ATTRIBUTES = (75, 76)  # the driver's numbers for its major and minor part
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    memory_bytes: int
    driver_cuda: tuple[int, int]
    """The newest version of CUDA that the driver supports."""


def _ort() -> Any:
    """Imported late, as a machine with no driver may never need it."""
    return import_module("glasswood.backends.onnx.sessions").ort


def _cuda_version() -> int:
    return int((getattr(_ort(), "cuda_version", "") or "13").partition(".")[0])


@cache
def libraries() -> list[str]:
    """The files that the CUDA provider loads, the CUDA runtime first."""
    versions = dict.fromkeys(["cudart", "cublasLt", "cublas"], _cuda_version()) | {"cudnn": 9}
    if sys.platform == "win32":
        return [f"{name}64_{version}.dll" for name, version in versions.items()]
    return [f"lib{name}.so.{version}" for name, version in (versions | {"curand": 10}).items()]


def why_no_gpu() -> str | None:
    """The reason that CUDA cannot even be tried here, if there is one."""
    fault, process = _first_look()
    if fault is None and process != os.getpid():
        # A forked child inherits neither a usable driver nor the GPU's thread, and would wait for ever.
        return "this process was forked from one that had opened the GPU; start it with 'spawn' instead"
    return fault


def require_gpu() -> None:
    if reason := why_no_gpu():
        raise DeviceError(f"cannot run on CUDA: {reason}")


@cache
def _first_look() -> tuple[str | None, int]:
    return _fault(), os.getpid()


def _fault() -> str | None:
    if library(_DRIVER) is None:
        return "no NVIDIA driver is installed"
    if PROVIDER not in _ort().get_available_providers():
        return "this onnxruntime has no CUDA support; install onnxruntime-gpu, and not onnxruntime beside it"
    if (gpu := first_gpu()) is None:
        return "the NVIDIA driver sees no GPU"
    if gpu.capability < _LEAST_CAPABILITY:
        found, least = dotted(gpu.capability), dotted(_LEAST_CAPABILITY)
        return f"the {gpu.name} has compute capability {found}, and onnxruntime needs {least} or more"
    if gpu.driver_cuda[0] < (needed := _cuda_version()):
        return f"the NVIDIA driver supports CUDA {dotted(gpu.driver_cuda)}; install one for CUDA {needed}"
    if missing := missing_libraries():
        return (
            f"{', '.join(missing)} cannot be loaded; install the `cuda` extra: pip install 'glasswood[cuda]'"
        )
    return None


def first_gpu() -> Gpu | None:
    driver, count, device = library(_DRIVER), ctypes.c_int(), ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return None
    driver.cuDeviceGet(ctypes.byref(device), 0)
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    for part, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, device)
    driver_cuda = version.value // 1000, version.value % 1000 // 10
    return Gpu(name.value.decode(), (major.value, minor.value), memory.value, driver_cuda)


def missing_libraries() -> list[str]:
    with redirect_stdout(io.StringIO()):  # it prints what it cannot find
        _ort().preload_dlls()  # pip's copies are not on the loader's path
    return [name for name in libraries() if library(name) is None]


@cache
def library(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name)
    except OSError:
        return None


def dotted(version: tuple[int, int]) -> str:
    return ".".join(map(str, version))
