"""One layer of a network: a stochastic matrix computed from the row (equations 7 and 8 of the DTN paper)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Normalisation = Literal["softmax", "spherical"]

NO_EDGE = -1
SPHERICAL_FLOOR = 1e-8
"""Added to each squared score, so that a node whose scores are all 0 spreads evenly."""


@dataclass(frozen=True, eq=False)
class Transition:
    """Each node has `fan` outgoing edges, each with a linear score, normalised over that node's own edges.

    A soft tree's sigmoid is a softmax over two opposite scores. Its constant leaves have no inputs.
    """

    targets: np.ndarray
    """int [nodes, fan]: where each edge leads, alike in every member; NO_EDGE where a node has fewer."""
    weights: np.ndarray
    """float32 [members, nodes, fan, inputs]. The inputs are the terms, the node's hidden units, or none."""
    bias: np.ndarray
    """float32 [members, nodes, fan]."""
    normalisation: Normalisation
    hidden_weights: np.ndarray | None = None
    """float32 [members, nodes, units, terms]: a layer of ReLU units that is each node's own."""
    hidden_bias: np.ndarray | None = None
    """float32 [members, nodes, units]."""

    @property
    def width(self) -> int:
        """The number of nodes that a member's edges lead to."""
        return int(self.targets.max()) + 1

    @property
    def term_weights(self) -> np.ndarray:
        """[terms]: the summed size of each term's weights, which is 0 where the layer does not read it."""
        return np.abs(self.weights if self.hidden_weights is None else self.hidden_weights).sum(
            axis=(0, 1, 2)
        )

    @property
    def is_dense(self) -> bool:
        return bool((self.targets == np.arange(self.targets.shape[1])).all())

    @property
    def n_parameters(self) -> int:
        hidden = [array for array in (self.hidden_weights, self.hidden_bias) if array is not None]
        edges = len(self.weights) * int((self.targets != NO_EDGE).sum())
        return edges * (self.weights.shape[-1] + 1) + sum(int(np.count_nonzero(array)) for array in hidden)

    def incoming(self) -> np.ndarray:
        """int [width, most]: each target's edges as node · fan + edge, in order, padded with nodes · fan."""
        flat = self.targets.ravel()
        edges = np.flatnonzero(flat != NO_EDGE)
        edges = edges[np.argsort(flat[edges], kind="stable")]
        counts = np.bincount(flat[edges], minlength=self.width)
        table = np.full((self.width, counts.max()), flat.size)
        table[np.arange(counts.max()) < counts[:, None]] = edges
        return table
