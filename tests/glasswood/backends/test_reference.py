"""The serving graphs and the compiled kernels against the reference, on generated blends and rows."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from glasswood.backends.devices import cpu_runner
from glasswood.backends.onnx.compiler import serving_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.backends.onnx.student import is_compact
from glasswood.backends.reference.runner import ReferenceRunner, near_a_split
from glasswood.columns.kinds import RARE, UNSEEN, CategoryColumn, NumberColumn, features_of
from glasswood.model.blend import Blend
from glasswood.model.frozen import FrozenModel
from glasswood.model.head import Calibrator, Head
from glasswood.model.network import Network
from glasswood.model.profiles import FeatureProfile, NodeProfiles, Profiles
from glasswood.model.terms import Term
from glasswood.store.trees.reader import load_forests
from tests.support import forests
from tests.support.students import random_student
from training.networks.start import dtn_start, soft_tree_start
from training.saving.values import node_values

COLUMNS = [*map(NumberColumn, forests.NUMBERS), CategoryColumn("colour", forests.COLOURS)]
FEATURES = features_of(COLUMNS)
TERMS = (
    Term(0, "value", fill=0.5, low=-2, high=2),
    Term(1, "log", center=0.5, scale=9),
    Term(2, "missing"),
    Term(3, "equals", category=1),
)
NUMBER = FeatureProfile(0, (-1, 1), (0.5, 1))
PROFILES = Profiles(1, (NUMBER, NUMBER, NUMBER, FeatureProfile(0, frequencies=(1, 0, 0, 0))), (0,))


def some_rows(rng, count):
    """Quarters, which tie with the forests' thresholds, among missing and extreme numbers."""
    numbers = rng.choice([*np.arange(-8, 9) / 4, np.nan, np.nan, 3e38, -3e38, 1e-40], (count, 3))
    return np.float32(np.column_stack([numbers, rng.choice([0, 1, 2, UNSEEN, np.nan], count)]))


def loaded(forest):
    content = json.dumps({"format_version": 1, "forests": [forest]}).encode()
    return load_forests(content, COLUMNS, len(forest["base"]))[0]


def some_network(rng, n_outputs):
    kind, members = rng.integers(3 if n_outputs > 1 else 1), int(rng.integers(1, 3))
    if kind == 0:
        widths = rng.integers(1, 6, rng.integers(1, 5)).tolist()
        return random_student(rng, TERMS, FEATURES, n_outputs, widths, members)
    if kind == 1:
        shape = {"members": members, "width": 4, "depth": 2, "window": 1, "start": "random"}
        edges = rng.choice(["local", "dense", "pruned"])
        return Network(
            TERMS, tuple(dtn_start(rng, 4, n_outputs, edges=edges, normalisation="spherical", **shape))
        )
    shape = {"members": members, "depth": 3, "hidden_units": int(rng.choice([0, 2])), "column_fraction": 1}
    return Network(TERMS, tuple(soft_tree_start(rng, np.arange(4), n_outputs, **shape)))


def model_of(parts, weights, n_outputs, rng, calibrator=None, ends_at_answer=False):
    blend, rows = Blend(tuple(weights), tuple(parts)), some_rows(rng, 30)
    outcome, unused = np.float32(rng.random((blend.first_distinct[-1], n_outputs))), np.empty(0)
    values = tuple(node_values(part, FEATURES, rows, np.ones(30)) for part in parts if ends_at_answer)
    head = Head(blend.links, n_outputs if n_outputs > 1 else 0, calibrator)
    return FrozenModel(
        FEATURES, blend, head, PROFILES, NodeProfiles(unused, unused, outcome, (), unused, unused, values)
    )


@st.composite
def models(draw):
    rng, trees = (
        np.random.default_rng(draw(st.integers(0, 2**32))),
        draw(st.lists(forests.forests(), max_size=2)),
    )
    n_outputs = len(trees[0]["base"]) if trees else int(rng.choice([1, 3]))
    parts = [loaded(forest) for forest in trees if len(forest["base"]) == n_outputs]
    parts += [some_network(rng, n_outputs) for _ in range(rng.integers(not parts, 3))]
    parts = [parts[place] for place in rng.permutation(len(parts))]
    calibrator = Calibrator(1.3, 1e-3, (0.2, 0, -0.4)) if n_outputs > 1 and rng.random() < 0.5 else None
    weights = rng.dirichlet([3] * len(parts)).tolist()
    return model_of(parts, weights, n_outputs, rng, calibrator, rng.random() < 0.6), some_rows(rng, 40)


def by_id(outputs, n_ids):
    """[rows, layers, ids]: the membership of every node."""
    dense = np.zeros((*outputs["nodes"].shape[:2], n_ids))
    row, layer, place = np.nonzero(outputs["membership"] >= 0)
    dense[row, layer, outputs["nodes"][row, layer, place]] = outputs["membership"][row, layer, place]
    return dense


DETAILS = st.sampled_from(["answer", "top_nodes", "all_nodes"])


@settings(max_examples=50)
@given(models(), DETAILS, st.booleans())
def test_the_graph_gives_the_reference_outputs(case, detail, explains_first):
    assert_as_the_reference(CpuRunner(serving_graph(case[0], detail), 1), *case, detail, explains_first)


@settings(max_examples=80)
@given(models(), DETAILS, st.booleans(), st.sampled_from([7, 40]))
def test_the_cpu_gives_the_reference_outputs(case, detail, explains_first, n_rows):
    model, rows = case
    assert_as_the_reference(cpu_runner(model, detail), model, rows[:n_rows], detail, explains_first)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3]), DETAILS, st.booleans(), st.booleans())
def test_a_student_with_many_terms_a_column_gives_the_reference_outputs(
    seed, n_outputs, detail, is_pooled, is_first
):
    rng = np.random.default_rng(seed)
    ramps = [
        Term(0, "value", fill=0.25, low=low, high=low + 0.75, center=low, scale=0.75)
        for low in (-2, -1, -0.5, 1)
    ]
    colours = [Term(3, "equals", category=code, fill=0.25, center=0.5, scale=0.5) for code in (RARE, 0, 2)]
    terms = (*ramps, *colours, TERMS[0], TERMS[2], *(Term(feature, "missing") for feature in (0, 3)))
    widths = rng.integers(1, 20, rng.integers(1, 5)).tolist()
    network = random_student(rng, terms, FEATURES, n_outputs, widths, kinds=["spherical"])
    model, rows = model_of([network], [1], n_outputs, rng, ends_at_answer=True), some_rows(rng, 60)
    model, rows[::7, 3] = (
        replace(model, features=(*FEATURES[:3], replace(FEATURES[3], pooled=is_pooled))),
        RARE,
    )
    assert is_compact(model)
    for runner in (CpuRunner(serving_graph(model, detail), 1), cpu_runner(model, detail)):
        assert_as_the_reference(runner, model, rows, detail, is_first)


def assert_as_the_reference(runner, model, rows, detail, explains_first):
    explained = 0 if explains_first else 1 if model.head.n_classes == 2 else -1
    # The forests' sums are exact in float32, ties too, but for the tiny number, which a sum may absorb.
    rows = rows[~(near_a_split(model.blend, FEATURES, rows) & (rows == np.float32(1e-40)).any(axis=1))]
    found = runner.run(rows, explained)
    expected = ReferenceRunner(model, detail).run(rows, explained)
    assert {name: (a.shape, a.dtype) for name, a in found.items()} == {
        name: (a.shape, a.dtype) for name, a in expected.items()
    }
    close = {"rtol": 1e-4, "atol": 1e-4}
    np.testing.assert_allclose(found["answer"], expected["answer"], **close)
    np.testing.assert_array_equal(found["unusual"], expected["unusual"])
    same = found["answer"].argmax(axis=1) == expected["answer"].argmax(axis=1)  # unless classes tie
    if detail != "answer":
        np.testing.assert_allclose(found["estimate"][same], expected["estimate"][same], **close)
    if detail != "answer" and model.nodes.values:
        answer = found["answer"][:, explained] if explained >= 0 else found["answer"].max(axis=1)
        np.testing.assert_allclose(found["estimate"][:, -1], answer, rtol=1e-6, atol=1e-6)
    if "nodes" in found:
        np.testing.assert_allclose(found["membership"], expected["membership"], **close)
        everywhere = by_id(ReferenceRunner(model, "all_nodes").run(rows), max(model.blend.layer_sizes))
        listed = by_id(found, everywhere.shape[2])
        np.testing.assert_allclose(listed[listed > 0], everywhere[listed > 0], **close)


def test_no_rows_give_empty_outputs():
    rng = np.random.default_rng(0)
    model = model_of([some_network(rng, 3), loaded(stumps(2))], [0.5, 0.5], 3, rng, ends_at_answer=True)
    outputs = ReferenceRunner(model, "top_nodes").run(some_rows(rng, 0))
    assert {len(array) for array in outputs.values()} == {0}


def stumps(count):
    split = {"terms": [0], "weights": [1], "threshold": 0, "left": 1, "right": 2}
    trees = [{"nodes": [split, {"value": [1, 0, 0]}, {"value": [0, 0, 1]}]}] * count
    return {"link": "average", "base": [0, 0, 0], "terms": [{"column": "a", "kind": "value"}], "trees": trees}


class TopK(OpRun):
    """Past 256 candidates it breaks ties the other way, as CUDA's may."""

    op_domain = ""

    def _run(self, keys, count, axis=None, largest=None, sorted=None):
        places = np.argsort(keys, axis=2, kind="stable")[:, :, ::-1]
        places = (places if keys.shape[2] > 256 else np.argsort(-keys, axis=2, kind="stable"))[
            :, :, : count[0]
        ]
        return np.take_along_axis(keys, places, axis=2), places


@pytest.mark.parametrize("detail", ["top_nodes", "all_nodes"])
def test_ties_go_to_the_lower_id_among_many_candidates(detail):
    rng = np.random.default_rng(0)
    even = random_student(rng, TERMS, FEATURES, 3, widths=[300])  # three equal edges, and 297 nodes at 0
    flat = replace(even.transitions[0], weights=even.transitions[0].weights * 0, bias=np.ones((1, 1, 3), "f"))
    parts = [loaded(stumps(150)), replace(even, transitions=(flat,)), loaded(stumps(150))]
    model, rows = model_of(parts, [0.25, 0.5, 0.25], 3, rng), some_rows(rng, 5)
    graph = ReferenceEvaluator(serving_graph(model, detail), new_ops=[TopK])
    (nodes,) = graph.run(["nodes"], {"features": rows, "explained": np.array([0])})
    np.testing.assert_array_equal(nodes, ReferenceRunner(model, detail).run(rows)["nodes"])
