"""Networks of one shape whose answers are averaged: DTNs or soft trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.head import Link
from glasswood.model.part import Part
from glasswood.model.terms import Term
from glasswood.model.transition import Transition


@dataclass(frozen=True, eq=False)
class Network(Part):
    kind: ClassVar[str] = "network"
    spreads: ClassVar[bool] = True

    terms: tuple[Term, ...]
    transitions: tuple[Transition, ...]
    """From the root into the first layer, then between layers; without `leaves`, last to the classes."""
    leaves: np.ndarray | None = None
    """float32 [members, last nodes, outputs]: constant class shares or values, in place of a classifier."""

    @property
    def link(self) -> Link:
        return "average"

    @property
    def layers(self) -> tuple[Transition, ...]:
        """The transitions that lead into a layer of nodes."""
        return self.transitions[:-1] if self.leaves is None else self.transitions

    @property
    def n_layers(self) -> int:
        return len(self.layers)

    @property
    def n_nodes(self) -> int:
        return sum(self._layer_sizes)

    @property
    def n_parameters(self) -> int:
        if self.leaves is None:
            return sum(transition.n_parameters for transition in self.transitions)
        arrays = (array for layer in self.layers for array in (layer.weights, layer.bias))
        return self.leaves.size + sum(int(np.count_nonzero(array)) for array in arrays)

    @property
    def member_weights(self) -> np.ndarray:
        return np.full(self.n_members, 1 / self.n_members)

    def layer_nodes(self, layer: int) -> np.ndarray:
        sizes = self._layer_sizes
        return sum(sizes[:layer]) + np.arange(sizes[layer])

    def layer_columns(self, features: Sequence[Feature], layer: int) -> list[int]:
        """The source columns that a layer reads, those of most weight first."""
        weights = np.zeros(max(feature.column for feature in features) + 1)
        for term, weight in zip(self.terms, self.layers[layer].term_weights, strict=True):
            weights[list(features[term.feature].columns)] += weight
        return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()

    def summary(self) -> str:
        count, plural = self.n_members, "s" * (self.n_members > 1)
        if self.leaves is not None:
            widths = {layer.width for layer in self.layers}
            width = f"{'up to ' * (len(widths) > 1)}{max(widths)}"
            layers = f"{self.n_layers} layer{'s' * (self.n_layers > 1)}"
            return f"{count} network{plural} of {layers} of {width} nodes, with constant leaves"
        if self.transitions[-1].weights.shape[-1] == 0:
            return f"{count} soft tree{plural} of depth {self.n_layers}"
        return f"{count} network{plural} of {self.n_layers} layers of {self.transitions[0].width} nodes"

    @property
    def n_members(self) -> int:
        return len(self.transitions[0].weights)

    @property
    def _layer_sizes(self) -> list[int]:
        return [self.n_members * transition.width for transition in self.layers]
