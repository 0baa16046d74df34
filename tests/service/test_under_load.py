import asyncio
from collections import Counter

import numpy as np
import psutil

import glasswood
from tests.support.server import eventually, running_server
from tests.support.traffic import Link, capacity, distinct_rows, http_request, offer, soak, versions_of


def test_thirty_swaps_under_load_fail_no_request_and_keep_no_memory(models, tmp_path):
    folder = versions_of(tmp_path / "penguins", models / "penguins", models / "forest")
    with running_server(tmp_path, "--poll-seconds", 0.05) as server:
        process, megabytes = psutil.Process(server.process.pid), []
        seen = asyncio.run(
            soak(
                server, folder, swaps=30, after_swap=lambda: megabytes.append(process.memory_info().rss / 1e6)
            )
        )
        assert min(seen.answers[1], seen.answers[2], seen.refused, seen.dropped) > 10
        assert server.metric("model_loads_total", outcome="ok") == 31
        assert server.metric("batch_rows_sum") > 3 * server.metric("batch_rows_count")
        assert eventually(lambda: server.metric("requests_in_progress") == 0)
        assert not server.events("crash")
    # A version that was kept would hold about 2 MB, so these 15 swaps would add 30.
    assert np.median(megabytes[-5:]) - np.median(megabytes[10:15]) < 10


def test_five_times_capacity_is_shed_and_the_server_recovers(models):
    rows = distinct_rows(glasswood.load(models / "penguins"), 20)
    heavy = http_request({"rows": rows, "explain": ["contributions"]})
    with running_server(models / "penguins", "--max-queue", 16) as server:
        rate = asyncio.run(capacity(server, heavy, seconds=1))
        answers = asyncio.run(offer(server, heavy, rate=5 * rate, seconds=max(2, 20 / rate)))
        assert set(Counter(status for status, _, _ in answers)) == {200, 503}
        assert all(headers["retry-after"] == "1" for status, headers, _ in answers if status == 503)
        assert server.metric("requests_in_progress") == 0
        assert asyncio.run(capacity(server, heavy, seconds=0.2))


def test_small_requests_and_health_checks_pass_large_ones(server, models):
    rows = distinct_rows(glasswood.load(models / "penguins"), 1500)

    async def race():
        async with Link(server.port) as first, Link(server.port) as second, Link(server.port) as small:
            heavy = http_request({"rows": rows, "explain": ["contributions"]})
            large, passed = [asyncio.create_task(link.ask(heavy)) for link in (first, second)], 0
            while not any(task.done() for task in large):
                assert (await small.ask(http_request({"rows": rows[:1]})))[0] == 200
                assert (await small.ask(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n"))[0] == 200
                passed += 1
            return passed, [status for status, _, _ in await asyncio.gather(*large)]

    passed, statuses = asyncio.run(race())
    assert statuses == [200, 200]
    assert passed > 10


def test_work_stops_when_its_caller_leaves(server, models):
    rows = distinct_rows(glasswood.load(models / "penguins"), 4500)
    before = server.metric("batch_rows_sum", model="penguins")

    async def leave():
        async with Link(server.port) as link:
            await link.send(http_request({"rows": rows, "explain": ["contributions"]}))
            assert eventually(lambda: server.metric("batch_rows_sum", model="penguins") > before)

    asyncio.run(leave())
    assert eventually(lambda: server.metric("requests_in_progress") == 0)
    assert server.metric("batch_rows_sum", model="penguins") - before < len(rows) / 2
