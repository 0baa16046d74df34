"""A frozen forest, as a part of a model."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from glasswood.errors import ModelError
from glasswood.model.head import Link
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes, Sums
from glasswood.model.part import Part
from glasswood.model.terms import Term

MOST_TREES = 100_000
MOST_NODES = 10_000_000
MOST_CELLS = 2**27
"""In any one table that the compiler makes. A small file can describe a huge table, being sparse."""


@dataclass(frozen=True, eq=False)
class Forest(Part):
    """One or more hard trees, axis-aligned or oblique. Making one checks that it can be compiled."""

    kind: ClassVar[str] = "forest"

    terms: tuple[Term, ...]
    nodes: Nodes
    leaves: Leaves

    def __post_init__(self) -> None:
        _check_size(self.nodes, self.leaves, len(self.terms))

    @property
    def link(self) -> Link:
        return self.leaves.link

    @property
    def n_layers(self) -> int:
        return max(self.nodes.depth, 1)

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_parameters(self) -> int:
        """Nonzero weights, thresholds and nonzero leaf values; a vote is one number."""
        leaves = self.leaves
        slopes = 0 if leaves.slopes is None else len(leaves.slopes.weights)
        values = len(leaves.values) if leaves.link == "vote" else np.count_nonzero(leaves.values)
        return int(len(self.nodes.sums.weights) + self.nodes.is_split.sum() + values + slopes)

    @property
    def member_weights(self) -> np.ndarray:
        weights = self.leaves.tree_weights.astype(np.float64)
        return weights / weights.sum()

    def layer_nodes(self, layer: int) -> np.ndarray:
        return self.nodes.in_layer(layer)

    def cut_leaves(self, values: np.ndarray) -> Leaves:
        """Every node as a leaf, numbered as the nodes are. A split holds its line of `values`."""
        leaves, is_leaf, slopes = self.leaves, ~self.nodes.is_split, self.leaves.slopes
        table = values.copy()
        table[is_leaf] = leaves.table()
        if slopes is not None:
            slopes = Sums.of(slopes.sizes[self.nodes.leaf_number] * is_leaf, slopes.terms, slopes.weights)
        return replace(
            leaves, link="average" if self.link == "vote" else self.link, values=table, slopes=slopes
        )

    def summary(self) -> str:
        sums = self.nodes.sums
        read = np.array([term.feature for term in self.terms])[sums.terms]
        shape = "oblique" if np.diff(read)[np.diff(sums.owners()) == 0].any() else "axis-aligned"
        trees = "tree" if self.nodes.n_trees == 1 else "trees"
        leaves = "leaf" if len(self.leaves.values) == 1 else "leaves"
        linear = "" if self.leaves.slopes is None else "linear "
        return (
            f"{self.nodes.n_trees:,} {shape} {trees} of depth {self.nodes.depth}, "
            f"with {len(self.leaves.values):,} {linear}{leaves}"
        )


def check_count(what: str, count: int, most: int) -> None:
    if count > most:
        raise ModelError(f"the forest is too large: it has {count:,} {what}, and the limit is {most:,}")


def _check_size(nodes: Nodes, leaves: Leaves, n_terms: int) -> None:
    check_count("trees", nodes.n_trees, MOST_TREES)
    check_count("nodes", len(nodes), MOST_NODES)
    tables = {
        "nodes × terms of its widest split": len(nodes) * int(nodes.sums.sizes.max()),
        "leaves × layers": len(leaves.values) * nodes.depth,
        "trees × terms": nodes.n_trees * n_terms,
        "trees × outputs": nodes.n_trees * len(leaves.base),
        "leaf values": leaves.values.size,
        "linear leaves × terms": 0 if leaves.slopes is None else len(leaves.values) * n_terms,
    }
    for what, cells in tables.items():
        check_count(what, cells, MOST_CELLS)
