"""Chooses a model's back end and device. ONNX is imported only when it is needed, as that takes a while."""

import logging
import sys
import time
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from glasswood.backends.native.program import UnsupportedError
from glasswood.backends.native.runner import NativeRunner
from glasswood.backends.onnx.nvidia import require_gpu, why_no_gpu
from glasswood.backends.runner import Detail, Outputs, Runner
from glasswood.columns.kinds import Feature
from glasswood.errors import DeviceError, InputError, quoted
from glasswood.model.blend import Blend
from glasswood.model.frozen import FrozenModel
from glasswood.model.head import Head
from glasswood.model.profiles import FeatureProfile, NodeProfiles, Profiles

if TYPE_CHECKING:
    from glasswood.backends.onnx.cuda import CudaRunner

Device = Literal["auto", "cpu", "cuda"]
DEVICES: tuple[Device, ...] = get_args(Device)

_TRIED_SIZES = (1, 4, 16, 32, 64, 128, 256, 1024, 4096)


def cpu_runner(model: FrozenModel, detail: Detail, threads: int | None = None) -> Runner:
    """The compiled kernels, or onnxruntime where they cannot run this model or cannot be compiled."""
    try:
        return NativeRunner(model, detail, threads)
    except UnsupportedError:
        from glasswood.backends.onnx.compiler import serving_graph
        from glasswood.backends.onnx.cpu import CpuRunner

        return CpuRunner(serving_graph(model, detail), threads)


def gpu_runner(model: FrozenModel, detail: Detail, cpu: Runner, sample: np.ndarray) -> "CudaRunner":
    """It must agree with `cpu` on the coded rows of `sample`."""
    require_gpu()
    from glasswood.backends.onnx.compiler import serving_graph
    from glasswood.backends.onnx.cuda import CudaRunner

    return CudaRunner(serving_graph(model, detail), cpu, sample)


def blend_runner(
    features: Sequence[Feature], blend: Blend, n_classes: int, threads: int | None = None
) -> Runner:
    """The uncalibrated `answer` of parts that are not yet a stored model, as fast as it will be served."""
    profiles, none = Profiles(1, (FeatureProfile(0),) * len(features), ()), np.empty(0)
    nodes = NodeProfiles(none, none, none, (), none, none)
    model = FrozenModel(tuple(features), blend, Head(blend.links, n_classes), profiles, nodes)
    return cpu_runner(model, "answer", threads)


class SplitRunner:
    """Small batches on the CPU and large ones on the GPU, whose launches cost more than a few rows do."""

    def __init__(self, cpu: Runner, gpu: Runner, n_features: int) -> None:
        self._cpu, self._gpu = cpu, gpu
        batches = (np.zeros((size, n_features), np.float32) for size in _TRIED_SIZES)
        self.crossover = next(
            (len(batch) for batch in batches if best_seconds(gpu, batch) < best_seconds(cpu, batch)),
            2 * _TRIED_SIZES[-1],
        )
        """The fewest rows that go to the GPU."""

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        if len(coded) >= self.crossover and not why_no_gpu():  # a forked child has only the CPU
            try:
                return self._gpu.run(coded, explained)
            except DeviceError as error:
                self.crossover = sys.maxsize
                logging.getLogger("glasswood").warning("a graph moves to the cpu: %s", error)
        return self._cpu.run(coded, explained)


def best_seconds(runner: Runner, batch: np.ndarray) -> float:
    timings = []
    for _ in range(5):
        start = time.perf_counter()
        runner.run(batch)
        timings.append(time.perf_counter() - start)
    return min(timings)


class Placement:
    """Where one model's graphs run. Under `auto` the first graph settles `device`."""

    def __init__(self, device: Device, threads: int | None, sample: np.ndarray) -> None:
        """`sample` holds coded rows on which a GPU must agree with the CPU."""
        if device not in DEVICES:
            raise InputError(f"device must be one of {', '.join(DEVICES)}, got {quoted(device)}")
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise InputError(f"threads must be a whole number, 1 or more, got {quoted(threads)}")
        self._asked, self._threads, self._sample = device, threads, sample
        self.device: Literal["cpu", "cuda"] = "cpu" if device == "cpu" else "cuda"
        self.note: str = self.device
        """The device in words: how the GPU is used, or why `auto` did without it."""
        self._settled = False

    def runner(self, model: FrozenModel, detail: Detail) -> Runner:
        cpu = cpu_runner(model, detail, self._threads)
        if self.device == "cpu":
            return cpu
        try:
            gpu = gpu_runner(model, detail, cpu, self._sample)
            split = SplitRunner(cpu, gpu, self._sample.shape[1]) if self._asked == "auto" else None
        except DeviceError as error:
            if self._asked == "cuda":
                raise
            if self._settled:
                logging.getLogger("glasswood").warning("some explanations will run on the cpu: %s", error)
            else:
                self.device, self.note = "cpu", f"cpu ({error})"
            return cpu
        if not self._settled:
            small = f"; batches under {split.crossover} rows on the cpu" if split else ""
            self._settled, self.note = True, f"cuda ({gpu.note}{small})"
        return split or gpu
