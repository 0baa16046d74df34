"""nodes.npz: what the training rows at each of a model's distinct nodes were like."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from glasswood.columns.kinds import RARE, Single
from glasswood.errors import ModelError
from glasswood.store.arrays import Arrays, pack_arrays

NODES_FILE = "nodes.npz"
_ARRAYS = ("membership", "share", "outcome", "marks", "mark_means")


class Trait(msgspec.Struct, frozen=True):
    """Something that can be averaged over rows: a feature's value, or its being one category or missing."""

    feature: int
    kind: Literal["value", "equals", "missing"]
    category: int
    mean: Single
    spread: Annotated[float, msgspec.Meta(ge=1e-100)]  # so that a shift in spreads is finite


@dataclass(frozen=True, eq=False)
class NodeProfiles:
    membership: np.ndarray
    """float32 [nodes]: the mean membership, which sums to 1 over a layer."""
    share: np.ndarray
    """float32 [nodes]: the share of the rows, which sums to 1 over one member's nodes in a layer."""
    outcome: np.ndarray
    """float32 [nodes, outputs]: the class mix or the mean target; that of all rows where none came."""
    traits: tuple[Trait, ...]
    marks: np.ndarray
    """int32 [nodes, few]: the traits, of different columns, that most set the node's rows apart; or -1."""
    mark_means: np.ndarray
    """float32 [nodes, few]: their means over the node's rows."""

    def dump(self) -> bytes:
        return pack_arrays(self.traits, {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def load(cls, content: bytes, n_nodes: int, n_outputs: int, n_codes: list[int]) -> "NodeProfiles":
        """`n_codes` is each feature's number of categories."""
        arrays = Arrays(content)
        traits = arrays.index(tuple[Trait, ...])
        for trait in traits:
            known = 0 <= trait.feature < len(n_codes)
            if not known or (trait.kind == "equals" and not RARE <= trait.category < n_codes[trait.feature]):
                raise ModelError("a trait does not fit the model's columns")
        marks = arrays.read("marks", np.int32, (n_nodes, None))
        if marks.min() < -1 or marks.max() >= len(traits):
            raise ModelError("marks holds a bad index")
        return cls(
            arrays.read("membership", np.float32, (n_nodes,)),
            arrays.read("share", np.float32, (n_nodes,)),
            arrays.read("outcome", np.float32, (n_nodes, n_outputs)),
            traits,
            marks,
            arrays.read("mark_means", np.float32, marks.shape),
        )
