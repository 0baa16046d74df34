"""On a clock that only the runs of a pretend graph move."""

import threading
from concurrent.futures import CancelledError
from itertools import groupby

import numpy as np
import pytest

from service.predict import turns as module
from service.predict.turns import SLICE_SECONDS, Share, SlicedRunner, Turns
from service.settings import Settings
from service.worker import Worker
from tests.support.models import penguins


class Graph:
    """Doubles its rows, and notes whose they were."""

    def __init__(self, row_seconds=1e-4):
        self.now, self.row_seconds, self.runs = 0.0, row_seconds, []
        self.after_run = lambda: None

    def run(self, coded, explained=-1):
        self.now += len(coded) * self.row_seconds
        self.runs.append((explained, len(coded)))
        self.after_run()
        return {"answer": 2 * coded}

    def slices(self):
        """For each unbroken stretch of one request's runs: whose, and its seconds."""
        stretches = groupby(self.runs, lambda run: run[0])
        return [(whose, sum(rows for _, rows in runs) * self.row_seconds) for whose, runs in stretches]


@pytest.fixture
def graph(monkeypatch):
    graph = Graph()
    monkeypatch.setattr(module, "perf_counter", lambda: graph.now)
    return graph


def start_together(turns, runner, sizes):
    opened = threading.Event()
    Share(turns).submit(opened.wait, 60)
    shares = [Share(turns) for _ in sizes]
    outcomes = [share.submit(runner.run, np.arange(sizes[n]), n) for n, share in enumerate(shares)]
    return shares, outcomes, opened


@pytest.mark.parametrize("row_seconds", [1e-6, 1e-4, 7e-4])
def test_long_runs_take_turns_in_slices_and_keep_their_answers(graph, row_seconds):
    graph.row_seconds, size = row_seconds, round(1 / row_seconds)
    _, outcomes, opened = start_together(Turns(1), SlicedRunner(graph), [size] * 3)
    opened.set()
    for outcome in outcomes:
        np.testing.assert_array_equal(outcome.result(60)["answer"], 2 * np.arange(size))
    whose, seconds = zip(*graph.slices(), strict=True)
    assert all(14 <= whose[:45].count(number) <= 16 for number in range(3))
    assert max(seconds[:-1]) <= 1.05 * SLICE_SECONDS


def test_a_new_request_passes_all_the_long_ones(graph):
    turns, runner, quick = Turns(1), SlicedRunner(graph), []

    def arrive():
        if len(graph.runs) == 100:
            quick.append(Share(turns).submit(runner.run, np.arange(1), 99))

    graph.after_run = arrive
    _, outcomes, opened = start_together(turns, runner, [5000] * 20)
    opened.set()
    assert all(len(outcome.result(60)["answer"]) == 5000 for outcome in outcomes)
    assert quick[0].done() and (99, 1) in graph.runs[100:102]


def test_new_requests_without_end_do_not_starve_a_long_one(graph):
    turns, runner = Turns(1), SlicedRunner(graph)
    _, (long,), opened = start_together(turns, runner, [5000])
    graph.after_run = lambda: long.done() or Share(turns).submit(runner.run, np.arange(1), 99)
    opened.set()
    assert len(long.result(60)["answer"]) == 5000


def test_stopped_work_ends_whether_running_paused_or_not_begun_and_loses_no_turn(graph):
    turns, runner = Turns(1), SlicedRunner(graph)
    shares, outcomes, opened = start_together(turns, runner, [10**5] * 3)
    shares[2].stop()
    graph.after_run = lambda: len(graph.runs) == 10 and [share.stop() for share in shares]
    opened.set()
    assert [type(outcome.exception(60)) for outcome in outcomes[:2]] == [CancelledError] * 2
    assert len(graph.runs) == 10 and {whose for whose, _ in graph.runs} == {0, 1}

    _, outcomes, opened = start_together(turns, runner, [1])
    assert len(graph.runs) == 10  # there is still only one turn
    opened.set()
    assert outcomes[0].result(60)["answer"].tolist() == [0]


def test_a_run_outside_a_share_is_left_whole(graph):
    SlicedRunner(graph).run(np.arange(10**5))
    assert graph.runs == [(-1, 10**5)]


@pytest.mark.parametrize(("name", "kind"), [("forest", "path"), ("penguins", "scores")])
def test_explanations_that_run_no_graph_can_be_stopped_within_a_row(models, name, kind):
    worker = Worker(Settings(models / name, device="cpu"))
    worker.catalog.open()
    model, share = worker.catalog.entry(name).served.model, Share(worker.engine.turns)
    coded, options = model.coder.code(penguins()[0][:1]), model.options(explain=[kind])
    outputs = model.run(coded.features)

    def explain():
        share.stop()
        return model.result(coded, outputs, options)

    assert type(share.submit(explain).exception(60)) is CancelledError
