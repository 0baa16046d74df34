"""A frozen forest, as a part of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor
from glasswood.columns.kinds import Column, Feature
from glasswood.model.base import Emitted, Part
from glasswood.model.forest import emit, paths, reader, writer
from glasswood.model.forest.leaves import Leaves
from glasswood.model.forest.limits import check_limits
from glasswood.model.forest.nodes import Nodes
from glasswood.model.routes import Route
from glasswood.model.terms import Term

_MOST_LEAVES_IN_RULES = 64


@dataclass(frozen=True, eq=False)
class Forest(Part):
    """One or more hard trees, axis-aligned or oblique. Making one checks that it can be compiled."""

    kind: ClassVar[str] = "forest"
    file: ClassVar[str] = "trees.json"

    terms: tuple[Term, ...]
    nodes: Nodes
    leaves: Leaves

    def __post_init__(self) -> None:
        check_limits(self.nodes, self.leaves, len(self.terms))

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

    def summary(self) -> str:
        shape = "oblique" if self.nodes.sums.sizes.max() > 1 else "axis-aligned"
        trees = "tree" if self.nodes.n_trees == 1 else "trees"
        leaves = "leaf" if len(self.leaves.values) == 1 else "leaves"
        linear = "" if self.leaves.slopes is None else "linear "
        return (
            f"{self.nodes.n_trees:,} {shape} {trees} of depth {self.nodes.depth}, "
            f"with {len(self.leaves.values):,} {linear}{leaves}"
        )

    def emit(self, graph: GraphBuilder, terms: Tensor) -> Emitted:
        return emit.emit_forest(graph, terms, len(self.terms), self.nodes, self.leaves)

    def routes(
        self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray
    ) -> list[list[Route]]:
        return paths.routes(self.nodes, self.terms, features, coded, self.member_weights)

    def rules(self, features: Sequence[Feature], classes: Sequence[str]) -> list[str]:
        small = self.nodes.n_trees == 1 and len(self.leaves.values) <= _MOST_LEAVES_IN_RULES
        return paths.rules(self.nodes, self.leaves, self.terms, features, classes) if small else []

    @classmethod
    def dump(cls, parts: Sequence[Self], columns: Sequence[Column]) -> bytes:
        return writer.write([(part.terms, part.nodes, part.leaves) for part in parts], columns)

    @classmethod
    def load(cls, content: bytes, columns: Sequence[Column], n_outputs: int) -> list[Self]:
        return reader.read(content, columns, n_outputs, cls)
