"""A forest as the kernels number it.

A tree's splits count from 1, level by level. A row's *code* in a tree is the last split at which it went
right, or 0, which names its leaf in as few bits as can be.
"""

from functools import cached_property

import numpy as np

from glasswood.backends.native.program import UnsupportedError, records
from glasswood.model.nodes import Nodes, Sums

CHUNK = 32
"""So many trees are run and then added up, while their codes are still in the nearest cache."""

_MOST_LEAVES = 2**15


class Trees:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        splits = np.flatnonzero(nodes.is_split)
        self.splits = splits[np.argsort(nodes.tree[splits], kind="stable")]
        """The nodes that are splits, tree after tree."""
        self.n_splits = np.bincount(nodes.tree[splits], minlength=nodes.n_trees)
        if self.n_splits.max() >= _MOST_LEAVES:
            raise UnsupportedError("a tree has too many leaves")
        self.first_split = np.concatenate([[0], self.n_splits.cumsum()])
        self.first_leaf = self.first_split + np.arange(nodes.n_trees + 1)
        self.own_codes = np.arange(len(splits)) - self.first_split[nodes.tree[self.splits]] + 1
        """For each of `splits`, the code that going right gives."""
        self.codes = np.zeros(len(nodes), int)
        """For each node, the code of the rows that reach it."""
        self.codes[nodes.child[self.splits] + 1] = self.own_codes
        for level in np.split(splits, np.searchsorted(splits, nodes.level_ends)):
            self.codes[nodes.child[level]] = self.codes[level]

    @property
    def most_in_a_chunk(self) -> int:
        """Of splits."""
        return int(np.add.reduceat(self.n_splits, range(0, len(self.n_splits), CHUNK)).max())

    @cached_property
    def n_terms(self) -> int:
        """Up to the last that a split reads."""
        return int(self.nodes.sums.terms.max(initial=0)) + 1

    @cached_property
    def depths(self) -> np.ndarray:
        """Of each tree."""
        depths = np.zeros(self.nodes.n_trees, int)
        np.maximum.at(depths, self.nodes.tree, self.nodes.depths)
        return depths

    @cached_property
    def ways(self) -> np.ndarray:
        """[layers, leaves]: the node that a row holds in each layer, by `first_leaf[tree] + code`."""
        nodes, at = self.nodes, np.empty(self.first_leaf[-1], np.int32)
        leaves = np.flatnonzero(~nodes.is_split)
        at[self.first_leaf[nodes.tree[leaves]] + self.codes[leaves]] = leaves
        parents = np.concatenate([np.arange(nodes.n_trees), np.flatnonzero(nodes.is_split).repeat(2)])
        ways = np.empty((max(nodes.depth, 1), len(at)), np.int32)
        for layer in reversed(range(len(ways))):
            ways[layer] = at = np.where(nodes.depths[at] > layer + 1, parents[at], at)
        return ways

    @cached_property
    def tests(self) -> tuple[Sums, np.ndarray, np.ndarray]:
        """The distinct splits' sums, shortest first, and their thresholds; and each of `splits`' place."""
        sums, thresholds = self.nodes.sums.take(self.splits), self.nodes.thresholds[self.splits]
        firsts, own = [np.empty(0, int)], np.empty(len(thresholds), int)
        for size in np.unique(sums.sizes).tolist():
            alike = np.flatnonzero(sums.sizes == size)
            places = sums.starts[alike, None] + np.arange(size)
            fields = records(*sums.terms[places].T, *sums.weights[places].T, thresholds[alike])
            keys = fields.astype(">i4").view(f"V{4 * fields.shape[1]}").ravel()  # sorted by their first term
            _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
            own[alike] = sum(map(len, firsts)) + inverse
            firsts.append(alike[first])
        kept = np.concatenate(firsts)
        return sums.take(kept), thresholds[kept], own
