"""From a frozen boosted forest to trees that the engine can edit, and back."""

from collections.abc import Sequence

import numpy as np

from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import Feature
from glasswood.model.forest import Forest
from training.base.kernel import padded
from training.base.terms import standardised
from training.trees.engine.tree import LEAF, Tree
from training.trees.ensembles.plan import Ensemble
from training.trees.freeze import LooseTree, assemble, sparse_sums


class Thawed:
    """A forest of summed constant leaves, whose splits each read one number or a set of indicators.

    `ensemble` is the same forest over `x`, the rows' standardised terms. Its scores are the forest's, less
    `center` and divided by `scale`. Standardising rounds, so a split that the engine leaves alone is frozen
    as it was, over its own terms: with no edits, every row is answered as before.
    """

    def __init__(
        self, forest: Forest, features: Sequence[Feature], coded: np.ndarray, center: float, scale: float
    ) -> None:
        self._forest, self._scale = forest, scale
        nodes, leaves = forest.nodes, forest.leaves
        raw = compute_terms(forest.terms, features, coded)
        self._terms = [
            standardised(term, values) if term.kind == "value" else term
            for term, values in zip(forest.terms, raw.T, strict=True)
        ]
        self.x = padded(compute_terms(self._terms, features, coded))
        self._weights, self._bias = nodes.sums.dense(self.x.shape[1]), -self._thresholds(raw)
        values = np.where(nodes.is_split[:, None], 0.0, leaves.values[nodes.leaf_number].astype(np.float64))
        values *= leaves.factors[nodes.tree, None] / scale
        order = np.argsort(nodes.tree, kind="stable")
        self._places = np.split(order, np.cumsum(np.bincount(nodes.tree))[:-1])
        self.ensemble = Ensemble(leaves.link, base=(leaves.base.astype(np.float64) - center) / scale)
        for number, own in enumerate(self._places):
            left = np.where(nodes.is_split[own], np.searchsorted(own, nodes.child[own]), LEAF)
            output = None if leaves.tree_outputs is None else int(leaves.tree_outputs[number])
            self.ensemble.add(Tree(left, self._weights[own], self._bias[own], values[own]), 1.0, output)

    def freeze(self) -> Forest:
        leaves = self._forest.leaves
        trees = list(map(self._loose, self.ensemble.trees, self._places))
        terms = [*self._forest.terms, *self._terms]
        return assemble(terms, trees, leaves.link, leaves.base, self.ensemble.weights, leaves.tree_outputs)

    def _thresholds(self, raw: np.ndarray) -> np.ndarray:
        """A number's threshold goes midway between the rows on either side, once those are standardised."""
        nodes = self._forest.nodes
        thresholds, owners = nodes.thresholds.copy(), nodes.sums.owners()
        for place, term in enumerate(self._terms):
            if term.kind == "value":
                splits, order = owners[nodes.sums.terms == place], np.argsort(raw[:, place])
                values = self.x[order, place]
                values = np.concatenate([values[:1] - 1, values, values[-1:] + 1])
                below = np.searchsorted(raw[order, place], nodes.thresholds[splits], side="right")
                thresholds[splits] = (values[below] + values[below + 1]) / 2
        return thresholds

    def _loose(self, tree: Tree, own: np.ndarray) -> LooseTree:
        nodes, n_terms = self._forest.nodes, len(self._terms)
        is_kept = (tree.weights == self._weights[own]).all(axis=1) & (tree.bias == self._bias[own])
        weights = tree.weights[:, :n_terms]
        weights = np.hstack([weights * is_kept[:, None], weights * ~is_kept[:, None]])
        thresholds = np.where(is_kept, nodes.thresholds[own], -tree.bias)
        # A split that has lost all its weights gives way to the child that takes every row.
        heir = np.arange(len(own))
        for node in np.flatnonzero(~tree.is_leaf & ~weights.any(axis=1))[::-1]:
            heir[node] = heir[tree.left[node] + (tree.bias[node] > 0)]
        left = tree.left[heir]
        return LooseTree(
            left, left + 1, sparse_sums(weights[heir]), thresholds[heir], tree.values[heir] * self._scale
        )
