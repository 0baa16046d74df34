"""A forest's shape and splits as flat arrays, and the ids of its nodes within each layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasswood.errors import ModelError

MOST_DEPTH = 256


@dataclass(frozen=True, eq=False)
class Sums:
    """Sparse weighted sums of terms. Sum i owns the places `starts[i] : starts[i + 1]`."""

    starts: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    """float32"""

    @classmethod
    def of(cls, sizes: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> "Sums":
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        return cls(starts, terms.astype(np.int64), weights.astype(np.float32))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def take(self, chosen: np.ndarray) -> "Sums":
        sizes = self.starts[chosen + 1] - self.starts[chosen]
        places = np.repeat(self.starts[chosen] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        return Sums.of(sizes, self.terms[places], self.weights[places])

    def owners(self) -> np.ndarray:
        """The sum that each place belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def padded(self) -> tuple[np.ndarray, np.ndarray]:
        """[sums, widest] twice: the int32 terms and their weights, padded with weights of 0."""
        owners, shape = self.owners(), (len(self.starts) - 1, max(int(self.sizes.max()), 1))
        slots = owners, np.arange(len(owners)) - self.starts[owners]
        terms, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        terms[slots], weights[slots] = self.terms, self.weights
        return terms, weights

    def dense(self, n_terms: int) -> np.ndarray:
        """float32 [sums, terms]"""
        matrix = np.zeros((len(self.starts) - 1, n_terms), np.float32)
        matrix[self.owners(), self.terms] = self.weights
        return matrix


def breadth_first(left: np.ndarray, right: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The nodes under `roots`, level by level, siblings side by side. A leaf's `left` is negative."""
    levels = [roots]
    while len(splits := levels[-1][left[levels[-1]] >= 0]):
        if len(levels) > MOST_DEPTH:
            raise ModelError(f"a tree is deeper than {MOST_DEPTH} levels, the most that Glasswood compiles")
        levels.append(np.column_stack([left[splits], right[splits]]).ravel())
    return np.concatenate(levels)


@dataclass(frozen=True, eq=False)
class Nodes:
    """All trees' nodes in `breadth_first` order, so the roots come first and `is_split` gives the shape.

    A row moves to `child + (sum > threshold)`. A leaf is its own child, with an empty sum and threshold 0,
    so one rule moves every row at every level, however lopsided the trees.
    """

    n_trees: int
    is_split: np.ndarray
    sums: Sums
    thresholds: np.ndarray
    """float32"""

    def __len__(self) -> int:
        return len(self.is_split)

    @cached_property
    def child(self) -> np.ndarray:
        return np.where(self.is_split, self.n_trees + 2 * np.cumsum(self.is_split) - 2, np.arange(len(self)))

    @cached_property
    def level_ends(self) -> list[int]:
        """`level_ends[d]` nodes have depth d or less."""
        splits_before, ends = np.cumsum(self.is_split), [self.n_trees]
        while ends[-1] < len(self):
            ends.append(self.n_trees + 2 * int(splits_before[ends[-1] - 1]))
        return ends

    @property
    def depth(self) -> int:
        return len(self.level_ends) - 1

    @cached_property
    def depths(self) -> np.ndarray:
        return np.repeat(np.arange(self.depth + 1), np.diff(self.level_ends, prepend=0))

    @cached_property
    def tree(self) -> np.ndarray:
        """The tree that each node belongs to."""
        levels = [np.arange(self.n_trees)]
        for end in self.level_ends[:-1]:
            levels.append(np.repeat(levels[-1][self.is_split[end - len(levels[-1]) : end]], 2))
        return np.concatenate(levels)

    @cached_property
    def leaf_number(self) -> np.ndarray:
        """For a leaf, its place among all leaves."""
        return np.cumsum(~self.is_split) - 1

    # A layer lists tree after tree: the tree's leaves so far, shallowest first, then its splits at this
    # depth. A leaf thus keeps one rank within its tree, and an id is `layer_offsets[layer, tree] + rank`.

    def ids(self, layer: int, nodes: np.ndarray) -> np.ndarray:
        """The ids that these nodes have within a layer."""
        return self.layer_offsets[layer, self.tree[nodes]] + self.rank[nodes]

    def in_layer(self, layer: int) -> np.ndarray:
        """The nodes of a layer, by id."""
        present = np.flatnonzero(np.where(self.is_split, self.depths == layer + 1, self.depths <= layer + 1))
        nodes = np.empty_like(present)
        nodes[self.ids(layer, present)] = present
        return nodes

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """[depths, trees] twice: the leaves down to each depth, and the splits at it."""
        shape = (max(self.depth, 1) + 1, self.n_trees)
        cells = self.depths * self.n_trees + self.tree
        leaves, splits = (
            np.bincount(cells[kind], minlength=shape[0] * shape[1]).reshape(shape)
            for kind in (~self.is_split, self.is_split)
        )
        return leaves.cumsum(axis=0), splits

    @cached_property
    def layer_offsets(self) -> np.ndarray:
        sizes = np.add(*self._counts)[1:]
        return sizes.cumsum(axis=1) - sizes

    @cached_property
    def rank(self) -> np.ndarray:
        # Peers share a tree, and are all leaves or all splits of one depth.
        peers = self.tree * (self.depth + 2) + np.where(self.is_split, self.depths + 1, 0)
        order = np.argsort(peers, kind="stable")
        rank = np.empty(len(self), np.int64)
        rank[order] = np.arange(len(self)) - np.searchsorted(peers[order], peers[order])
        return rank + self.is_split * self._counts[0][self.depths, self.tree]
