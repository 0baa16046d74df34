"""Random forests: the graph, the reference back end and an independent walker must all agree."""

import json
from unittest import mock

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glasswood.backends.onnx import forests as emit
from glasswood.backends.onnx.compiler import portable_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.backends.reference.forests import ForestPass
from glasswood.backends.reference.runner import part_answers
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import CategoryColumn, NumberColumn, features_of
from glasswood.explain.path import routes
from glasswood.explain.rules import rules
from glasswood.model.blend import Blend
from glasswood.model.head import Head
from glasswood.store.trees.format import schema
from glasswood.store.trees.reader import load_forests
from glasswood.store.trees.writer import dump_forests
from tests.support import forests
from tests.support.models import ROOT

COLUMNS = [*map(NumberColumn, forests.NUMBERS), CategoryColumn("colour", forests.COLOURS)]
FEATURES = features_of(COLUMNS)
SCHEMA = json.loads((ROOT / "glasswood" / "schemas" / "trees.schema.json").read_text())
# Small trees would always get the product, so each way of scoring is made the cheapest in turn.
PLANS = {
    "product": {"_product_cost": lambda *sizes: 0},
    "dense": {"_dense_cost": lambda *sizes: 0},
    "sparse": {"_sparse_cost": lambda *sizes: 0},
    "mixed": {"_dense_cost": lambda *sizes: 2},
}


def loaded(forest):
    content = json.dumps({"format_version": 1, "forests": [forest]}).encode()
    return load_forests(content, COLUMNS, len(forest["base"]))[0]


def coded(rows):
    return Coder(COLUMNS, ()).code(rows).features


def graph_of(part):
    n_outputs = len(part.leaves.base)
    return portable_graph(
        FEATURES, Blend((1.0,), (part,)), Head((part.link,), n_outputs if n_outputs > 1 else 0)
    )


def walked_ids(forest, rows, layer):
    ids = forests.layer_ids(forest, layer)
    trails = [forests.walk(forest, row) for row in rows]
    return [[ids[tree, trail[: layer + 1][-1]] for tree, trail in enumerate(row)] for row in trails]


@settings(max_examples=80)
@given(forests.forests(), forests.RAW_ROWS, st.sampled_from(list(PLANS)))
def test_graph_reference_and_walker_reach_the_same_leaves(forest, rows, plan):
    part = loaded(forest)
    with mock.patch.multiple(emit, **PLANS[plan]):
        outputs = CpuRunner(graph_of(part), 1).run(coded(rows))

    for layer in range(1, part.n_layers + 1):
        assert outputs[f"nodes_{layer}"].tolist() == walked_ids(forest, rows, layer)
        assert len(part.layer_nodes(layer - 1)) == len(forests.layer_ids(forest, layer))
    leaves = part.layer_nodes(part.n_layers - 1)[outputs[f"nodes_{part.n_layers}"]]
    assert (
        ForestPass(part).run(compute_terms(part.terms, FEATURES, coded(rows)))[1][-1].tolist()
        == leaves.tolist()
    )

    expected = np.array([forests.predict(forest, row) for row in rows])
    answer = outputs["value"][:, None] if "value" in outputs else outputs["probabilities"]
    np.testing.assert_allclose(answer, expected, atol=1e-5)  # float32 sums of a few small numbers
    np.testing.assert_allclose(part_answers(part, FEATURES, coded(rows)), expected, atol=1e-9)


@settings(max_examples=30)
@given(forests.forests(), forests.RAW_ROWS)
def test_a_path_holds_for_the_raw_row_and_follows_the_walker(forest, rows):
    paths = msgspec.to_builtins(
        routes(Blend((1.0,), (loaded(forest),)), FEATURES, coded(rows), np.zeros(len(rows), int))
    )
    for row, found in zip(rows, paths, strict=True):
        for tree, (route, trail) in enumerate(zip(found, forests.walk(forest, row), strict=True)):
            passed = [forests.layer_ids(forest, layer)[tree, node] for layer, node in enumerate(trail[1:], 1)]
            assert [step["node"] for step in route["steps"]] == passed
            for split in (step["split"] for step in route["steps"]):
                side = 1 if split["operator"] == ">" else -1
                excess = forests.split_sum(split, row) - split["threshold"]
                assert side * excess == pytest.approx(split["margin"], abs=1e-9)


@settings(max_examples=15)
@given(forests.forests(), forests.RAW_ROWS)
def test_what_is_written_fits_the_schema_and_means_the_same(forest, rows):
    content = dump_forests([loaded(forest)], COLUMNS)
    jsonschema.Draft202012Validator(SCHEMA).validate(json.loads(content))
    (written,) = json.loads(content)["forests"]
    for row in rows:
        np.testing.assert_array_equal(forests.predict(written, row), forests.predict(forest, row))
    assert dump_forests([loaded(written)], COLUMNS) == content


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(schema())) == SCHEMA


def test_the_example_in_the_docs_gives_the_answer_stated_there():
    example = (ROOT / "docs" / "tree-format.md").read_text().split("```json")[1].split("```")[0]
    columns = [NumberColumn("tenure"), CategoryColumn("contract", ("yearly", "monthly"))]
    (part,) = load_forests(example.encode(), columns, 2)
    answer = part_answers(part, features_of(columns), np.float32([[8, 1]]))
    np.testing.assert_allclose(answer, [[0.3, 0.7]], atol=1e-7)


def chain(depth):
    """Splits at a = 0, 1, 2 …, each with a leaf on its left."""
    nodes = []
    for level in range(depth):
        split = {
            "terms": [0],
            "weights": [1],
            "threshold": level,
            "left": 2 * level + 1,
            "right": 2 * level + 2,
        }
        nodes += [split, {"value": [level]}]
    trees = [{"nodes": [*nodes, {"value": [depth]}]}]
    return {"link": "sum", "base": [0], "terms": [{"column": "a", "kind": "value"}], "trees": trees}


def test_a_lopsided_tree_is_not_padded():
    graph = graph_of(loaded(chain(200)))
    assert graph.ByteSize() < 400_000
    rows = [{"a": a, "b": 0, "c": 0, "colour": None} for a in (-3, 0, 0.5, 150, 1e30)]
    assert CpuRunner(graph, 1).run(coded(rows))["value"].tolist() == [0, 0, 1, 150, 200]


@pytest.mark.parametrize(("cut", "text"), [(23.35, "a ≤ 23.35 → 0"), (-4, "a ≤ -4 → 0")])
def test_a_split_on_one_logarithm_reads_as_the_plain_number(cut, text):
    forest = chain(1) | {"terms": [{"column": "a", "kind": "log"}]}
    forest["trees"][0]["nodes"][0]["threshold"] = np.sign(cut) * np.log1p(abs(cut))
    assert rules(Blend((1.0,), (loaded(forest),)), FEATURES, ())[0] == text


def test_rules_read_in_raw_units():
    forest = chain(2)
    forest["terms"] = [
        {"column": "a", "kind": "value", "center": 10, "scale": 2, "low": -99, "high": 99},
        {"column": "b", "kind": "value"},
        {"column": "colour", "kind": "equals", "category": "red"},
    ]
    nodes = forest["trees"][0]["nodes"]
    nodes[0] |= {"terms": [0, 1], "weights": [-4, 1], "threshold": 6}
    nodes[2] |= {"terms": [2], "threshold": 0.5}
    nodes[4] |= {"terms": [0], "weights": [3]}
    assert rules(Blend((1.0,), (loaded(forest),)), FEATURES, ()) == [
        "a - 0.5·b ≥ 7 → 0",
        "a - 0.5·b < 7",
        "  colour ≠ red → 1",
        "  colour = red → 1.5·a - 13",
    ]
