"""`make gpu-dry-run`: onnxruntime's real CUDA provider, over stand-ins for NVIDIA's libraries.

Placement, capture, launches, copies and memory are real here. No kernel runs, so every output is zero.
"""

import ctypes
import gc
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from glasswood.backends.onnx import cuda
from tests.dry_run.stand_ins import patches
from tests.dry_run.stand_ins.build import Counters, build
from tests.support.server import ROOT


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    os.environ["DRY_RUN_COUNTERS"] = str(folder)
    for library in build(folder):
        ctypes.CDLL(library)  # the provider then finds each by its name
    return folder


@pytest.fixture(scope="session")
def specimens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimens")
    subprocess.run([sys.executable, "-m", "tests.dry_run.specimens", folder], cwd=ROOT, check=True)
    return folder


@pytest.fixture
def gpu(stand_ins, monkeypatch):
    """This process's counters, from zero. The test must capture cleanly, and leave no memory behind."""
    patches.install(monkeypatch.setattr)
    monkeypatch.setattr(logging.getLogger("glasswood"), "propagate", True)
    monkeypatch.setattr(cuda, "_BUDGET", cuda._Budget())
    counters = Counters.in_file(stand_ins / str(os.getpid()))
    held = counters.allocated  # by an earlier test that failed
    ctypes.memset(ctypes.byref(counters), 0, ctypes.sizeof(counters))
    counters.capacity, counters.allocated = 80 << 30, held
    yield counters
    gc.collect()
    cuda._OWNER.submit(int).result()
    assert (counters.illegal_calls, counters.stale_replays) == (0, 0)
    assert (counters.allocated, cuda._BUDGET.reserved) == (held, 0)


@dataclass
class Commands:
    """Runs `glasswood` over the stand-ins, in other processes."""

    environment: dict[str, str]
    folder: Path

    def run(self, *arguments, **variables):
        command = [sys.executable, "-m", "glasswood", *map(str, arguments)]
        environment = os.environ | self.environment | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=ROOT)

    def counters(self):
        """Of each process that has used the GPU."""
        return [one for one in map(Counters.in_file, self.folder.glob("[0-9]*")) if one.peak]


@pytest.fixture
def commands(stand_ins, tmp_path):
    environment = {
        "DRY_RUN_COUNTERS": str(tmp_path),
        "LD_LIBRARY_PATH": f"{stand_ins / 'driver'}:{stand_ins / 'libraries'}",
        "PYTHONPATH": f"{Path(__file__).parent / 'site'}:{ROOT}",
    }
    return Commands(environment, tmp_path)
