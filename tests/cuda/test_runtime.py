import gc
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import glasswood
import training
from glasswood.backends.onnx.builder import GraphBuilder
from glasswood.backends.onnx.compiler import serving_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.backends.onnx.cuda import CudaRunner
from glasswood.backends.onnx.sessions import ort, session_options
from tests.dry_run.specimens import save_specimens
from tests.support.commands import run_glasswood
from tests.support.families import FAMILIES, saved_family
from tests.support.models import PENGUINS_CSV, QUICK_DTN, ROOT, customers, penguins

pytestmark = pytest.mark.cuda


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    return saved_family(request.param, tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("detail", ["answer", "top_nodes", "all_nodes"])
def test_the_profiler_sees_every_node_on_the_gpu(family, detail, tmp_path):
    model = glasswood.load(family.folder, device="cpu")
    options = session_options()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    graph = serving_graph(model.stored, detail).SerializeToString()
    ort.preload_dlls()
    session = ort.InferenceSession(
        graph, options, providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    inputs = {"features": model.coder.code(family.frame).features, "explained": np.array([0])}
    session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})
    events = json.loads((tmp_path / session.end_profiling()).read_text())
    ran = {
        (event["args"]["op_name"], event["args"]["provider"])
        for event in events
        if "provider" in event["args"]
    }
    assert ran
    assert not [operator for operator, provider in ran if provider != "CUDAExecutionProvider"]


def test_the_gpu_agrees_with_the_cpu(family):
    cpu, gpu = (glasswood.load(family.folder, device=device) for device in ("cpu", "cuda"))
    assert gpu.device_note == "cuda (captured graphs)"
    for n_rows, top_nodes in [(0, 3), (1, 3), (17, 0), (300, 3), (70_000, 2), (3000, 3), (5, 3)]:
        rows = family.frame.sample(n_rows, replace=True, random_state=n_rows)
        expected, found = (
            model.predict(rows, explain=["layers"], top_nodes=top_nodes) for model in (cpu, gpu)
        )
        np.testing.assert_allclose(found.answer, expected.answer, rtol=1e-4, atol=1e-4)
        for ours, theirs in zip(found.layers, expected.layers, strict=True):
            np.testing.assert_allclose(ours.membership, theirs.membership, atol=1e-4)
            np.testing.assert_allclose(ours.estimate, theirs.estimate, rtol=1e-4, atol=1e-4)
            # Exact ties must break alike; only near ones may swap by rounding.
            gaps = -np.diff(theirs.membership[:, :2], axis=1)
            clear = ((gaps == 0) | (gaps > 1e-4)).all(axis=1)
            np.testing.assert_array_equal(ours.nodes[clear, 0], theirs.nodes[clear, 0])


def test_the_gpu_agrees_with_the_reference_on_released_and_large_models(tmp_path):
    save_specimens(tmp_path)
    for models in (tmp_path, *ROOT.glob("tests/release/released/*/models")):
        ran = run_glasswood("doctor", models)
        assert ran.status == 0 and "CPU and the GPU" in ran.out, ran.out
        assert "without capture" not in ran.out


def test_a_scored_file_is_the_same_on_both_devices(tmp_path):
    for device in ("cpu", "cuda"):
        flags = "--out", tmp_path / f"{device}.csv", "--device", device
        assert run_glasswood("score", ROOT / "models" / "penguins", PENGUINS_CSV, *flags).status == 0
    cpu, gpu = (pd.read_csv(tmp_path / name) for name in ("cpu.csv", "cuda.csv"))
    pd.testing.assert_frame_equal(gpu, cpu, atol=1e-4)


def test_missing_and_unusual_cells_mean_the_same_on_the_gpu(tmp_path):
    folder = saved_family("dtn-s", tmp_path).folder
    rows = [{"island": "Atlantis", "body_mass_g": 1e30}, {"island": "Dream"}]
    cpu, gpu = (
        glasswood.load(folder, device=device).predict(
            rows, allow_absent=True, explain=["layers"], explained_class="Gentoo"
        )
        for device in ("cpu", "cuda")
    )
    assert gpu.warnings == cpu.warnings and list(gpu.warnings) == [0]
    np.testing.assert_allclose(gpu.probabilities, cpu.probabilities, atol=1e-4)
    np.testing.assert_allclose(gpu.layers.estimate, cpu.layers.estimate, atol=1e-4)


def test_a_node_with_no_cuda_kernel_is_refused():
    graph = GraphBuilder()
    features = graph.input("features", np.float32, ["rows", 2])
    graph.output("answer", graph.op("Asinh", features), np.float32, ["rows", 2])
    with pytest.raises(glasswood.DeviceError, match="no CUDA kernel"):
        CudaRunner(graph.build(), CpuRunner(graph.build()), np.ones((4, 2), np.float32))


def test_a_gpu_that_disagrees_with_the_cpu_is_refused():
    def adding(number):
        graph = GraphBuilder()
        total = graph.op("Add", graph.input("features", np.float32, ["rows", 2]), np.float32([number]))
        graph.output("answer", total, np.float32, ["rows", 2])
        return graph.build()

    with pytest.raises(glasswood.DeviceError, match="differs from the CPU"):
        CudaRunner(adding(1), CpuRunner(adding(2)), np.ones((4, 2), np.float32))


def test_threads_get_their_own_answers_while_models_load_and_go(tmp_path):
    saved = saved_family("dtn-s", tmp_path)
    model = glasswood.load(saved.folder, device="cuda")
    expected = glasswood.load(saved.folder, device="cpu").predict(saved.frame).probabilities

    def work(task):
        if task % 50 == 0:
            glasswood.load(saved.folder, device="cuda")
            gc.collect()
        rows = slice(task, task + 40)
        np.testing.assert_allclose(model.predict(saved.frame[rows]).probabilities, expected[rows], atol=1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(300)))


def test_auto_takes_the_gpu_and_says_so(tmp_path):
    model = glasswood.load(saved_family("dtn-s", tmp_path).folder)
    assert model.device == "cuda" and "rows on the cpu" in model.device_note


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        ("DTNClassifier", QUICK_DTN),
        ("DTNClassifier", QUICK_DTN | {"edges": "dense"}),
        ("DTNClassifier", QUICK_DTN | {"leaves": "constant"}),
        ("SoftTreeClassifier", {"depth": 3, "hidden_units": 4, "random_state": 0}),
    ],
)
def test_training_on_the_gpu_learns_and_repeats(estimator, settings, tmp_path):
    frame, species = penguins()
    first, second = (
        getattr(training, estimator)(**settings | {"device": "cuda"}).fit(frame, species) for _ in range(2)
    )
    assert first.device_ == "cuda" and first.score(frame, species) > 0.97
    np.testing.assert_array_equal(first.predict_proba(frame), second.predict_proba(frame))
    served = glasswood.load(training.export(first, tmp_path)).predict(frame)
    np.testing.assert_allclose(served.probabilities, first.predict_proba(frame), atol=1e-4)


def test_the_captured_step_follows_the_cpu_step():
    settings = QUICK_DTN | {"epochs": 5, "noise": 0.0, "l1": 0.0, "early_stopping": False, "calibrate": False}
    cpu, gpu = (
        training.DTNClassifier(**settings | {"device": device}).fit(*customers())
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu.loss_curve_, cpu.loss_curve_, rtol=0.01)


def test_the_captured_step_of_a_regression_follows_the_cpu_step(tmp_path):
    frame = penguins()[0].dropna(subset="body_mass_g")
    mass = frame.pop("body_mass_g")
    settings = QUICK_DTN | {"epochs": 10, "noise": 0.0, "l1": 0.0, "early_stopping": False}
    cpu, gpu = (
        training.DTNRegressor(**settings | {"device": device}).fit(frame, mass) for device in ("cpu", "cuda")
    )
    assert gpu.device_ == "cuda" and gpu.score(frame, mass) > 0.7
    np.testing.assert_allclose(gpu.loss_curve_, cpu.loss_curve_, rtol=0.01)
    served = glasswood.load(training.export(gpu, tmp_path)).predict(frame)
    np.testing.assert_allclose(served.values, gpu.predict(frame), rtol=1e-4)
