"""What a process must change to run over the stand-ins."""

import os

from glasswood.backends.onnx import cuda
from glasswood.backends.onnx.sessions import ort


def install(set_attribute):
    # It would load NVIDIA's own libraries, where pip has installed them.
    set_attribute(ort, "preload_dlls", lambda: None)
    if not os.environ.get("DRY_RUN_KEEPS_CHECK"):
        # No kernel runs, so no output can agree with the CPU's. The check's batches are still run.
        set_attribute(cuda, "differing_output", lambda expected, found, picks: None)
