"""A model's weighted parts, seen as one decision transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.head import Link
from glasswood.model.part import Part


@dataclass(frozen=True, eq=False)
class Blend:
    """Node ids run on from part to part. A part with fewer layers than the deepest repeats its last."""

    weights: tuple[float, ...]
    parts: tuple[Part, ...]

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(part.link for part in self.parts)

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
        return self._occupied.sum(axis=0).tolist()

    @property
    def most_listed(self) -> int:
        """How long a list of a layer's nodes is when padded, each part's to that of its widest layer."""
        return int(self._occupied.max(axis=1).sum())

    @cached_property
    def _occupied(self) -> np.ndarray:
        """[parts, layers]"""
        spreads, members = np.array([(part.spreads, len(part.member_weights)) for part in self.parts]).T
        return np.where(spreads[:, None], np.diff(self.first_ids, axis=0), members[:, None])

    def layer_nodes(self, layer: int) -> np.ndarray:
        """For each node id of a layer, its number among the whole model's distinct nodes."""
        return np.concatenate(
            [
                first + part.layer_nodes(own_layer(part, layer))
                for first, part in zip(self.first_distinct, self.parts, strict=False)
            ]
        )

    def used_columns(self, features: Sequence[Feature]) -> list[int]:
        return sorted(
            {
                column
                for part in self.parts
                for term in part.terms
                for column in features[term.feature].columns
            }
        )


def own_layer(part: Part, layer: int) -> int:
    """The part's layer that stands at this layer of the blend."""
    return min(layer, part.n_layers - 1)
