import csv
import json
import shutil

import pytest

from tests.support.server import ROOT, running_server

MODELS = ROOT / "models"
TABLE = MODELS / "penguins.csv"


def assert_clean(counters):
    assert counters.replays and not counters.illegal_calls and not counters.stale_replays


def test_a_server_answers_from_the_gpu_within_its_budget(commands):
    with TABLE.open() as file:
        rows = list(csv.DictReader(file))
    environment = commands.environment | {"GLASSWOOD_GPU_MEMORY_MB": "100"}
    with running_server(MODELS, "--device", "cuda", "--workers", 2, env=environment) as server:
        assert {model["device"] for model in server.client.get("/models").json()["models"]} == {"cuda"}
        assert all("captured graphs" in line["message"] for line in server.events("model_ready"))
        for name in ("penguins", "penguins-fao"):
            for count, options in [
                (1, {}),
                (5, {"explain": ["contributions"]}),
                (300, {"explain": ["layers"]}),
                (300, {"explain": ["layers"], "top_nodes": 0}),
                (20_000, {}),
            ]:
                before = sum(worker.replays for worker in commands.counters())
                answered = server.predict((rows * 60)[:count], model=name, **options)
                assert len(answered["predictions"]) == count
                assert sum(worker.replays for worker in commands.counters()) > before
        assert all(json.loads(line)["level"] == "info" for line in server.log().splitlines())
    assert len(commands.counters()) == 2
    for worker in commands.counters():
        assert_clean(worker)
        assert worker.peak <= 50 << 20


def test_a_server_whose_budget_is_too_small_says_so(commands):
    ran = commands.run("serve", MODELS, "--port", 0, "--device", "cuda", "--gpu-memory-mb", 1)
    assert ran.returncode == 2 and "--gpu-memory-mb leaves 1.0 MB" in ran.stderr


def test_a_file_is_scored_on_the_gpu(commands):
    ran = commands.run(
        "score", MODELS / "penguins", TABLE, "--out", "-", "--explain", "layers", "--device", "cuda"
    )
    assert ran.returncode == 0, ran.stderr
    assert len(list(csv.DictReader(ran.stdout.splitlines()))) == 344 and "captured graphs" in ran.stderr
    (counters,) = commands.counters()
    assert_clean(counters)


def test_the_load_check_refuses_the_stand_ins_with_capture_and_without(commands):
    flags = "--out", "-", "--device", "cuda"
    ran = commands.run("score", MODELS / "penguins", TABLE, *flags, DRY_RUN_KEEPS_CHECK="1")
    assert (ran.returncode, ran.stderr) == (
        2,
        "Error: cannot run on CUDA: its answer differs from the CPU's\n",
    )
    (counters,) = commands.counters()
    assert counters.captures == 1 and counters.uploads > counters.replays


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"DRY_RUN_DEVICES": "0"}, "sees no GPU"),
        ({"DRY_RUN_DRIVER": "12080"}, "supports CUDA 12.8; install one for CUDA 13"),
        ({"DRY_RUN_CAPABILITY": "70"}, "compute capability 7.0, and onnxruntime needs 7.5"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_named(variables, reason, commands):
    ran = commands.run("score", MODELS / "penguins", TABLE, "--out", "-", "--device", "cuda", **variables)
    assert ran.returncode == 2 and reason in ran.stderr


def test_a_driver_without_the_libraries_names_the_extra_and_keeps_the_log_json(commands, stand_ins):
    environment = commands.environment | {"LD_LIBRARY_PATH": str(stand_ins / "driver")}
    with running_server(MODELS / "penguins", "--device", "auto", env=environment) as server:
        (ready,) = server.events("model_ready")
        assert "on cpu" in ready["message"] and "glasswood[cuda]" in ready["message"]
        assert all(json.loads(line) for line in server.log().splitlines())


def test_a_provider_that_does_not_load_is_not_taken_for_a_missing_kernel(commands, stand_ins, tmp_path):
    broken = shutil.copytree(stand_ins / "libraries", tmp_path / "libraries")
    shutil.copy(broken / "libcurand.so.10", broken / "libcublasLt.so.13")  # it opens, but has no functions
    flags, path = ("--out", "-", "--device", "cuda"), f"{stand_ins / 'driver'}:{broken}"
    ran = commands.run("score", MODELS / "penguins", TABLE, *flags, LD_LIBRARY_PATH=path)
    assert ran.returncode == 2 and "provider does not load" in ran.stderr and "\x1b" not in ran.stderr


def test_doctor_names_what_it_finds_and_fails_a_gpu_that_computes_nothing(commands):
    ran = commands.run("doctor", MODELS / "penguins")  # past the load check, so its own check must see it
    assert ran.returncode == 1, ran.stderr
    for fact in ("supports CUDA 13.0", "Stand-in GPU, compute capability 9.0", "libcudart.so.13", "agrees"):
        assert fact in ran.stdout
    assert "FAILED: its answer differs from the reference's" in ran.stdout
