"""A model's weighted parts, seen as one decision transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from glasswood.columns.kinds import Feature
from glasswood.model.base import Part
from glasswood.model.routes import Route


@dataclass(frozen=True, eq=False)
class Blend:
    """Node ids run on from part to part. A part with fewer layers than the deepest repeats its last."""

    weights: tuple[float, ...]
    parts: tuple[Part, ...]

    @cached_property
    def n_layers(self) -> int:
        return max(part.n_layers for part in self.parts)

    @cached_property
    def first_ids(self) -> np.ndarray:
        """[parts + 1, layers]: each part's first node id in each layer, and last the layer's size."""
        sizes = [
            [len(part.layer_nodes(own_layer(part, layer))) for layer in range(self.n_layers)]
            for part in self.parts
        ]
        return np.cumsum([[0] * self.n_layers, *sizes], axis=0)

    @cached_property
    def first_distinct(self) -> np.ndarray:
        """[parts + 1]: where each part's distinct nodes start among the model's, and last their count."""
        return np.cumsum([0, *(part.n_nodes for part in self.parts)])

    @property
    def layer_sizes(self) -> list[int]:
        return self.first_ids[-1].tolist()

    @property
    def most_occupied(self) -> list[int]:
        """For each layer, how many of its nodes can hold membership of one row."""
        counts = [
            sizes if part.spreads else np.full_like(sizes, len(part.member_weights))
            for part, sizes in zip(self.parts, np.diff(self.first_ids, axis=0), strict=True)
        ]
        return np.sum(counts, axis=0).tolist()

    def layer_nodes(self, layer: int) -> np.ndarray:
        """For each node id of a layer, its number among the whole model's distinct nodes."""
        return np.concatenate(
            [
                first + part.layer_nodes(own_layer(part, layer))
                for first, part in zip(self.first_distinct, self.parts, strict=False)
            ]
        )

    def used_columns(self, features: Sequence[Feature]) -> list[int]:
        return sorted({features[term.feature].column for part in self.parts for term in part.terms})

    def routes(
        self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray
    ) -> list[list[Route]]:
        if len(self.parts) == 1:
            return self.parts[0].routes(features, coded, explained)
        joined: list[list[Route]] = [[] for _ in coded]
        first_member = 0
        for weight, part, first_ids in zip(self.weights, self.parts, self.first_ids.tolist(), strict=False):
            for routes, own in zip(joined, part.routes(features, coded, explained), strict=True):
                for route in own:
                    steps = [
                        replace(step, node=step.node + first_ids[step.layer - 1]) for step in route.steps
                    ]
                    member = first_member + route.member
                    routes.append(replace(route, member=member, weight=weight * route.weight, steps=steps))
            first_member += len(part.member_weights)
        return joined

    def scores(self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray) -> np.ndarray:
        """[rows, layers + 1, columns], the answer's last."""
        weighted = []
        for weight, part in zip(self.weights, self.parts, strict=True):
            layers = [*(own_layer(part, layer) for layer in range(self.n_layers)), part.n_layers]
            weighted.append(weight * part.scores(features, coded, explained)[:, layers])
        return np.sum(weighted, axis=0)


def own_layer(part: Part, layer: int) -> int:
    return min(layer, part.n_layers - 1)
