"""Compiles stand-ins for NVIDIA's libraries, over which onnxruntime's real CUDA provider loads.

The C files hold the functions that must do something. The rest are generated from the names that
the provider asks for: one that creates a handle gives one, one that computes is counted, and all succeed.
"""

import ctypes
import mmap
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

_HERE = Path(__file__).parent
_RUNTIME = "libcudart.so.13"
# Library: its hand-written part, and what its functions are called. The runtime is first, as others link it.
_LIBRARIES = {
    _RUNTIME: ("runtime.c", r"(__)?cuda[A-Z]"),
    "libcuda.so.1": ("driver.c", r"cu[A-Z]"),
    "libcublasLt.so.13": (None, r"cublasLt"),
    "libcublas.so.13": (None, r"cublas(?!Lt)"),
    "libcurand.so.10": (None, r"curand"),
    "libcudnn.so.9": (None, r"cudnn"),
}
_BODIES = {
    r"cudnnGetVersion": "long {}(void) {{ return 91000; }}",
    r"cudnnGetReduction\w+Size": "int {}(long a, long b, long c, long d, long *n) {{ return *n = 0; }}",
    r"Create(?!.*Pool)": "int {}(void **handle) {{ static long last; *handle = (void *)++last; return 0; }}",
    r"(?i)gemm|geam|matmul$|launch|memset|memcpy|cudnn(Reduce|Add)Tensor|Forward$": (
        "int stand_in_launch(void); int {}(void) {{ return stand_in_launch(); }}"
    ),
    r"": "int {}(void) {{ return 0; }}",
}


class Counters(ctypes.Structure):
    """What one process has asked of the GPU. runtime.c says what each field means."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("allocated", "peak", "refused_allocations", "launches", "uploads", "downloads", "waits"),
            *("captures", "replays", "replayed_launches", "illegal_calls", "stale_replays"),
            *("capacity", "captures_to_break"),
        )
    )

    @classmethod
    def in_file(cls, path):
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))


def build(folder):
    """Gives the libraries' paths. The driver has a folder to itself, so that it can be found alone."""
    names, paths = _wanted_functions(), []
    for library, (written, pattern) in _LIBRARIES.items():
        source = (_HERE / written).read_text() if written else ""
        for name in names:
            if re.match(pattern, name) and not re.search(rf"\b{name}\(", source):
                source += (
                    next(body for key, body in _BODIES.items() if re.search(key, name)).format(name) + "\n"
                )
        path = folder / ("driver" if written == "driver.c" else "libraries") / library
        path.parent.mkdir(exist_ok=True)
        # The provider asks for each symbol at a version, which is the library's name.
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library},--default-symver", "-o", path]
        linked = [] if written else paths[:1]
        subprocess.run(["cc", *flags, "-xc", "-", "-xnone", *linked], input=source, text=True, check=True)
        paths.append(path)
    return paths


def _wanted_functions():
    provider = Path(find_spec("onnxruntime").origin).parent / "capi" / "libonnxruntime_providers_cuda.so"
    linked = subprocess.check_output(["nm", "--dynamic", "--undefined-only", provider], text=True)
    with provider.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        looked_up = re.findall(rb"\0(cudnn[A-Z]\w+)(?=\0)", contents)  # cuDNN is opened as it runs
    return sorted({*re.findall(r" U (\w+)", linked), *(name.decode() for name in looked_up)})
