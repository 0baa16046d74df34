"""Compiles a forest to operators that all have CUDA kernels.

Every row holds one node in every tree, as int32 [rows · trees], and each level is

    node = child[node] + (sum of node's terms > threshold[node])

The top levels have few nodes, so one matrix product scores them all and each row picks its own. Deeper
down, each row gathers its node's weights: all of them, or only the nonzero ones if those are few.
"""

from collections.abc import Callable

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Operand, Tensor, floats, ints
from glasswood.backends.onnx.emitted import Emitted, HardLayer
from glasswood.model.forest import MOST_CELLS, Forest
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes, Sums

Scorer = Callable[[Tensor], Tensor]
"""From flat nodes to their flat sums."""


# Rough nanoseconds a row on one CPU core. Only their ratios matter, and they only choose between equals.
def _product_cost(n_nodes: int, n_terms: int) -> float:
    return n_nodes * (0.15 + 0.022 * n_terms)


def _dense_cost(n_trees: int, n_terms: int) -> float:
    return 40 + n_trees * (7 + 0.3 * n_terms)


def _sparse_cost(n_trees: int, width: int) -> float:
    return n_trees * (3 if width <= 1 else 16 + 2 * width)


def emit_forest(graph: GraphBuilder, terms: Tensor, forest: Forest) -> Emitted:
    nodes, leaves, n_terms = forest.nodes, forest.leaves, len(forest.terms)
    emitter = _Emitter(graph, graph.op("Transpose", terms, perm=[1, 0]), n_terms, nodes.n_trees)
    visited = emitter.descend(nodes)
    rank = graph.constant(_ids(nodes.rank))
    layers = [
        HardLayer(graph.op("Add", emitter.by_tree(emitter.look_up(rank, at)), offsets), emitter.by_tree(at))
        for at, offsets in zip(visited, _ids(nodes.layer_offsets), strict=True)
    ]
    reached = emitter.look_up(_ids(nodes.leaf_number), visited[-1])

    def cut(values: np.ndarray) -> Tensor:
        early = graph.reshape(graph.concat([layer.distinct for layer in layers[:-1]], 1), -1)
        totals = emitter.total(forest.cut_leaves(values), nodes.tree, early, len(layers) - 1)
        return graph.reshape(totals, -1, len(layers) - 1, len(leaves.base))

    return Emitted(emitter.total(leaves, nodes.tree[~nodes.is_split], reached), layers, cut)


def _ids(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.int32)


class _Emitter:
    def __init__(self, graph: GraphBuilder, rows: Tensor, n_terms: int, n_trees: int) -> None:
        """`rows` is float32 [rows, terms]."""
        self._graph, self._rows, self._n_terms, self._n_trees = graph, rows, n_terms, n_trees

    def by_tree(self, flat: Tensor) -> Tensor:
        return self._graph.reshape(flat, -1, self._n_trees)

    def look_up(self, table: Operand, flat: Tensor) -> Tensor:
        # For single numbers this is several times as fast as Gather.
        return self._graph.op("GatherElements", table, flat)

    def descend(self, nodes: Nodes) -> list[Tensor]:
        """The flat nodes at each layer."""
        graph, roots = self._graph, slice(self._n_trees)
        top_levels, gathered = self._plan(nodes)
        top = nodes.sums.take(np.arange(nodes.level_ends[top_levels - 1]))
        scores = graph.op("MatMul", self._rows, top.dense(self._n_terms).T)

        def picked(at: Tensor) -> Tensor:
            return graph.reshape(graph.op("GatherElements", scores, self.by_tree(at), axis=1), -1)

        def step(child: Operand, sums: Tensor, thresholds: Operand) -> Tensor:
            return graph.op("Add", child, graph.cast(graph.op("Greater", sums, thresholds), np.int32))

        at_roots = graph.op("Slice", scores, ints([0]), ints([self._n_trees]), ints([1]))
        visited = [graph.reshape(step(_ids(nodes.child[roots]), at_roots, nodes.thresholds[roots]), -1)]
        child, thresholds = graph.constant(_ids(nodes.child)), graph.constant(nodes.thresholds)
        for level in range(1, nodes.depth):
            at = visited[-1]
            sums = picked(at) if level < top_levels else gathered(at)
            visited.append(step(self.look_up(child, at), sums, self.look_up(thresholds, at)))
        return visited

    def _plan(self, nodes: Nodes) -> tuple[int, Scorer]:
        """How many levels the product scores, and how the rest are scored."""
        gathered, gather_cost = self._gatherer(nodes.sums)
        costs = [
            _product_cost(end, self._n_terms) + (nodes.depth - levels) * gather_cost
            for levels, end in enumerate(nodes.level_ends[: max(nodes.depth, 1)], 1)
            if end * self._n_terms <= MOST_CELLS
        ]
        return int(np.argmin(costs)) + 1, gathered

    def _gatherer(self, sums: Sums) -> tuple[Scorer, float]:
        width = max(int(sums.sizes.max()), 1)
        dense, sparse = _dense_cost(self._n_trees, self._n_terms), _sparse_cost(self._n_trees, width)
        if dense < sparse and len(sums.sizes) * self._n_terms <= MOST_CELLS:
            return self._dense_gatherer(sums), dense
        return self._sparse_gatherer(sums, width), sparse

    def _dense_gatherer(self, sums: Sums) -> Scorer:
        graph = self._graph
        weights = graph.constant(sums.dense(self._n_terms))
        columns = graph.reshape(self._rows, -1, self._n_terms, 1)
        return lambda at: graph.reshape(
            graph.op("MatMul", graph.op("Gather", weights, self.by_tree(at), axis=0), columns), -1
        )

    def _sparse_gatherer(self, sums: Sums, width: int) -> Scorer:
        graph, (term_table, weight_table) = self._graph, sums.padded()
        if width == 1:
            return self._single_gatherer(term_table[:, 0], weight_table[:, 0])
        terms, weights = graph.constant(term_table), graph.constant(weight_table)

        def score(at: Tensor) -> Tensor:
            values = graph.reshape(self._terms_at(graph.op("Gather", terms, at), width), -1, width)
            products = graph.op("Mul", values, graph.op("Gather", weights, at))
            return graph.op("MatMul", products, floats([1] * width))

        return score

    def _single_gatherer(self, term_table: np.ndarray, weight_table: np.ndarray) -> Scorer:
        graph = self._graph
        terms, weights = graph.constant(term_table), graph.constant(weight_table)

        def score(at: Tensor) -> Tensor:
            values = graph.reshape(self._terms_at(self.look_up(terms, at), 1), -1)
            return graph.op("Mul", values, self.look_up(weights, at))

        return score

    def _terms_at(self, wanted: Tensor, per_tree: int) -> Tensor:
        """Each row's own values of the `wanted` terms, as [rows, trees · per_tree]."""
        places = self._graph.reshape(wanted, -1, self._n_trees * per_tree)
        return self._graph.op("GatherElements", self._rows, places, axis=1)

    def total(self, leaves: Leaves, leaf_trees: np.ndarray, reached: Tensor, count: int = 1) -> Tensor:
        """[rows · count, outputs] from the numbers of the leaves reached, flat [rows, count, trees]."""
        graph, table = self._graph, leaves.table()
        if table.shape[1] > 1:
            table = floats(table * leaves.factors[leaf_trees, None])
            total = graph.reduce("Sum", graph.op("Gather", table, self.by_tree(reached), axis=0), 1)
        else:
            values = self.look_up(table[:, 0], reached)
            if leaves.slopes is not None:
                wide = _Emitter(graph, self._rows, self._n_terms, count * self._n_trees)
                values = graph.op("Add", values, wide._gatherer(leaves.slopes)[0](reached))
            total = self._combine(leaves, self.by_tree(values))
        return graph.op("Add", total, leaves.base) if leaves.base.any() else total

    def _combine(self, leaves: Leaves, values: Tensor) -> Tensor:
        """[rows, outputs] from one value in each tree."""
        graph = self._graph
        if leaves.link != "median":
            return graph.op("MatMul", values, floats(leaves.spread))
        rising, trees = graph.multi_op("TopK", 2, values, ints([self._n_trees]), axis=1, largest=0)
        ballots = self.by_tree(self.look_up(leaves.ballots, graph.reshape(trees, -1)))
        short = graph.op("Less", graph.op("CumSum", ballots, ints(1)), floats(leaves.ballots.sum() / 2))
        return graph.reduce("Min", graph.op("Where", short, floats(np.inf), rising), 1, keep=True)
