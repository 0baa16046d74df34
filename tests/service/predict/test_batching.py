import asyncio
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from glasswood.predict.options import BatchKey
from service.monitoring.meters import ModelMeters
from service.predict.batching import MOST_BATCH_ROWS, Batcher

PLAIN, LAYERS = BatchKey("answer", -1), BatchKey("top_nodes", 2)


class Doubler:
    """Stands for a model, and keeps the batches that it is given."""

    stored = SimpleNamespace(features=[None])

    def __init__(self, device):
        self.device, self.batches, self.may_run = device, [], threading.Event()
        self.may_run.set()

    def warm(self, detail):
        pass

    def run(self, features, run):
        self.batches.append(len(features))
        assert self.may_run.wait(60)
        if np.isnan(features).any():
            raise RuntimeError("the device failed")
        return {"answer": 2 * features, "explained": np.full(len(features), run.explained)}


def batching(device):
    model = Doubler(device)
    batcher = Batcher(model, ModelMeters())
    model.batches.clear()
    return model, batcher


def rows(value, count=1):
    return np.full((count, 1), value, np.float32)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_requests_share_runs_and_keep_their_own_rows_and_options(device):
    model, batcher = batching(device)
    asked = [(rows(number, number % 3), [PLAIN, LAYERS][number % 2]) for number in range(30)]

    async def ask():
        return await asyncio.gather(*(batcher.run(*one) for one in asked))

    for (features, run), outputs in zip(asked, asyncio.run(ask()), strict=True):
        assert outputs["answer"].tolist() == (2 * features).tolist()
        assert outputs["explained"].tolist() == [run.explained] * len(features)
    assert model.batches == [15, 15]


def test_the_cap_counts_rows_and_kinds_of_run_take_turns():
    model, batcher = batching("cpu")

    async def ask():
        many = [batcher.run(rows(1, MOST_BATCH_ROWS // 2), PLAIN) for _ in range(5)]
        await asyncio.gather(*many, batcher.run(rows(1), LAYERS))

    asyncio.run(ask())
    assert model.batches == [MOST_BATCH_ROWS, 1, MOST_BATCH_ROWS, MOST_BATCH_ROWS // 2]


def test_cancelled_work_is_skipped_and_blocks_nobody():
    model, batcher = batching("cuda")

    async def ask():
        model.may_run.clear()
        running = batcher.run(rows(1), PLAIN)
        while not model.batches:
            await asyncio.sleep(0.001)
        waiting, alone, kept = (
            batcher.run(rows(2, 7), PLAIN),
            batcher.run(rows(2), LAYERS),
            batcher.run(rows(3, 2), PLAIN),
        )
        for future in (running, waiting, alone):
            future.cancel()
        model.may_run.set()
        return await kept, await batcher.run(rows(4), LAYERS)

    assert [outputs["answer"][0, 0] for outputs in asyncio.run(ask())] == [6, 8]
    assert model.batches == [1, 2, 1]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_failed_run_is_reported_and_the_next_goes_on(device):
    _, batcher = batching(device)

    async def ask():
        with pytest.raises(RuntimeError, match="the device failed"):
            await batcher.run(rows(np.nan), PLAIN)
        return await batcher.run(rows(1), PLAIN)

    assert asyncio.run(ask())["answer"].tolist() == [[2]]
