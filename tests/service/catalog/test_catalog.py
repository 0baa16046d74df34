import asyncio
import gc
import shutil
import threading
import weakref

import pytest

from glasswood.store.versions import set_current
from service.catalog import catalog as module
from service.settings import Settings
from service.worker import Worker
from tests.support.server import eventually, refusal, running_server
from tests.support.traffic import versions_of


def listed(server):
    return {model["name"]: model for model in server.client.get("/models").json()["models"]}


def test_models_come_and_go_without_a_restart(models, tmp_path):
    root = tmp_path / "models"
    root.mkdir()
    with running_server(root, "--poll-seconds", 600) as server:  # so only file events can tell
        assert server.client.get("/healthz").status_code == 200
        assert refusal(server.client.get("/readyz")) == (503, "not_ready")
        assert refusal(server.client.post("/predict", json={"rows": []})) == (503, "model_unavailable")

        folder = versions_of(tmp_path / "new", models / "penguins", models / "forest").rename(root / "birds")
        eventually(lambda: server.client.get("/readyz").status_code == 200)
        assert server.predict([])["version"] == 1
        set_current(folder, 2)
        eventually(lambda: server.predict([])["version"] == 2)
        assert server.predict([], version=1)["version"] == 1

        shutil.copytree(models / "churn", root / "churn")
        eventually(lambda: listed(server).get("churn", {}).get("ready"))
        assert refusal(server.client.post("/predict", json={"rows": []})) == (422, "model_required")
        shutil.rmtree(folder)
        eventually(lambda: list(listed(server)) == ["churn"])


def test_a_half_copied_version_is_reported_while_the_old_one_serves(models, tmp_path):
    root = tmp_path / "models"
    folder = versions_of(tmp_path / "elsewhere", models / "penguins", models / "forest")
    shutil.copytree(models / "churn", root / "broken")
    (root / "broken/1/model.json").write_text("{")
    (root / "birds").symlink_to(folder)
    whole = (folder / "2/trees.json").read_bytes()
    (folder / "2/trees.json").write_bytes(whole[:100])

    with running_server(root, "--default-model", "birds", env={"GLASSWOOD_POLL_SECONDS": "0.05"}) as server:
        assert not listed(server)["broken"]["ready"]
        assert refusal(server.client.get("/v2/health/ready")) == (503, "not_ready")
        assert "model.json: it is not JSON" in listed(server)["broken"]["error"]
        assert refusal(server.client.post("/models/broken/predict", json={"rows": []})) == (
            503,
            "model_unavailable",
        )
        assert refusal(server.client.post("/predict", json={"rows": [], "version": 2})) == (
            503,
            "model_unavailable",
        )

        set_current(folder, 2)
        assert "half copied" in eventually(lambda: listed(server)["birds"]["error"])
        assert server.predict([])["version"] == 1
        assert server.client.get("/readyz").status_code == 200
        assert server.metric("model_error", model="birds") == 1
        assert [line["model"] for line in server.events("model_failed")] == ["broken", "birds"]

        (folder / "2/trees.json").write_bytes(whole)
        eventually(lambda: server.predict([])["version"] == 2)
        assert listed(server)["birds"]["error"] is None

        root.rename(tmp_path / "unmounted")
        eventually(lambda: server.events("folder_unreadable"))
        assert server.predict([])["version"] == 2


@pytest.fixture
def opened(models, tmp_path):
    folder = versions_of(tmp_path / "birds", *[models / "penguins"] * 4)
    worker = Worker(Settings(tmp_path, device="cpu", max_pinned=2))
    worker.catalog.open()
    return worker.catalog, folder, worker.meters.of_model("birds")


def test_the_old_version_serves_during_a_load_and_is_freed_after(opened, monkeypatch):
    catalog, folder, _ = opened
    loading, may_finish, read_model = threading.Event(), threading.Event(), module.read_model

    def held_open(path):
        loading.set()
        assert may_finish.wait(60)
        return read_model(path)

    async def swap():
        refreshing = asyncio.create_task(catalog.refresh())
        await asyncio.to_thread(loading.wait, 60)
        old = weakref.ref((await catalog.find(None)).model)
        assert old().version == 1
        may_finish.set()
        await refreshing
        assert (await catalog.find(None)).model.version == 2
        return old

    monkeypatch.setattr(module, "read_model", held_open)
    set_current(folder, 2)
    gc.disable()  # a cycle would keep a whole model until some later collection
    try:
        assert asyncio.run(swap())() is None
    finally:
        gc.enable()


def test_pinned_versions_load_once_and_the_least_used_leaves(opened):
    catalog, _, meters = opened

    async def loads_for(*versions):
        before = meters.loads
        found = await asyncio.gather(*(catalog.find("birds", version) for version in versions))
        assert tuple(served.model.version for served in found) == versions
        return meters.loads - before

    async def pin():
        return [await loads_for(*versions) for versions in [(2, 2, 2, 1), (3,), (2,), (4,), (2,), (3,)]]

    assert asyncio.run(pin()) == [1, 1, 0, 1, 0, 1]


def test_a_folder_that_is_replaced_under_the_same_numbers_is_loaded_again(opened, models):
    catalog, folder, meters = opened

    async def replace():
        await catalog.find(None, 2)
        await catalog.refresh()
        assert meters.loads == 2
        shutil.rmtree(folder)
        versions_of(folder, models / "churn", models / "churn")
        await catalog.refresh()
        return [(await catalog.find(None, version)).model.classes for version in (None, 2)]

    assert asyncio.run(replace()) == [(False, True)] * 2


@pytest.mark.parametrize(("path", "version"), [("birds", 1), ("birds/3", 3)])
def test_one_model_or_one_version_can_be_served(opened, tmp_path, path, version):
    catalog = Worker(Settings(tmp_path / path, device="cpu")).catalog
    catalog.open()
    assert asyncio.run(catalog.find("birds")).model.version == version
