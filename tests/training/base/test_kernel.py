import os
import shutil
import subprocess
import sys

import pytest

from training.base import kernel

CALLEE = "from engine.kernel import kernel\n@kernel\ndef callee():\n    return {}\n"
CALLER = """
from engine.callee import callee
from engine.kernel import kernel
@kernel
def caller():
    return callee()
print(caller(), "cached" if caller.stats.cache_hits else "compiled")
"""


@pytest.fixture
def folder(tmp_path):
    """A copy of the decorator, and a kernel that calls one in another file."""
    (tmp_path / "engine").mkdir()
    shutil.copy(kernel.__file__, tmp_path / "engine")
    (tmp_path / "engine" / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "engine" / "caller.py").write_text(CALLER)
    return tmp_path


def run(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-m", "engine.caller"]
    return subprocess.check_output(command, cwd=folder, env=environment | variables, text=True).strip()


def test_a_cache_is_used_until_a_kernel_in_another_file_changes(folder):
    assert [run(folder), run(folder)] == ["1 compiled", "1 cached"]
    (folder / "engine" / "callee.py").write_text(CALLEE.format(2))
    assert run(folder) == "2 compiled"


def test_kernels_run_where_no_cache_can_be_written(folder):
    # Files stand where the folders would go, since permissions do not stop root.
    for name in ("__pycache__", "engine/__pycache__", "home"):
        (folder / name).touch()
    assert run(folder, HOME=str(folder / "home"), XDG_CACHE_HOME=str(folder / "home")) == "1 compiled"
    assert not list(folder.rglob("*.nbi"))
