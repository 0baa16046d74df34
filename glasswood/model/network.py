"""Networks of one shape whose probabilities are averaged: DTNs or soft trees."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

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
    """From the root into the first layer, between layers, and from the last layer to the classes."""

    @property
    def link(self) -> Link:
        return "average"

    @property
    def layers(self) -> tuple[Transition, ...]:
        """The transitions that lead into a layer of nodes."""
        return self.transitions[:-1]

    @property
    def n_layers(self) -> int:
        return len(self.layers)

    @property
    def n_nodes(self) -> int:
        return sum(self._layer_sizes)

    @property
    def n_parameters(self) -> int:
        return sum(transition.n_parameters for transition in self.transitions)

    @property
    def member_weights(self) -> np.ndarray:
        return np.full(self.n_members, 1 / self.n_members)

    def layer_nodes(self, layer: int) -> np.ndarray:
        sizes = self._layer_sizes
        return sum(sizes[:layer]) + np.arange(sizes[layer])

    def summary(self) -> str:
        count, plural = self.n_members, "s" * (self.n_members > 1)
        if self.transitions[-1].weights.shape[-1] == 0:
            return f"{count} soft tree{plural} of depth {self.n_layers}"
        return f"{count} network{plural} of {self.n_layers} layers of {self.transitions[0].width} nodes"

    @property
    def n_members(self) -> int:
        return len(self.transitions[0].weights)

    @property
    def _layer_sizes(self) -> list[int]:
        return [self.n_members * transition.width for transition in self.layers]
