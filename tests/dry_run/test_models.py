import gc
from typing import get_args

import numpy as np
import pytest

import glasswood
from glasswood.backends.onnx import cuda
from glasswood.backends.onnx.builder import GraphBuilder
from glasswood.backends.onnx.compiler import Detail, serving_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.backends.onnx.sessions import ort
from tests.support.server import ROOT

MB = 1 << 20
RELEASED = sorted(ROOT.glob("tests/release/released/*/models/*"))
SPECIMENS = [
    "default-network",
    "blend-of-500-trees",
    "blend-that-ends-at-the-answer",
    "student",
    "student-regression",
]
PENGUINS = ROOT / "models" / "penguins"


def runner_of(model, detail):
    graph = serving_graph(model.stored, detail)
    return cuda.CudaRunner(graph, CpuRunner(graph), rows_for(model, 8))


def rows_for(model, count):
    return np.zeros((count, len(model.stored.features)), np.float32)


def work_of(gpu, run, *arguments):
    names = (
        "launches",
        "replays",
        "replayed_launches",
        "uploads",
        "downloads",
        "captures",
        "allocated",
        "waits",
    )
    before = {name: getattr(gpu, name) for name in names}
    run(*arguments)
    return {name: getattr(gpu, name) - before[name] for name in names}


def test_every_released_model_is_found():
    assert len(RELEASED) >= 17


@pytest.mark.parametrize("name", [*RELEASED, *SPECIMENS], ids=lambda name: getattr(name, "name", name))
def test_a_model_is_placed_and_captured_whole_within_its_memory(name, gpu, request, caplog):
    folder = request.getfixturevalue("specimens") / name if name in SPECIMENS else name
    model, runners, launches = glasswood.load(folder, device="cpu"), [], []
    for detail in get_args(Detail):
        runner = runner_of(model, detail)  # refused if any node is left to the CPU
        runners.append(runner)
        assert runner.note == "captured graphs"
        for count in (300, 70_000, 3000, 300, 1):
            runner.run(rows_for(model, count))
        work = work_of(gpu, runner.run, rows_for(model, 100))
        launches.append(work.pop("replayed_launches"))
        assert work == dict.fromkeys(work, 0) | {"replays": 1, "uploads": 1, "downloads": 1, "waits": 1}
    print(f"{folder.name}: {launches} launches a batch, {gpu.peak / MB:.0f} MB at the most")
    assert all(10 < count < 400 for count in launches)
    assert gpu.peak <= cuda._BUDGET.reserved < 500e6
    assert not caplog.text  # no size failed


def test_large_sizes_are_opened_on_first_use(gpu):
    model = glasswood.load(PENGUINS, device="cuda")
    assert gpu.captures == 1 and gpu.allocated < 5 * MB
    assert work_of(gpu, model.run, rows_for(model, 2000))["captures"] == 1
    assert work_of(gpu, model.run, rows_for(model, 1500))["captures"] == 0


@pytest.mark.parametrize(("operator", "is_refused"), [("Abs", False), ("Asinh", True)])
def test_an_operator_with_no_cuda_kernel_is_refused(operator, is_refused, gpu):
    builder = GraphBuilder()
    features = builder.input("features", np.float32, ["rows", 2])
    builder.output("answer", builder.op(operator, builder.op("Sigmoid", features)), np.float32, ["rows", 2])
    graph, sample = builder.build(), np.ones((4, 2), np.float32)
    if is_refused:
        with pytest.raises(glasswood.DeviceError, match="no CUDA kernel"):
            cuda.CudaRunner(graph, CpuRunner(graph), sample)
    else:
        assert cuda.CudaRunner(graph, CpuRunner(graph), sample).note == "captured graphs"


def test_when_memory_runs_out_the_sizes_that_fit_go_on(gpu, caplog):
    model = glasswood.load(PENGUINS, device="cuda")
    gpu.capacity = 10 * MB
    assert len(model.run(rows_for(model, 50_000))["answer"]) == 50_000
    assert gpu.refused_allocations and "out of memory" in caplog.text and "without capture" not in caplog.text
    work = work_of(gpu, model.run, rows_for(model, 50_000))
    assert work["replays"] > 4 and work["launches"] == 0


def test_a_full_gpu_is_named_as_the_reason(gpu, capfd):
    gpu.capacity = 20_000
    with pytest.raises(glasswood.DeviceError, match=r"^cannot run on CUDA: out of memory$"):
        glasswood.load(PENGUINS, device="cuda")
    assert glasswood.load(PENGUINS).device_note == "cpu (cannot run on CUDA: out of memory)"
    assert not capfd.readouterr().err


def test_a_model_whose_memory_was_taken_answers_again_when_it_is_back(gpu):
    model = glasswood.load(PENGUINS, device="cuda")
    gpu.capacity = 0
    with pytest.raises(glasswood.DeviceError, match="out of memory"):
        model.run(rows_for(model, 2000))
    gpu.capacity = 1000 * MB
    model.run(rows_for(model, 2000))
    assert work_of(gpu, model.run, rows_for(model, 2000))["replays"] == 1


def test_the_budget_bounds_all_models_together_and_a_dropped_model_frees_its_share(gpu):
    cuda.limit_gpu_memory(20)
    models = []
    with pytest.raises(glasswood.DeviceError, match="--gpu-memory-mb leaves"):
        for _ in range(20):
            models.append(glasswood.load(PENGUINS, device="cuda"))
            models[-1].run(rows_for(models[-1], 5000))
    assert len(models) >= 4 and gpu.peak <= 20 * MB
    models.pop()
    gc.collect()
    assert glasswood.load(PENGUINS, device="cuda").device == "cuda"


def test_a_capture_that_another_thread_breaks_is_survived(gpu, caplog):
    gpu.captures_to_break = 1
    model = glasswood.load(PENGUINS, device="cuda")
    assert "without capture" in model.device_note and "without capture" in caplog.text
    work = work_of(gpu, model.run, rows_for(model, 100))
    assert work["replays"] == 0 and work["launches"] > 10
    assert glasswood.load(PENGUINS, device="cuda").device_note == "cuda (captured graphs)"


def test_an_older_onnxruntime_is_not_trusted_to_capture(gpu, monkeypatch):
    monkeypatch.setattr(ort, "__version__", "1.27.0")
    model = glasswood.load(PENGUINS, device="cuda")
    assert "without capture, as onnxruntime 1.27.0" in model.device_note
    assert gpu.captures == 0 and gpu.launches
