import asyncio

import numpy as np
import pytest

import glasswood
from tests.support.server import ROOT, running_server
from tests.support.traffic import distinct_rows, soak, versions_of

pytestmark = pytest.mark.cuda

MODELS = ROOT / "models"


def test_predictions_are_served_from_the_gpu():
    with running_server(MODELS, "--device", "cuda") as server:
        listed = server.client.get("/models").json()["models"]
        assert {model["name"]: model["device"] for model in listed} == {
            "penguins": "cuda",
            "penguins-fao": "cuda",
        }
        assert server.metric("model_workers", device="cuda") == 2
        for name in ("penguins", "penguins-fao"):
            on_cpu = glasswood.load(MODELS / name, device="cpu")
            for count, explain in [(1, ["layers"]), (20, ["contributions"]), (6000, ["layers"])]:
                rows = distinct_rows(on_cpu, count)
                predictions = server.predict(rows, model=name, explain=explain)["predictions"]
                given = np.array([prediction["probabilities"] for prediction in predictions])
                # A row within rounding of a split may reach another leaf.
                assert np.mean(np.abs(given - on_cpu.predict(rows).probabilities).max(axis=1) < 1e-4) > 0.999
                assert all(explain[0] in prediction for prediction in predictions)
            assert server.client.get(f"/models/{name}/drift").json()["rows"] >= 1000
        assert not server.events("crash")


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_swaps_under_load_on_the_gpu_fail_no_request(tmp_path, device):
    folder = versions_of(tmp_path / "penguins", MODELS / "penguins", MODELS / "penguins-fao")
    with running_server(tmp_path, "--device", device) as server:
        seen = asyncio.run(soak(server, folder, swaps=6))
        assert set(seen.answers) == {1, 2}
        assert server.client.get("/models/penguins").json()["device"] == "cuda"
        assert not server.events("crash") + server.events("model_failed")
