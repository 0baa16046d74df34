"""What the generated models of test_reference.py are too small to reach in the compiled back end."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from glasswood.backends.devices import cpu_runner
from glasswood.backends.native import descent, entries, forests, runner
from glasswood.backends.native.descent import Descent
from glasswood.backends.native.program import UnsupportedError
from glasswood.backends.native.runner import NativeRunner
from glasswood.backends.native.sweep import Sweep
from glasswood.backends.native.walk import Walk
from glasswood.backends.onnx.compiler import serving_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.model.network import Network
from glasswood.model.terms import Term
from tests.glasswood.backends.test_reference import (
    DETAILS,
    FEATURES,
    TERMS,
    assert_as_the_reference,
    loaded,
    model_of,
    models,
    some_rows,
    stumps,
)
from tests.support.models import ROOT
from tests.support.processors import processors
from tests.support.students import random_student
from training.networks.start import dtn_start


def native(model, detail, **options):
    try:
        return NativeRunner(model, detail, **options)
    except UnsupportedError:
        assume(False)


@pytest.mark.parametrize("processor", processors(), ids=lambda processor: str(processor.lanes))
@pytest.mark.parametrize("finder", [Sweep, Walk, Descent])
@settings(max_examples=25)
@given(case=models(), detail=DETAILS, explains_first=st.booleans())
def test_each_way_through_trees_on_each_width_of_register(processor, finder, case, detail, explains_first):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forests, "_quickest", lambda *_: finder)
        compiled = native(case[0], detail, processor=processor)
    assert_as_the_reference(compiled, *case, detail, explains_first)


@settings(max_examples=25)
@given(models(), DETAILS)
def test_a_row_gets_the_same_bits_alone_and_in_any_batch(case, detail):
    model, rows = case
    compiled, picks = native(model, detail, threads=2), np.arange(4700) % len(rows)
    together = compiled.run(rows[picks])
    for name, array in together.items():
        alone = np.concatenate([compiled.run(row[None])[name] for row in rows])
        np.testing.assert_array_equal(array, alone[picks])


def many_trees(rng, count, n_splits):
    def tree():
        split = {"weights": [1], "left": 0, "right": 0}
        nodes = [
            split
            | {
                "terms": [int(rng.integers(2))],
                "threshold": rng.integers(-8, 9) / 4,
                "left": 2 * n + 1,
                "right": 2 * n + 2,
            }
            for n in range(n_splits)
        ]
        leaves = [{"value": [rng.normal()]} for _ in range(n_splits + 1)]
        return {"nodes": nodes + leaves, "output": int(rng.integers(3)), "weight": rng.random() + 0.1}

    terms = [{"column": name, "kind": "value"} for name in "ab"]
    return loaded(
        {"link": "softmax", "base": [0, 1, 0], "terms": terms, "trees": [tree() for _ in range(count)]}
    )


@pytest.mark.parametrize("detail", ["answer", "top_nodes", "all_nodes"])
@pytest.mark.parametrize("n_splits", [15, 31, 32])
def test_a_forest_of_several_chunks(detail, n_splits):
    rng = np.random.default_rng(0)
    model = model_of([many_trees(rng, 75, n_splits)], [1], 3, rng, ends_at_answer=True)
    for n_rows in (3, 600):
        assert_as_the_reference(NativeRunner(model, detail), model, some_rows(rng, n_rows), detail, False)


def deep_oblique_trees(rng, n_terms, n_outputs):
    """Lopsided trees whose splits weigh every ramp. The sums are in eighths, so exact, and often tie."""

    def grow(nodes, depth):
        nodes.append(node := {"value": rng.normal(size=n_outputs).tolist()})
        if depth and rng.random() < 0.93:
            del node["value"]
            node.update(
                terms=list(range(n_terms)),
                weights=(rng.choice([-2, -1, 1, 2], n_terms) / 2).tolist(),
            )
            node.update(threshold=rng.integers(-2, 3) / 4, left=len(nodes))
            node["right"] = len(grow(nodes, depth - 1))
            grow(nodes, depth - 1)
        return nodes

    ramps = [
        {"column": "ab"[n % 2], "kind": "value", "low": -2 + n // 2 / 4, "high": n // 2 / 4}
        for n in range(n_terms)
    ]
    trees = [{"nodes": grow([], 8)} for _ in range(37)]
    return loaded({"link": "softmax", "base": [0] * n_outputs, "terms": ramps, "trees": trees})


def descends(compiled):
    return [
        any(key[0] is descent._descend for key, _ in p._steps)
        for p in (compiled._for_few, compiled._for_many)
    ]


@pytest.mark.parametrize("processor", processors(), ids=lambda processor: str(processor.lanes))
@pytest.mark.parametrize(("n_terms", "n_outputs"), [(13, 3), (14, 16), (16, 3), (33, 19)])
def test_deep_oblique_trees_are_descended(processor, n_terms, n_outputs):
    rng = np.random.default_rng(0)
    forest, rows = deep_oblique_trees(rng, n_terms, n_outputs), some_rows(rng, 600)
    model = model_of([forest], [1], n_outputs, rng, ends_at_answer=True)
    compiled = NativeRunner(model, "all_nodes", processor=processor)
    assert descends(compiled) == [True, True]
    assert_as_the_reference(compiled, model, rows, "all_nodes", False)
    np.testing.assert_array_equal(
        compiled.run(rows[520:523])["answer"], compiled.run(rows)["answer"][520:523]
    )


def test_a_model_has_one_copy_of_its_planes_for_as_long_as_it_runs():
    rng = np.random.default_rng(0)
    forest = deep_oblique_trees(rng, 13, 3)
    model = model_of([forest], [1], 3, rng)
    runners = [NativeRunner(model, detail) for detail in ("answer", "top_nodes")]
    (planes,) = (weakref.ref(own) for key, own in descent._IN_USE.items() if key[0] is forest.nodes)
    for each in runners:
        assert all(any(a is planes() for a in p._arrays) for p in (each._for_few, each._for_many))
    del runners, each
    gc.collect()
    assert planes() is None


@pytest.mark.parametrize("processor", processors(), ids=lambda processor: str(processor.lanes))
def test_a_large_dense_network_whose_rows_are_mostly_at_rest(processor):
    rng = np.random.default_rng(0)
    ramps = [Term(f, "value", low=low, high=low + 0.5, center=0.3) for f in (0, 1) for low in (0, 0.5, 1)]
    colours = [Term(3, "equals", category=code, center=0.2) for code in range(3)]
    terms = (*ramps, *colours, *TERMS, Term(0, "value", low=-300, high=300, center=1, scale=0.5))
    shape = {"members": 2, "width": 32, "depth": 4, "window": 1, "start": "random", "edges": "local"}
    network = Network(terms, tuple(dtn_start(rng, len(terms), 3, normalisation="spherical", **shape)))
    model, rows = model_of([network], [1], 3, rng), some_rows(rng, 600) * (rng.random((600, 4)) < 0.3)
    compiled = NativeRunner(model, "top_nodes", processor=processor)
    assert any(key[0] is entries._drop_resting for key, _ in compiled._for_many._steps)
    assert_as_the_reference(compiled, model, rows, "top_nodes", True)
    np.testing.assert_array_equal(compiled.run(rows[5:8])["answer"], compiled.run(rows)["answer"][5:8])


def student(rng, n_outputs):
    return model_of(
        [random_student(rng, TERMS, FEATURES, n_outputs, [5, 4])], [1], n_outputs, rng, ends_at_answer=True
    )


def test_an_exposure_multiplies_the_answer_and_the_estimates():
    rng = np.random.default_rng(0)
    model, rows = student(rng, 1), some_rows(rng, 50)
    model, rows[:, 2] = (
        replace(model, head=replace(model.head, exposure=2)),
        rng.choice([0, 0.5, 7, np.nan], 50),
    )
    for each in (NativeRunner(model, "top_nodes"), CpuRunner(serving_graph(model, "top_nodes"))):
        assert_as_the_reference(each, model, rows, "top_nodes", False)


def test_threads_do_not_share_their_working_memory():
    rng = np.random.default_rng(0)
    compiled, batches = NativeRunner(student(rng, 3), "answer"), [some_rows(rng, 1500) for _ in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for rows, found in zip(batches, list(pool.map(compiled.run, batches)), strict=True):
            np.testing.assert_array_equal(found["answer"], compiled.run(rows)["answer"])


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="rows of 4 features"):
        NativeRunner(student(np.random.default_rng(0), 3), "answer").run(np.zeros((2, 3), np.float32))


def test_onnxruntime_runs_where_the_system_forbids_machine_code(monkeypatch):
    def forbidden():
        raise PermissionError("cannot allocate executable memory")

    rng = np.random.default_rng(0)
    model = model_of([loaded(stumps(2))], [1], 3, rng)
    assert isinstance(cpu_runner(model, "answer"), NativeRunner)
    monkeypatch.setattr(runner, "this_processor", forbidden)
    assert isinstance(cpu_runner(model, "answer"), CpuRunner)


def test_a_model_on_the_cpu_starts_without_onnx():
    script = (
        "import sys, glasswood; glasswood.load('models/penguins', device='cpu');"
        "print({'onnx', 'onnxruntime'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ran.stdout == "set()\n", ran.stderr
