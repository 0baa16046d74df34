"""From trained trees to the frozen forest that is stored, compiled and explained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasswood.model.forest import Forest
from glasswood.model.head import Link
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes, Sums, breadth_first
from glasswood.model.terms import Term
from training.trees.ensembles.plan import Ensemble


@dataclass(frozen=True)
class LooseTree:
    """Arrays over a tree's nodes, in any order that has the root first. A leaf's `left` is negative."""

    left: np.ndarray
    right: np.ndarray
    sums: Sums
    thresholds: np.ndarray
    values: np.ndarray
    """[nodes, k]; of a linear leaf, its slope on each term and then its intercept."""


def assemble(
    terms: Sequence[Term],
    trees: Sequence[LooseTree],
    link: Link,
    base: np.ndarray,
    tree_weights: Sequence[float],
    tree_outputs: np.ndarray | None = None,
) -> Forest:
    """The forest, reading only the terms that it uses."""
    lefts = [tree.left for tree in trees]
    left, order = np.concatenate(lefts), forest_order(lefts, [tree.right for tree in trees])
    is_split = left[order] >= 0
    sums = Sums.of(
        *(
            np.concatenate([getattr(tree.sums, name) for tree in trees])
            for name in ("sizes", "terms", "weights")
        )
    ).take(order)
    thresholds = np.concatenate([tree.thresholds for tree in trees])[order]
    values = np.concatenate([tree.values[tree.left < 0].astype(np.float32) for tree in trees])
    values = values[(np.cumsum(left < 0) - 1)[order[~is_split]]]
    slopes = None
    if len(base) == 1 and values.shape[1] > 1:
        slopes, values = sparse_sums(values[:, :-1]), values[:, -1:]
        slopes = slopes if len(slopes.terms) else None

    used = np.union1d(sums.terms, sums.terms if slopes is None else slopes.terms)
    nodes = Nodes(
        len(trees), is_split, _over(sums, used), np.where(is_split, thresholds, 0).astype(np.float32)
    )
    leaves = Leaves(
        link,
        values,
        np.array(tree_weights, np.float32),
        base.astype(np.float32),
        tree_outputs,
        None if slopes is None else _over(slopes, used),
    )
    return Forest(tuple(terms[term] for term in used) or (terms[0],), nodes, leaves)


def forest_order(lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray]) -> np.ndarray:
    """For each node of the forest, its place among the nodes of trees with these children, end to end."""
    sizes = [len(left) for left in lefts]
    roots = np.cumsum(sizes) - sizes
    firsts = np.repeat(roots, sizes)
    left, right = np.concatenate(lefts), np.concatenate(rights)
    return breadth_first(np.where(left < 0, -1, left + firsts), right + firsts, roots)


def _over(sums: Sums, used: np.ndarray) -> Sums:
    return replace(sums, terms=np.searchsorted(used, sums.terms))


def sparse_sums(matrix: np.ndarray) -> Sums:
    lines, terms = np.nonzero(matrix)
    return Sums.of(np.count_nonzero(matrix, axis=1), terms, matrix[lines, terms])


def freeze(ensemble: Ensemble, terms: Sequence[Term], n_outputs: int, center: float, scale: float) -> Forest:
    """`center` and `scale` undo the standardising of a regression's target."""
    trees = [
        LooseTree(tree.left, tree.left + 1, sparse_sums(tree.weights), -tree.bias, tree.values * scale)
        for tree in ensemble.trees
    ]
    base = center + scale * (np.zeros(n_outputs) if ensemble.base is None else ensemble.base)
    outputs = None if ensemble.outputs[0] is None else np.array(ensemble.outputs)
    return assemble(terms, trees, ensemble.link, base, ensemble.weights, outputs)
