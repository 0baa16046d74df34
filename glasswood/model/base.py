"""What the compiler, the store and the explanations need from a part, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from glasswood.backends.onnx.builder import GraphBuilder, Tensor
from glasswood.columns.kinds import Column, Feature
from glasswood.errors import InputError
from glasswood.model.routes import Route
from glasswood.model.terms import Term


@dataclass(frozen=True)
class SpreadLayer:
    """Membership spread over all of a layer's nodes."""

    membership: Tensor
    """float32 [nodes, rows]; each row's sums to 1."""


@dataclass(frozen=True)
class HardLayer:
    """Each member wholly at one node."""

    nodes: Tensor
    """int32 [rows, members]: ids within this layer, rising from member to member."""
    distinct: Tensor
    """int32 [rows, members]: the same nodes, numbered as `Part.layer_nodes` numbers them."""


@dataclass(frozen=True)
class Emitted:
    answer: Tensor
    """float32 [rows, outputs]: probabilities before calibration, or the one value."""
    layers: Sequence[SpreadLayer] | Sequence[HardLayer]


class Part(ABC):
    """Frozen parameters of a set of networks or a forest. It can be pickled, and it never changes."""

    kind: ClassVar[str]
    """Its name in model.json."""
    file: ClassVar[str]
    """The one file that holds all of a model's parts of this kind."""
    spreads: ClassVar[bool] = False
    """Whether it emits `SpreadLayer`s, in which members have equally many nodes, rather than `HardLayer`s."""

    terms: tuple[Term, ...]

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

    @abstractmethod
    def emit(self, graph: GraphBuilder, terms: Tensor) -> Emitted:
        """Add the operators that take float32 [terms, rows] to the answer and to every layer.

        The builder drops the layers from graphs that do not output them.
        """

    @abstractmethod
    def routes(
        self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray
    ) -> list[list[Route]]:
        """For each coded row, a route through each member, with this part's own node ids and weights.

        `explained` is each row's explained class, or 0 for regression.
        """

    def scores(self, features: Sequence[Feature], coded: np.ndarray, explained: np.ndarray) -> np.ndarray:
        """[rows, layers + 1, columns]: Theorem 1 of the DTN paper, for each layer and then the answer."""
        raise InputError(
            "'scores' apply only to DTNs and soft trees; ask this model for 'contributions' or 'path'",
            [{"code": "unsupported_explanation"}],
        )

    def rules(self, features: Sequence[Feature], classes: Sequence[str]) -> list[str]:
        """The part written out as indented lines of text, if it is one small hard tree; else nothing."""
        return []

    @classmethod
    @abstractmethod
    def dump(cls, parts: Sequence[Self], columns: Sequence[Column]) -> bytes:
        """The content of `file`. The same parts give the same bytes."""

    @classmethod
    @abstractmethod
    def load(cls, content: bytes, columns: Sequence[Column], n_outputs: int) -> list[Self]:
        """Read `file`, checking everything that `emit` relies on; raise ModelError with the cause.

        `n_outputs` is the number of classes, or 1 for regression.
        """
