"""The choice of device and the GPU's batches, with the CPU computing in host memory where the GPU would."""

import ctypes
import logging
import os
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import glasswood
from glasswood.backends import devices
from glasswood.backends.onnx import cuda, cuda_runtime, cuda_session, nvidia
from glasswood.backends.onnx.sessions import ort, session_options
from tests.support.models import ROOT, penguins

MODEL, FRAME = ROOT / "models" / "penguins", penguins()[0]


class HostGpu:
    """Its stream does nothing until it is waited for, and then no more than it must.

    `spoil(capture, outputs)` may change a batch's outputs after it has run.
    """

    def __init__(self):
        self.memory, self.queued, self.runs, self.spoil = {}, [], 0, lambda capture, outputs: None
        self.most_queued = 0

    def call(self, function, *arguments):
        if "Malloc" in function or "Create" in function:
            block = np.full(arguments[1].value if "Malloc" in function else 1, 255, np.uint8)
            arguments[0]._obj.value = block.ctypes.data
            self.memory[block.ctypes.data] = block
        elif function == "cudaMemcpyAsync":
            self.queued.append(partial(ctypes.memmove, arguments[0], arguments[1], arguments[2].value))
        elif function == "cudaEventRecord":
            self.queued.append(arguments[0].value)
        elif function == "cudaEventSynchronize":
            self.most_queued = max(self.most_queued, sum(isinstance(work, int) for work in self.queued))
            while arguments[0].value in self.queued:
                if callable(work := self.queued.pop(0)):
                    work()

    def open_session(self, graph, arena_bytes, capture, stream):
        session = ort.InferenceSession(graph.SerializeToString(), session_options(), ["CPUExecutionProvider"])

        def io_binding():
            inputs, outputs = {}, {}
            return SimpleNamespace(
                inputs=inputs,
                outputs=outputs,
                bind_input=self._binder(inputs),
                bind_output=self._binder(outputs),
            )

        def run(binding):
            self.runs += 1
            for name, array in zip(
                binding.outputs, session.run(list(binding.outputs), binding.inputs), strict=True
            ):
                binding.outputs[name][:] = array
            self.spoil(capture, binding.outputs)

        return SimpleNamespace(
            io_binding=io_binding,
            run_with_iobinding=lambda binding, _: self.queued.append(partial(run, binding)),
        )

    def _binder(self, arrays):
        def bind(name, device, number, dtype, shape, address):
            start = max(start for start in self.memory if start <= address)
            arrays[name] = np.ndarray(shape, dtype, self.memory[start], address - start)

        return bind


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    gpu = HostGpu()
    monkeypatch.setattr(nvidia, "_first_look", lambda: (None, os.getpid()))
    monkeypatch.setattr(cuda_runtime, "call", gpu.call)
    monkeypatch.setattr(cuda_session, "_open_session", gpu.open_session)
    monkeypatch.setattr(cuda, "_MOST_ROWS", 1024)
    monkeypatch.setattr(devices, "_TRIED_SIZES", (1,))
    monkeypatch.setattr(logging.getLogger("glasswood"), "propagate", True)
    return gpu


def assert_answers_as_the_cpu(model, n_rows=344, **options):
    rows = FRAME.sample(n_rows, replace=True, random_state=n_rows)
    expected, found = (
        one.predict(rows, explain=["layers"], **options)
        for one in (glasswood.load(MODEL, device="cpu"), model)
    )
    np.testing.assert_allclose(found.answer, expected.answer, atol=1e-5)
    np.testing.assert_allclose(found.layers.estimate, expected.layers.estimate, atol=1e-5)
    np.testing.assert_array_equal(found.layers.nodes[:, :, 0], expected.layers.nodes[:, :, 0])


def test_batches_that_are_padded_or_sliced_keep_their_own_rows():
    model = glasswood.load(MODEL, device="cuda")
    for n_rows, explained in [(0, None), (1, "Gentoo"), (257, None), (2100, "Adelie"), (256, None)]:
        assert_answers_as_the_cpu(model, n_rows, explained_class=explained)
    assert model.device_note == "cuda (captured graphs)"


def test_the_next_batch_is_queued_before_one_is_waited_for(gpu):
    assert_answers_as_the_cpu(glasswood.load(MODEL, device="cuda"), 10_000)
    assert gpu.most_queued == 2


def test_a_later_graph_that_goes_wrong_is_refused_by_cuda_and_moved_to_the_cpu_by_auto(gpu, caplog):
    gpu.spoil = lambda capture, outputs: "nodes" in outputs and outputs["nodes"].fill(0)
    with pytest.raises(glasswood.DeviceError, match="nodes differs"):
        assert_answers_as_the_cpu(glasswood.load(MODEL, device="cuda"))
    model = glasswood.load(MODEL)
    assert_answers_as_the_cpu(model)
    assert model.device == "cuda" and "on the cpu" in caplog.text


def test_a_captured_graph_that_fails_its_check_gives_way_to_the_gpu_without_capture(gpu):
    gpu.spoil = lambda capture, outputs: capture and outputs["answer"].fill(0.3)
    model = glasswood.load(MODEL, device="cuda")
    assert "without capture" in model.device_note and "answer differs" in model.device_note
    assert_answers_as_the_cpu(model)


def test_a_fault_at_the_end_of_a_large_size_is_seen_before_any_caller_gets_it(gpu, caplog):
    gpu.spoil = lambda capture, outputs: outputs["answer"][990:].fill(0.3)
    assert_answers_as_the_cpu(glasswood.load(MODEL, device="cuda"), 1024)
    assert "up to 512 rows" in caplog.text


def test_a_gpu_that_ignores_the_explained_class_is_refused(gpu, monkeypatch):
    run = cuda_session.CudaSession.run
    monkeypatch.setattr(
        cuda_session.CudaSession,
        "run",
        lambda self, size, rows, _, outputs: run(self, size, rows, 0, outputs),
    )
    with pytest.raises(glasswood.DeviceError, match="estimate differs"):
        assert_answers_as_the_cpu(glasswood.load(MODEL, device="cuda"))


def test_auto_moves_to_the_cpu_when_the_gpu_fails_later(gpu, caplog):
    def fail(capture, outputs):
        raise RuntimeError("an illegal memory access was encountered")

    strict, auto = (glasswood.load(MODEL, device=device) for device in ("cuda", "auto"))
    gpu.spoil = fail
    with pytest.raises(glasswood.DeviceError, match="illegal memory access"):
        strict.predict(FRAME[:100])
    expected = glasswood.load(MODEL, device="cpu").predict(FRAME).labels
    np.testing.assert_array_equal(auto.predict(FRAME).labels, expected)
    assert "moves to the cpu" in caplog.text


def test_a_forked_child_never_waits_for_the_gpu(gpu, monkeypatch):
    strict, auto = (glasswood.load(MODEL, device=device) for device in ("cuda", "auto"))
    expected, runs = auto.predict(FRAME).labels, gpu.runs
    monkeypatch.setattr(nvidia, "_first_look", lambda: (None, os.getppid()))
    with pytest.raises(glasswood.DeviceError, match="forked"):
        strict.predict(FRAME)
    np.testing.assert_array_equal(auto.predict(FRAME).labels, expected)
    assert gpu.runs == runs and glasswood.load(MODEL).device == "cpu"


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"threads": 0}, {"threads": -1}])
def test_a_bad_placement_is_named(options):
    with pytest.raises(glasswood.InputError, match=f"{next(iter(options))} must be"):
        glasswood.load(MODEL, **options)
