"""Holds a device's answers for a model against the reference back end, and times the device."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from glasswood.backends.devices import best_seconds, cpu_runner, gpu_runner
from glasswood.backends.onnx.agreement import differing_output
from glasswood.backends.onnx.cuda import CudaRunner
from glasswood.backends.reference.runner import ReferenceRunner, near_a_split
from glasswood.backends.runner import Detail, Runner
from glasswood.errors import DeviceError
from glasswood.explain.references import synthetic_rows
from glasswood.store.stored import StoredModel

TIMED_ROWS = (1, 256, 4096)
_CHECKED_ROWS = (10, 200, 3000)
_LARGE_BATCH = 70_000  # more than the GPU takes at once


@dataclass(frozen=True)
class Diagnosis:
    fault: str | None
    note: str = ""
    """How the GPU runs the model."""
    seconds: tuple[float, ...] = ()
    """For a batch of each of `TIMED_ROWS`, without layers."""


def diagnose(model: StoredModel, device: Literal["cpu", "cuda"]) -> Diagnosis:
    """Checks every detail, on synthetic rows that are clear of the splits."""
    rows = synthetic_rows(model.features, model.profiles, 1000)
    is_near = near_a_split(model.blend, model.features, rows)
    rows = rows if is_near.all() else rows[~is_near]
    notes, seconds = [], []
    try:
        for detail in get_args(Detail):
            runner = cpu_runner(model, detail)
            if device == "cuda":
                runner = gpu_runner(model, detail, runner, rows[:256])
            if name := _differing_output(runner, model, detail, rows):
                return Diagnosis(f"its {name} differs from the reference's")
            if isinstance(runner, CudaRunner):
                notes.append(runner.note)
            if detail == "answer":
                seconds = [best_seconds(runner, np.resize(rows, (n, rows.shape[1]))) for n in TIMED_ROWS]
    except DeviceError as error:
        return Diagnosis(str(error))
    return Diagnosis(None, "; ".join(dict.fromkeys(notes)), tuple(seconds))


def _differing_output(runner: Runner, model: StoredModel, detail: Detail, rows: np.ndarray) -> str | None:
    is_large_too = detail == "answer" and isinstance(runner, CudaRunner)
    for explained in {0} if detail == "answer" else {0, model.head.n_outputs - 1}:
        expected = ReferenceRunner(model, detail).run(rows, explained)
        for count in _CHECKED_ROWS + (_LARGE_BATCH,) * is_large_too:
            picks = np.arange(count) % len(rows)
            if name := differing_output(expected, runner.run(rows[picks], explained), picks, share=0):
                return name
    return None
