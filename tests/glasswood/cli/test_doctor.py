import re
import shutil

import pytest

from glasswood.backends.native.runner import NativeRunner
from glasswood.backends.onnx import nvidia
from tests.support.commands import run_glasswood
from tests.support.server import ROOT


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(nvidia, "why_no_gpu", lambda: "no NVIDIA driver is installed")


def test_without_a_gpu_it_says_why_and_checks_the_cpu():
    ran = run_glasswood("doctor", ROOT / "tests/release/released/0.1.0/models")
    assert ran.status == 0, ran.out
    assert "Wheel: onnxruntime" in ran.out and "The GPU cannot be used: no NVIDIA driver" in ran.out
    assert len(re.findall(r" ms +agrees\n", ran.out)) == 17


@pytest.mark.parametrize("output", ["answer", "estimate", "nodes"])
def test_a_device_that_is_wrong_on_one_row_in_fifty_fails(output, monkeypatch):
    run = NativeRunner.run

    def spoiled(self, coded, explained=-1):
        outputs = run(self, coded, explained)
        if output in outputs:
            outputs[output][::50] += 1
        return outputs

    monkeypatch.setattr(NativeRunner, "run", spoiled)
    ran = run_glasswood("doctor", ROOT / "models" / "penguins")
    assert ran.status == 1 and f"FAILED: its {output} differs from the reference's" in ran.out


def test_a_damaged_model_fails_and_the_others_are_still_checked(tmp_path):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    next(tmp_path.glob("models/penguins/*/model.json")).write_text("{")
    ran = run_glasswood("doctor", tmp_path / "models")
    assert ran.status == 1 and ran.out.count("FAILED") == ran.out.count("agrees") == 1


def test_only_a_folder_that_was_named_must_hold_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = run_glasswood("doctor")
    assert ran.status == 0 and "No model was checked" in ran.out
    assert [run_glasswood("doctor", name).status for name in (".", "absent")] == [2, 2]
