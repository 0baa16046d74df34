"""A model that is one small hard tree, written out as rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.backends.reference.forests import LeafSum
from glasswood.backends.reference.head import calibrated, linked
from glasswood.columns.kinds import Feature
from glasswood.explain.splits import RawUnits
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.head import Calibrator

_MOST_LEAVES = 64


@dataclass(frozen=True)
class Branch:
    """A node of one tree, in words."""

    node: int
    condition: str
    """What sends a row here from the node above."""
    below: tuple["Branch", ...] = ()
    verdict: str = ""
    """A leaf's answer."""


def rules(
    blend: Blend, features: Sequence[Feature], classes: Sequence[str], calibrator: Calibrator | None = None
) -> list[str]:
    """One tree as nested conditions, each leaf with its answer."""

    def lines(branch: Branch, indent: str) -> list[str]:
        if not branch.below:
            return [f"{indent}{branch.condition} → {branch.verdict}"]
        return [indent + branch.condition, *(line for b in branch.below for line in lines(b, f"{indent}  "))]

    root = branches(blend, features, classes, calibrator)
    return [] if root is None else [line for branch in root.below or (root,) for line in lines(branch, "")]


def branches(
    blend: Blend, features: Sequence[Feature], classes: Sequence[str], calibrator: Calibrator | None = None
) -> Branch | None:
    """The root, if the model is one small hard tree."""
    tree, *others = blend.parts
    if (
        others
        or not isinstance(tree, Forest)
        or tree.nodes.n_trees > 1
        or len(tree.leaves.values) > _MOST_LEAVES
    ):
        return None
    nodes, leaves, units = tree.nodes, tree.leaves, RawUnits(tree.terms, features)
    # Of a linear leaf, this is the intercept.
    answers = linked(tree.link, LeafSum(leaves).total(leaves.table()[:, None].astype(np.float64)))
    answers = calibrated(calibrator, answers)

    def verdict(leaf: int) -> str:
        if classes:
            return f"{classes[answers[leaf].argmax()]} ({answers[leaf].max():.0%})"
        if leaves.slopes is None or not leaves.slopes.sizes[leaf]:
            return f"{answers[leaf, 0]:.6g}"
        used, weights, constant = units.raw_sum(leaves.slopes, leaf)
        factor = 1.0 if leaves.link == "median" else leaves.factors[0]
        formula, shifts = units.formula(used, [factor * weight for weight in weights])
        intercept = answers[leaf, 0] + factor * constant + shifts
        return f"{formula} {'-' if intercept < 0 else '+'} {abs(intercept):.6g}"

    def branch(node: int, condition: str) -> Branch:
        if not nodes.is_split[node]:
            return Branch(node, condition, verdict=verdict(nodes.leaf_number[node]))
        children = enumerate(units.test(nodes, node).texts, int(nodes.child[node]))
        return Branch(node, condition, tuple(branch(*child) for child in children))

    return branch(0, "always")
