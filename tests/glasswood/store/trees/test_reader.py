import json
from itertools import pairwise

import pytest

from glasswood.columns.kinds import CategoryColumn, DateColumn, NumberColumn, TextColumn
from glasswood.errors import ModelError
from glasswood.store.trees import limits
from glasswood.store.trees.reader import load_forests
from glasswood.store.trees.writer import dump_forests

COLUMNS = [
    NumberColumn("age"),
    CategoryColumn("plan", ("a", "b"), ("z",)),
    DateColumn("on", ("days",), 19000.0),
]


def sound():
    split = {"terms": [0, 1], "weights": [1.5, -2], "threshold": 0.25}
    nodes = [
        split | {"left": 1, "right": 2},
        {"value": [1, 0]},
        split | {"left": 3, "right": 4},
        {"value": [0.5, 0.5]},
        {"value": [0, 1]},
    ]
    terms = [
        {"column": "age", "kind": "value"},
        {"column": "plan", "kind": "equals", "category": "b"},
        {"column": "plan", "kind": "rare"},
        {"column": "on", "kind": "value", "field": "days", "offset": 19000.0},
    ]
    forest = {"link": "average", "base": [0, 0], "terms": terms, "trees": [{"weight": 2, "nodes": nodes}]}
    return {"format_version": 1, "forests": [forest]}


def load(document):
    content = document if isinstance(document, bytes) else json.dumps(document).encode()
    return load_forests(content, COLUMNS, 2)


def test_every_kind_of_term_comes_back_as_written():
    assert json.loads(dump_forests(load(sound()), COLUMNS)) == sound()


@pytest.mark.parametrize(
    ("link", "term"), [("exp", {"column": "age"}), ("sum", {"column": "note", "derived": "length of note"})]
)
def test_what_a_reader_of_the_first_format_would_misread_says_version_2(link, term):
    nodes = [{"terms": [0], "weights": [1], "threshold": 5, "left": 1, "right": 2}, *[{"value": [1]}] * 2]
    forest = {
        "link": link,
        "base": [0],
        "terms": [term | {"kind": "value"}],
        "trees": [{"weight": 2, "nodes": nodes}],
    }
    document, columns = {"format_version": 2, "forests": [forest]}, [NumberColumn("age"), TextColumn("note")]
    assert (
        json.loads(dump_forests(load_forests(json.dumps(document).encode(), columns, 1), columns)) == document
    )


@pytest.mark.parametrize(
    ("node", "changes", "message"),
    [
        (2, {"left": 0}, "tree 0, node 0 is reached twice: the tree has a cycle"),
        (2, {"right": 2}, "node 2 is reached twice: the tree has a cycle"),
        (2, {"left": 1}, "node 1 is reached twice.*shared"),
        (2, {"right": 5}, "node 2 has a child index beyond"),
        (2, {"right": -1}, r">= 0.*nodes\[2\].right"),
        (2, {"right": 10**30}, r"nodes\[2\].right"),
        (2, {"right": None}, "node 2 must have either"),
        (1, {"left": 3}, "node 1 must have either"),
        (0, {"terms": [0, 4]}, "node 0 has a term index beyond the 4 terms"),
        (0, {"terms": [1, 1]}, "node 0 must list its terms in rising order"),
        (0, {"weights": [1]}, "node 0 needs one weight for each term"),
        (0, {"threshold": float("nan")}, "not finite"),
        (0, {"weights": [1, float("-inf")]}, "not finite"),
        (0, {"weights": [1, 1e39]}, r"nodes\[0\].weights\[1\]` is not finite in float32"),
        (0, {"treshold": 1}, "unknown field `treshold`"),
        (1, {"value": [1]}, "node 1 needs 2 in its value"),
        (1, {"value": [2, -1]}, "node 1 must hold probabilities"),
        (1, {"terms": [0], "weights": [1]}, "node 1 is a linear leaf"),
    ],
)
def test_a_faulty_node_is_refused_by_name(node, changes, message):
    document = sound()
    document["forests"][0]["trees"][0]["nodes"][node] |= changes
    with pytest.raises(ModelError, match=f"^trees.json.*{message}"):
        load(document)


def test_a_cycle_away_from_the_root_is_refused():
    document = sound()
    loop = [{"threshold": 0, "left": 6, "right": 7}, {"threshold": 0, "left": 5, "right": 8}]
    document["forests"][0]["trees"][0]["nodes"] += [*loop, {"value": [1, 0]}, {"value": [1, 0]}]
    with pytest.raises(ModelError, match=r"node 5 is not reached from the root.*cycle"):
        load(document)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"link": "median"}, "link 'median' does not give classes"),
        ({"base": [0]}, "base has 1 numbers, and the model has 2 outputs"),
        ({"base": [0, 1]}, "base must be all zeros"),
        ({"trees": []}, "length >= 1"),
        ({"trees": [{"weight": 0, "nodes": [{"value": [1, 0]}]}]}, r"trees\[0\].weight"),
        ({"link": "softmax", "trees": [{"output": 2, "nodes": [{"value": [1]}]}]}, "output 2"),
        (
            {"link": "softmax", "trees": [{"nodes": [{"value": [3e38, 0]}]}] * 2},
            "add up to a number that is not",
        ),
        ({"terms": [{"column": "size", "kind": "value"}]}, "column 'size', which the model lacks"),
        ({"terms": [{"column": "plan", "kind": "equals", "category": "c"}]}, "category 'c'"),
        ({"terms": [{"column": "plan", "kind": "value"}]}, "does not suit that column"),
        ({"terms": [{"column": "age", "kind": "value", "offset": 3}]}, "has offset 3"),
        ({"terms": [{"column": "age", "kind": "value", "category": "b"}]}, "only the kind 'equals'"),
        ({"terms": [{"column": "age", "kind": "value", "scale": 0.5}]}, "give it a `low` and a `high`"),
    ],
)
def test_a_faulty_forest_is_refused_by_name(changes, message):
    document = sound()
    document["forests"][0] |= changes
    with pytest.raises(ModelError, match=message):
        load(document)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format_version": 3, "forests": "other"}', "format version 3"),
        (json.dumps(sound()).encode()[:-9], "not JSON"),
        (json.dumps(sound()).replace("0.25", "1e999").encode(), "not finite"),
        (b'{"x":' + b"[" * 100_000, "not JSON"),
        (b"\xff\xfe", "not JSON"),
    ],
)
def test_a_damaged_file_is_refused(content, message):
    with pytest.raises(ModelError, match=message):
        load(content)


def with_trees(trees, **changes):
    document = sound()
    document["forests"][0] |= {"trees": trees, **changes}
    return document


def spine(depth):
    nodes = []
    for left, right in pairwise(range(1, 2 * depth + 1)):
        nodes += [{"threshold": 0, "left": left, "right": right}, {"value": [1, 0]}] if left % 2 else []
    return {"nodes": [*nodes, {"value": [1, 0]}]}


@pytest.mark.timeout(60)
def test_absurd_sizes_are_refused_before_anything_is_built(monkeypatch):
    assert load(with_trees([spine(256)]))[0].n_layers == 256
    with pytest.raises(ModelError, match="deeper than 256 levels"):
        load(with_trees([spine(20_000)]))
    with pytest.raises(ModelError, match="100,001 trees, and the limit is 100,000"):
        load(with_trees([spine(0)] * 100_001))
    # Under two megabytes, which a dense table would turn into a gigabyte.
    with pytest.raises(ModelError, match="trees × terms"):
        load(with_trees([spine(0)] * 16_000, terms=[{"column": "age", "kind": "value"}] * 16_000))
    with pytest.raises(ModelError, match="JSON objects"):
        load(b'{"format_version":1,"forests":[{"trees":[{"nodes":[' + b"{}," * 12_000_000)
    monkeypatch.setattr(limits, "MOST_BYTES", 100)
    with pytest.raises(ModelError, match="bytes as JSON"):
        load(sound())
