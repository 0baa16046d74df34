"""What a forest's leaves hold, and the links that make one answer of the leaves that a row reaches."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from glasswood.model.forest.nodes import Sums

Link = Literal["average", "vote", "median", "sum", "softmax"]


@dataclass(frozen=True, eq=False)
class Leaves:
    link: Link
    values: np.ndarray
    """float32 [leaves, outputs], or [leaves, 1] where each tree scores one output."""
    tree_weights: np.ndarray
    """float32 [trees], positive."""
    base: np.ndarray
    """float32 [outputs], added to what the trees give."""
    tree_outputs: np.ndarray | None = None
    """[trees]: the one output that each tree scores."""
    slopes: Sums | None = None
    """A linear leaf adds this sum of terms to its one value."""

    @property
    def factors(self) -> np.ndarray:
        """float64 [trees]: what each tree's leaf is multiplied by before all are added."""
        weights = self.tree_weights.astype(np.float64)
        return weights / weights.sum() if self.link in ("average", "vote") else weights

    @property
    def ballots(self) -> np.ndarray:
        """The weights of a median as whole numbers, so that they add up exactly in any runtime."""
        weights = self.tree_weights.astype(np.float64)
        return np.rint(weights * 2 ** (22 - np.ceil(np.log2(weights.sum())))).astype(np.float32)

    def table(self) -> np.ndarray:
        """`values` as the link reads them: a vote goes wholly to the first of the largest."""
        if self.link != "vote":
            return self.values
        return (self.values.argmax(axis=1)[:, None] == np.arange(len(self.base))).astype(np.float32)

    def answer(self, reached: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """float64 [rows, outputs], given [rows, trees] of leaves' numbers."""
        table = self.table()

        def of_tree(tree: int) -> np.ndarray:
            slope = 0 if self.slopes is None else self.slopes.at(reached[:, tree : tree + 1], terms)
            return table[reached[:, tree]] + slope

        scores = np.tile(self.base.astype(np.float64), (len(reached), 1))
        if self.link == "median":
            values = np.hstack([of_tree(tree) for tree in range(reached.shape[1])])
            order = values.argsort(axis=1)
            past_half = self.ballots[order].cumsum(axis=1) >= self.ballots.sum() / 2
            sorted_values = np.take_along_axis(values, order, axis=1)
            return scores + np.take_along_axis(sorted_values, past_half.argmax(axis=1)[:, None], axis=1)
        for tree, factor in enumerate(self.factors):
            columns = slice(None) if self.tree_outputs is None else self.tree_outputs[tree : tree + 1]
            scores[:, columns] += factor * of_tree(tree)
        if self.link != "softmax":
            return scores
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
