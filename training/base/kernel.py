"""How the hot loops are compiled, and the vector operations that they share."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
"""Rows are padded with zeros to a multiple of this, so that `dot` needs no loop for a remainder."""

# Reordering sums lets loops vectorise. The flags that assume no NaN or infinity stay off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


@cache
def _digest(folder: Path) -> str:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache. A kernel may call those of its own folder.

    numba notices a change to a kernel's own file, but not to the kernels that it calls. It names a cache
    after its function, so a digest of the folder in that name keeps stale code from ever being loaded.
    """
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, as in a locked-down container
        return numba.njit(**_OPTIONS)(function)


def padded(matrix: np.ndarray) -> np.ndarray:
    """A C-ordered float32 matrix with these columns first, and as many zero columns as `dot` needs."""
    rows, columns = matrix.shape
    if columns and columns % LANES == 0:
        return np.require(matrix, np.float32, ["C", "W"])
    wide = np.zeros((rows, (columns // LANES + 1) * LANES), np.float32)
    wide[:, :columns] = matrix
    return wide


def _row_blocks(
    context: Any, builder: Any, signature: Any, arguments: Any, places: tuple[int, int]
) -> tuple[list[Any], Any]:
    """For the matrices at these places, each followed by a row's number: the rows, and their blocks."""
    rows = []
    for place in places:
        matrix = context.make_array(signature.args[place])(context, builder, arguments[place])
        width = builder.extract_value(matrix.shape, 1)
        first = builder.gep(matrix.data, [builder.mul(arguments[place + 1], width)])
        rows.append(builder.bitcast(first, ir.VectorType(ir.FloatType(), LANES).as_pointer()))
    return rows, builder.udiv(width, width.type(LANES))


@intrinsic
def _dot(typing: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    if any(matrix.dtype != numba.float32 or matrix.layout != "C" for matrix in (a, b)):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(ir.FloatType(), LANES)
        rows, n_blocks = _row_blocks(context, builder, signature, arguments, (0, 2))
        total = cgutils.alloca_once_value(builder, ir.Constant(block, None))
        with cgutils.for_range(builder, n_blocks) as loop:
            factors = [builder.load(builder.gep(row, [loop.index]), align=4) for row in rows]
            builder.store(builder.fadd(builder.load(total), builder.fmul(*factors)), total)
        lanes, half = builder.load(total), LANES // 2
        while half:
            partners = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [k ^ half for k in range(LANES)])
            lanes, half = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners)), half // 2
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return numba.float32(a, numba.intp, b, numba.intp), emit


dot: Any = _dot
"""`dot(a, i, b, j)` is `a[i] @ b[j]` for two `padded` matrices, inside a kernel.

LLVM leaves a plain loop over a dozen columns scalar, and this is where training spends its time.
"""


@intrinsic
def _add_scaled(typing: Any, a: Any, i: Any, factor: Any, b: Any, j: Any) -> Any:
    if any(matrix.dtype != numba.float32 or matrix.layout != "C" for matrix in (a, b)):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, n_blocks = _row_blocks(context, builder, signature, arguments, (0, 3))
        factors = ir.Constant(ir.VectorType(ir.FloatType(), LANES), None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        with cgutils.for_range(builder, n_blocks) as loop:
            total, addend = (builder.gep(row, [loop.index]) for row in rows)
            product = builder.fmul(factors, builder.load(addend, align=4))
            builder.store(builder.fadd(builder.load(total, align=4), product), total, align=4)
        return context.get_dummy_value()

    return numba.void(a, numba.intp, numba.float32, b, numba.intp), emit


add_scaled: Any = _add_scaled
"""`add_scaled(a, i, factor, b, j)` is `a[i] += factor * b[j]` for two `padded` matrices, inside a kernel."""
