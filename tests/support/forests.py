"""Random trees.json files, and readers of the format and of paths that use no Glasswood code."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

# Small multiples of 1/4 add and multiply exactly in float32, so ties are frequent and mean the same anywhere.
QUARTERS = [quarters / 4 for quarters in range(-8, 9)]
# One seed is far quicker to draw than each number, and gives no near twins.
_GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
NUMBERS = ("a", "b", "c")
COLOURS = ("red", "green", "blue")


def _spelled(cell):
    return str(cell).lower() if isinstance(cell, bool) else cell


def term_value(term, row):
    """As docs/tree-format.md defines it. `row` maps a column's name to its cell, None if missing."""
    cell = row[term["column"]]
    if term["kind"] == "missing":
        base = float(cell is None)
    elif cell is None:
        base = term.get("fill", 0)
    elif term["kind"] == "equals":
        base = float(_spelled(cell) == term["category"])
    else:
        base = cell - term.get("offset", 0)
        base = math.copysign(math.log1p(abs(base)), base) if term["kind"] == "log" else base
    base = min(max(base, term.get("low", -math.inf)), term.get("high", math.inf))
    return (base - term.get("center", 0)) / term.get("scale", 1)


def _weighted_sum(node, terms):
    return sum(w * terms[t] for t, w in zip(node.get("terms", ()), node.get("weights", ()), strict=True))


def walk(forest, row):
    """For each tree, the indices of the nodes that the row passes, root first."""
    terms, passed = [term_value(term, row) for term in forest["terms"]], []
    for tree in forest["trees"]:
        trail = [0]
        while "value" not in (node := tree["nodes"][trail[-1]]):
            trail.append(node["right"] if _weighted_sum(node, terms) > node["threshold"] else node["left"])
        passed.append(trail)
    return passed


def predict(forest, row):
    terms, link = [term_value(term, row) for term in forest["terms"]], forest["link"]
    votes = []
    for tree, trail in zip(forest["trees"], walk(forest, row), strict=True):
        leaf = tree["nodes"][trail[-1]]
        value = np.array(leaf["value"]) + _weighted_sum(leaf, terms)
        if link == "vote":
            value = np.eye(len(value))[value.argmax()]
        if "output" in tree:
            value = np.eye(len(forest["base"]))[tree["output"]] * value
        votes.append((tree.get("weight", 1), value))
    all_weight = sum(Fraction(weight) for weight, _ in votes)
    if link == "median":
        return forest["base"] + min(
            value for _, value in votes if 2 * sum(Fraction(w) for w, v in votes if v <= value) >= all_weight
        )
    total = sum(weight * value for weight, value in votes)
    total = forest["base"] + (total / float(all_weight) if link in ("average", "vote") else total)
    if link == "exp":
        return np.exp(total.clip(-80, 80))
    return np.exp(total) / np.exp(total).sum() if link == "softmax" else total


def layer_ids(forest, layer):
    """{(tree, node index): id} for a layer, which counts from 1, as docs/tree-format.md numbers them."""
    ids = {}
    for number, tree in enumerate(forest["trees"]):
        nodes, level, leaves = tree["nodes"], [0], []
        for _ in range(layer):
            leaves += [node for node in level if "value" in nodes[node]]
            level = [nodes[n][side] for n in level if "value" not in nodes[n] for side in ("left", "right")]
        for node in leaves + sorted(level, key=lambda node: "value" not in nodes[node]):
            ids[number, node] = len(ids)
    return ids


def split_sum(split, row):
    """The sum in one step of a `path`, given as plain data, for a raw row."""
    total = 0.0
    for addend in split["terms"]:
        cell = row[addend["column"]]
        if cell is None:
            number = addend["fill"]
        elif addend["kind"] == "missing":
            number = 0
        elif addend["kind"] == "equals":
            number = _spelled(cell) == addend["category"]
        elif addend["kind"] == "log":
            number = math.copysign(
                math.log1p(abs(cell - addend.get("offset", 0))), cell - addend.get("offset", 0)
            )
        else:
            number = cell
        total += addend["weight"] * min(
            max(number, addend.get("low", -math.inf)), addend.get("high", math.inf)
        )
    return total


def rows_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _terms(rng):
    terms = [
        {
            "column": name,
            "kind": "value",
            "fill": _pick(rng, QUARTERS),
            "center": _pick(rng, QUARTERS),
            "scale": _pick(rng, [0.5, 1.0, 2.0]),
            "low": -100.0,
            "high": 100.0,
        }
        for name in NUMBERS
    ]
    return [
        *terms,
        {"column": "a", "kind": "value", "low": -0.5, "high": 1.0},
        {"column": "b", "kind": "missing"},
        {"column": "colour", "kind": "equals", "category": "green", "fill": 0.5},
    ]


def forests():
    return _GENERATORS.map(_forest)


def _forest(rng):
    """A forest of any link, with lopsided trees whose nodes come in no particular order."""
    links = {1: ("average", "median", "sum", "exp"), 3: ("average", "vote", "softmax")}
    link, n_outputs = _pick(rng, [(link, count) for count, own in links.items() for link in own])
    per_class, linear = link == "softmax" and rng.random() < 0.5, n_outputs == 1 and rng.random() < 0.5
    terms = _terms(rng)
    widest = _pick(rng, [1, 2, len(terms)])

    def quarters(count):
        return (rng.integers(-4, 5, count) / 4).tolist()

    def some_sum():
        chosen = sorted(rng.choice(len(terms), rng.integers(0, widest + 1), replace=False).tolist())
        return {"terms": chosen, "weights": quarters(len(chosen))}

    def leaf():
        if n_outputs > 1 and link != "softmax":
            return {"value": (rng.multinomial(4, [1 / 3] * 3) / 4).tolist()}
        return {"value": quarters(1 if per_class else n_outputs), **(some_sum() if linear else {})}

    trees = []
    for n_splits in rng.choice([0, 1, 2, 5, 20, 150], rng.integers(1, 6)).tolist():
        names = [0, *(1 + rng.permutation(2 * n_splits)).tolist()]
        nodes, open_ends, deep = {}, [0], rng.random() < 0.3 and n_splits <= 20
        for split in range(n_splits):
            left, right = names[2 * split + 1 : 2 * split + 3]
            node = open_ends.pop(-1 if deep else rng.integers(len(open_ends)))
            nodes[node] = {**some_sum(), "threshold": quarters(1)[0], "left": left, "right": right}
            open_ends += [left, right]
        tree = {
            "weight": int(rng.integers(1, 4)) / 2,
            "nodes": [nodes.get(n) or leaf() for n in range(len(names))],
        }
        trees.append(tree | ({"output": int(rng.integers(n_outputs))} if per_class else {}))
    base = quarters(n_outputs) if n_outputs == 1 or link == "softmax" else [0.0] * n_outputs
    return {"link": link, "base": base, "terms": terms, "trees": trees}


def _raw_rows(rng):
    return [
        {name: None if rng.random() < 0.25 else _pick(rng, QUARTERS) for name in NUMBERS}
        | {"colour": _pick(rng, [*COLOURS, None])}
        for _ in range(rng.integers(1, 13))
    ]


RAW_ROWS = _GENERATORS.map(_raw_rows)
