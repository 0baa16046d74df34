"""Runs a forest: every row holds one node in every tree, as [rows, trees], and all move a level at a time."""

from collections.abc import Iterator

import numpy as np

from glasswood.model.forest import Forest
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Sums

_ROUNDING = 4e-6
"""A row is on a plane if its sum is this close to the threshold, relative to the sizes of what was added."""

_TERM_STEP_COST = 80
"""About how many multiplications of a matrix product take as long as gathering one term of a sum."""


class _PaddedSums:
    """Sums as [widest, sums] tables, from which each row gathers its own."""

    def __init__(self, sums: Sums) -> None:
        terms, weights = sums.padded()
        self._terms, self._weights = terms.T.astype(np.intp, order="C"), np.ascontiguousarray(weights.T)

    def at(self, chosen: np.ndarray, terms: np.ndarray, width: int | None = None) -> np.ndarray:
        """[rows, k]: sum `chosen[row, k]` of each row, as the type of `terms`; none is over `width` long."""
        row_starts = np.arange(len(terms))[:, None] * terms.shape[1]
        total = None
        for places, weights in zip(self._terms[:width], self._weights[:width], strict=True):
            cells = _take(places, chosen)
            cells += row_starts
            products = _take(terms, cells)
            products *= _take(weights, chosen)
            total = products if total is None else np.add(total, products, out=total)
        assert total is not None
        return total


def _take(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table.take(places, mode="clip")  # the quickest mode; no place is out of bounds


class LeafSum:
    """From the leaves that rows reach to the forest's total."""

    def __init__(self, leaves: Leaves) -> None:
        self._leaves, self._table = leaves, leaves.table()
        self._slopes = None if leaves.slopes is None else _PaddedSums(leaves.slopes)

    def values(self, numbers: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """[rows, trees, outputs of a tree]: what these leaves give."""
        values = self._table.take(numbers, axis=0).astype(np.float64)
        if self._slopes is not None:
            values[:, :, 0] += self._slopes.at(numbers, terms.astype(np.float64))
        return values

    def total(self, values: np.ndarray) -> np.ndarray:
        """[rows, outputs] from what each tree gives, [rows, trees, outputs of a tree]."""
        leaves = self._leaves
        if leaves.link == "median":
            order = values[:, :, 0].argsort(axis=1)
            past_half = leaves.ballots[order].cumsum(axis=1) >= leaves.ballots.sum() / 2
            rows = np.arange(len(values))
            return leaves.base + values[rows, order[rows, past_half.argmax(axis=1)]]
        return leaves.base + (
            leaves.factors @ values if values.shape[2] > 1 else values[:, :, 0] @ leaves.spread
        )


class ForestPass:
    """A forest's forward pass."""

    def __init__(self, forest: Forest) -> None:
        nodes, leaves = forest.nodes, forest.leaves
        self._forest, self._splits = forest, _PaddedSums(nodes.sums)
        self._leaves, self._sizes = LeafSum(leaves), nodes.sums.sizes
        self._levels = [self._plan(level) for level in range(forest.n_layers)]
        # Dozens of arrays of this size are made for each slice, and should stay in the cache.
        self.cells_per_row = nodes.n_trees * max(16, leaves.values.shape[1])

    def _plan(self, level: int) -> tuple[int, int, np.ndarray | None]:
        """A level's first node, its widest split, and its weights if one product scores it more quickly."""
        nodes, n_terms = self._forest.nodes, len(self._forest.terms)
        first, end = [0, *nodes.level_ends][level : level + 2]
        width = max(int(self._sizes[first:end].max()), 1)
        if width == 1 or (end - first) * (n_terms + 20) > nodes.n_trees * width * _TERM_STEP_COST:
            return first, width, None
        # A first line of zeros stands for the leaves of the levels above.
        weights = np.pad(nodes.sums.take(np.arange(first, end)).dense(n_terms), [(1, 0), (0, 0)])
        return first, width, weights.T.astype(np.float64)

    def walk(self, terms: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each layer, [rows, trees] twice: the nodes left, and the nodes reached."""
        nodes, exact = self._forest.nodes, None
        at = np.broadcast_to(np.arange(nodes.n_trees), (len(terms), nodes.n_trees))
        for first, width, weights in self._levels:
            with np.errstate(over="ignore"):
                if width == 1:
                    sums = self._splits.at(at, terms, 1)
                else:
                    exact = terms.astype(np.float64) if exact is None else exact
                    if weights is None:
                        sums = self._splits.at(at, exact, width)
                    else:
                        sums = np.take_along_axis(exact @ weights, np.maximum(at - first + 1, 0), axis=1)
                    sums = sums.astype(np.float32)
            reached = _take(nodes.child, at)
            reached += sums > _take(nodes.thresholds, at)
            yield at, reached
            at = reached

    def run(self, terms: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """From [rows, terms]: the total, [rows, outputs], and each layer's nodes, [rows, trees]."""
        layers = [reached for _, reached in self.walk(terms)]
        numbers = _take(self._forest.nodes.leaf_number, layers[-1])
        return self._leaves.total(self._leaves.values(numbers, terms)), layers

    def cut(self, values: np.ndarray, layers: list[np.ndarray], terms: np.ndarray) -> list[np.ndarray]:
        """The total if every tree stopped at each of these first layers, given each node's value."""
        stops = LeafSum(self._forest.cut_leaves(values))
        return [stops.total(stops.values(at, terms)) for at in layers]

    def margins(self, at: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """[rows, trees]: how far the sums at these nodes lie from their thresholds, before rounding."""
        sums = self._splits.at(at, terms.astype(np.float64), int(self._sizes[at].max(initial=1)))
        return np.abs(sums - self._forest.nodes.thresholds[at])

    def near_a_split(self, terms: np.ndarray) -> np.ndarray:
        """[rows]: whether another back end, which rounds otherwise, may send the row another way."""
        nodes, sums = self._forest.nodes, self._forest.nodes.sums
        # Runtimes differ in a logarithm's last digit, and in no other term.
        blur = np.array([(1 + abs(t.center)) / t.scale * (t.kind == "log") for t in self._forest.terms])
        is_inexact = (sums.sizes > 1) | (np.bincount(sums.owners(), blur[sums.terms], len(nodes)) > 0)
        sizes = _PaddedSums(Sums(sums.starts, sums.terms, np.abs(sums.weights)))
        near = np.zeros(len(terms), bool)
        for (at, _), (_, width, _) in zip(self.walk(terms), self._levels, strict=True):
            allowed = _ROUNDING * sizes.at(at, np.abs(terms) + blur, width)
            near |= (is_inexact[at] & (self.margins(at, terms) < allowed)).any(axis=1)
        return near
