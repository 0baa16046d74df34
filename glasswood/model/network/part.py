"""Networks of one shape whose probabilities are averaged: DTNs or soft trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor
from glasswood.columns.kinds import Column, Feature, features_of
from glasswood.model.base import Emitted, Part
from glasswood.model.network.emit import emit_network
from glasswood.model.network.explain import strongest_routes, theorem_scores
from glasswood.model.network.file import dump_networks, load_networks
from glasswood.model.network.transition import Transition
from glasswood.model.routes import Route
from glasswood.model.terms import Term, compute_terms

_WORKING_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class NetworkPart(Part):
    kind: ClassVar[str] = "network"
    file: ClassVar[str] = "network.npz"
    spreads: ClassVar[bool] = True

    terms: tuple[Term, ...]
    transitions: tuple[Transition, ...]
    """From the root into the first layer, between layers, and from the last layer to the classes."""

    @property
    def n_layers(self) -> int:
        return len(self.transitions) - 1

    @property
    def n_nodes(self) -> int:
        return sum(self._layer_sizes)

    @property
    def n_parameters(self) -> int:
        return sum(transition.n_parameters for transition in self.transitions)

    @property
    def member_weights(self) -> np.ndarray:
        return np.full(self._n_members, 1 / self._n_members)

    def layer_nodes(self, layer: int) -> np.ndarray:
        sizes = self._layer_sizes
        return sum(sizes[:layer]) + np.arange(sizes[layer])

    def summary(self) -> str:
        count, plural = self._n_members, "s" * (self._n_members > 1)
        if self.transitions[-1].weights.shape[-1] == 0:
            return f"{count} soft tree{plural} of depth {self.n_layers}"
        return f"{count} network{plural} of {self.n_layers} layers of {self.transitions[0].width} nodes"

    def emit(self, graph: GraphBuilder, terms: Tensor) -> Emitted:
        return emit_network(graph, self.transitions, terms)

    def routes(
        self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray
    ) -> list[list[Route]]:
        return [
            routes
            for terms, classes in self._slices(features, coded, explained, cells_per_edge=1)
            for routes in strongest_routes(self.transitions, terms, classes)
        ]

    def scores(self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray) -> np.ndarray:
        n_columns = features[-1].column + 1
        owners = np.equal.outer([features[term.feature].column for term in self.terms], range(n_columns))
        scores = [
            theorem_scores(self.transitions, terms, owners, classes)
            for terms, classes in self._slices(features, coded, explained, cells_per_edge=n_columns)
        ]
        return np.concatenate(scores) if scores else np.empty((0, self.n_layers + 1, n_columns))

    @classmethod
    def dump(cls, parts: Sequence[Self], columns: Sequence[Column]) -> bytes:
        return dump_networks([(part.terms, part.transitions) for part in parts])

    @classmethod
    def load(cls, content: bytes, columns: Sequence[Column], n_outputs: int) -> list[Self]:
        return [cls(*network) for network in load_networks(content, features_of(columns), n_outputs)]

    @property
    def _n_members(self) -> int:
        return len(self.transitions[0].weights)

    @property
    def _layer_sizes(self) -> list[int]:
        return [self._n_members * transition.width for transition in self.transitions[:-1]]

    def _slices(
        self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray, cells_per_edge: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """float64 terms and explained classes, a few rows at a time, since each row holds every edge."""
        edges = max(transition.bias.size for transition in self.transitions)
        step = max(1, _WORKING_CELLS // (edges * cells_per_edge))
        terms = compute_terms(self.terms, features, coded)
        for start in range(0, len(coded), step):
            yield terms[start : start + step].astype(np.float64), explained[start : start + step]
