"""What a forest's leaves hold, and how they are weighted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasswood.model.head import Link
from glasswood.model.nodes import Sums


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

    @cached_property
    def factors(self) -> np.ndarray:
        """float64 [trees]: what each tree's leaf is multiplied by before all are added."""
        weights = self.tree_weights.astype(np.float64)
        return weights / weights.sum() if self.link in ("average", "vote") else weights

    @cached_property
    def spread(self) -> np.ndarray:
        """float64 [trees, outputs]: where each tree scores one output, its factor in that output's place."""
        outputs = np.zeros(len(self.factors)) if self.tree_outputs is None else self.tree_outputs
        return self.factors[:, None] * (outputs[:, None] == np.arange(len(self.base)))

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
