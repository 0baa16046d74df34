"""Converts LightGBM's trees to a frozen forest that sends every row to the same leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX, RARE, Feature
from glasswood.model.forest import Forest
from glasswood.model.nodes import Sums
from glasswood.model.terms import Term
from training.base.boosters import tree_nodes
from training.trees.freeze import LooseTree, assemble
from training.trees.thresholds import sided_terms, single_thresholds

Node = dict[str, Any]


def convert(
    dump: dict[str, Any], features: Sequence[Feature], fills: np.ndarray, base: np.ndarray, scale: float
) -> Forest:
    """`dump` is a booster's `dump_model()`. Its leaves are multiplied by `scale` and added to `base`.

    `fills` is what stood in for each missing number, or NaN where the booster itself found it a side.
    """
    trees = [tree_nodes(tree) for tree in dump["tree_info"]]
    least, most = np.zeros((2, len(features)))
    for node in (node for nodes in trees for node in nodes if node.get("decision_type") == "<="):
        if abs(cut := node["threshold"]) < FLOAT32_MAX:
            place = node["split_feature"]
            least[place], most[place] = min(least[place], cut), max(most[place], cut)
    numbers = [Term(place, "value", fill=fill) for place, fill in enumerate(np.nan_to_num(fills).tolist())]
    terms, first_indicators = sided_terms(numbers, least, most, np.isnan(fills)), []
    for place, feature in enumerate(features):
        first_indicators.append(len(terms))
        if feature.categories is not None:
            terms += [Term(place, "equals", code) for code in (*range(len(feature.categories)), RARE)]
    loose = [_loose(nodes, np.isnan(fills), first_indicators, scale) for nodes in trees]
    terms[0] = terms[0] if features[0].categories is None else terms[2]  # a forest with no split keeps it
    if len(base) == 1:
        return assemble(terms, loose, "sum", base, [1.0] * len(trees))
    outputs = np.ones(len(trees), int) if len(base) == 2 else np.arange(len(trees)) % len(base)
    return assemble(terms, loose, "softmax", base, [1.0] * len(trees), outputs)


def _loose(nodes: list[Node], takes_nan: np.ndarray, first_indicators: list[int], scale: float) -> LooseTree:
    read: list[list[int]] = [[] for _ in nodes]
    thresholds, left, right = np.full(len(nodes), 0.5), np.full(len(nodes), -1), np.full(len(nodes), -1)
    splits = [(place, node) for place, node in enumerate(nodes) if "left_child" in node]
    for number, (place, node) in enumerate(splits):
        feature, children = node["split_feature"], (2 * number + 1, 2 * number + 2)
        if node["decision_type"] == "==":  # the listed categories go left; all others, and missing, go right
            read[place] = sorted(
                first_indicators[feature] + int(code) for code in str(node["threshold"]).split("||")
            )
            children = children[::-1]
        elif node["threshold"] >= FLOAT32_MAX:  # only a missing number can go right
            read[place] = [3 * feature + 2]
        else:
            read[place] = [3 * feature + bool(takes_nan[feature] and not node["default_left"])]
            thresholds[place] = node["threshold"]
        left[place], right[place] = children
    flat = np.array([term for own in read for term in own], int)
    sums = Sums.of(np.array(list(map(len, read))), flat, np.ones(len(flat)))
    values = scale * np.array([[node.get("leaf_value", 0.0)] for node in nodes])
    return LooseTree(left, right, sums, single_thresholds(thresholds), values)
