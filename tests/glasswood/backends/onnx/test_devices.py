"""The choice of device, with a CPU session standing in for each batch size's CUDA graph."""

import logging
import os

import numpy as np
import pytest

import glasswood
from glasswood.backends.onnx import cuda, devices
from glasswood.backends.onnx.cpu import CpuRunner
from tests.support.models import ROOT, penguins

MODEL, FRAME = ROOT / "models" / "penguins-fao", penguins()[0]


class StandIn:
    """Gives the wrong nodes if `faulty`."""

    faulty, runs = False, 0

    def __init__(self, graph, size):
        self._cpu = CpuRunner(graph)

    def run(self, rows, explained):
        StandIn.runs += 1
        outputs = self._cpu.run(rows, explained)
        return {name: array + (self.faulty and name == "nodes") for name, array in outputs.items()}


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    monkeypatch.setattr(cuda, "_first_look", lambda: (None, os.getpid()))
    monkeypatch.setattr(cuda, "_load_libraries", lambda: None)
    monkeypatch.setattr(cuda, "_Batch", StandIn)
    monkeypatch.setattr(cuda, "_BATCH_SIZES", (256,))
    monkeypatch.setattr(devices, "_TRIED_SIZES", (1,))


def nodes(model):
    return model.predict(FRAME, explain=["layers"]).layers.nodes


def test_a_later_graph_that_goes_wrong_is_refused_by_cuda_and_moved_to_the_cpu_by_auto(monkeypatch, caplog):
    expected = nodes(glasswood.load(MODEL, device="cpu"))
    np.testing.assert_array_equal(nodes(glasswood.load(MODEL, device="cuda")), expected)
    monkeypatch.setattr(StandIn, "faulty", True)
    with pytest.raises(glasswood.DeviceError, match="nodes differs"):
        nodes(glasswood.load(MODEL, device="cuda"))
    model = glasswood.load(MODEL)
    monkeypatch.setattr(logging.getLogger("glasswood"), "propagate", True)
    np.testing.assert_array_equal(nodes(model), expected)
    assert model.device == "cuda" and "on the cpu" in caplog.text


def test_a_forked_child_never_waits_for_the_gpu(monkeypatch):
    strict, auto = (glasswood.load(MODEL, device=device) for device in ("cuda", "auto"))
    expected, runs = auto.predict(FRAME).labels, StandIn.runs
    monkeypatch.setattr(cuda, "_first_look", lambda: (None, os.getppid()))
    with pytest.raises(glasswood.DeviceError, match="forked"):
        strict.predict(FRAME)
    np.testing.assert_array_equal(auto.predict(FRAME).labels, expected)
    assert StandIn.runs == runs and glasswood.load(MODEL).device == "cpu"


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"threads": 0}, {"threads": -1}])
def test_a_bad_placement_is_named(options):
    with pytest.raises(glasswood.InputError, match=f"{next(iter(options))} must be"):
        glasswood.load(MODEL, **options)
