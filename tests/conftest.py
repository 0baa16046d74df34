import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Test processes run side by side, and threads that spin would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest

pytest_plugins = ["tests.support.fuzzing"]
collect_ignore = ["dry_run"]  # it loads stand-ins for CUDA, so it needs a process of its own


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        from glasswood.backends.onnx.nvidia import why_no_gpu

        if reason := why_no_gpu():
            pytest.skip(f"needs a GPU: {reason}")
