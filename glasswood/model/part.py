"""What networks and forests have in common: members that carry a row through layers of nodes."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from glasswood.model.head import Link
from glasswood.model.terms import Term


class Part(ABC):
    """Frozen parameters of a set of networks or a forest. It can be pickled, and it never changes."""

    kind: ClassVar[str]
    """Its name in model.json."""
    spreads: ClassVar[bool] = False
    """Whether a member spreads a row over its nodes, rather than holding it wholly at one."""

    terms: tuple[Term, ...]

    @property
    @abstractmethod
    def link(self) -> Link: ...

    @property
    @abstractmethod
    def n_layers(self) -> int:
        """At least 1: a tree that is only a root carries that into one layer."""

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """How many distinct nodes there are. A leaf that is carried through several layers counts once."""

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    @abstractmethod
    def member_weights(self) -> np.ndarray:
        """[members]: the membership that each member holds. They sum to 1."""

    @abstractmethod
    def layer_nodes(self, layer: int) -> np.ndarray:
        """For each node id of a layer (0 is the first), its number among the distinct nodes."""

    @abstractmethod
    def summary(self) -> str:
        """A few words, such as '30 oblique trees of depth 8'."""
