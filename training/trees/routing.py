"""Runs a frozen forest without ONNX: the predictions that `export` checks the graph against."""

from collections.abc import Iterator, Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.forest.part import Forest
from glasswood.model.terms import compute_terms
from training.trees.engine.kernel import kernel

ROUNDING = 4e-6
"""A row is on a plane if its sum is this close to the threshold, relative to the sizes of what was added."""

_CELLS_AT_ONCE = 4_000_000


def answer(forest: Forest, features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """[rows, outputs]"""
    return np.concatenate(
        [
            forest.leaves.answer(forest.nodes.leaf_number[reached], terms)
            for terms, reached, _ in _slices(forest, features, coded)
        ]
    )


def reach(forest: Forest, features: Sequence[Feature], coded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rows, trees]: the node where each row ends; [rows]: whether it met a plane within `ROUNDING`."""
    reached, unsure = zip(*(found[1:] for found in _slices(forest, features, coded)), strict=True)
    return np.concatenate(reached), np.concatenate(unsure)


def _slices(
    forest: Forest, features: Sequence[Feature], coded: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    nodes, sums = forest.nodes, forest.nodes.sums
    # Runtimes differ in a logarithm's last digit, and in no other term.
    blur = np.array([(1 + abs(t.center)) / t.scale if t.kind == "log" else 0.0 for t in forest.terms])
    size = max(_CELLS_AT_ONCE // (nodes.n_trees + len(forest.terms)), 1)
    for first in range(0, max(len(coded), 1), size):
        terms = compute_terms(forest.terms, features, coded[first : first + size])
        reached, unsure = _walk(
            terms, blur, nodes.n_trees, nodes.child, sums.starts, sums.terms, sums.weights, nodes.thresholds
        )
        yield terms, reached, unsure


@kernel
def _walk(
    values: np.ndarray,
    blur: np.ndarray,
    n_trees: int,
    child: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    reached, unsure = np.empty((len(values), n_trees), np.int64), np.zeros(len(values), np.bool_)
    for tree in range(n_trees):
        for row in range(len(values)):
            node = tree
            while child[node] != node:
                total = size = 0.0
                for place in range(starts[node], starts[node + 1]):
                    weight, value = np.float64(weights[place]), values[row, terms[place]]
                    total += weight * value
                    size += abs(weight) * (abs(value) + blur[terms[place]])
                if abs(total - thresholds[node]) < ROUNDING * size:
                    # One term times ±1 is exact in any runtime.
                    only = starts[node]
                    exact = (
                        starts[node + 1] == only + 1 and abs(weights[only]) == 1 and blur[terms[only]] == 0
                    )
                    unsure[row] |= not exact
                node = child[node] + (total > thresholds[node])
            reached[row, tree] = node
    return reached, unsure
