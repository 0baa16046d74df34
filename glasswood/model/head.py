"""The head: from the parts' summed outputs to the answer and the label.

    each part's total → its link → the blend's weighted sum → calibrator or exposure → answer → label

Each back end computes it in its own head.py.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

Link = Literal["average", "vote", "median", "sum", "softmax", "exp"]
"""How a part's members give one answer. All but `softmax` and `exp` leave the part's total as it is."""

MOST_LOG = 80.0
"""`exp` clips a total to this size, so that its answer is positive and finite in float32."""


class Calibrator(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each probability p becomes (p + floor) ^ power · exp(bias), and the row is normalised again."""

    power: Annotated[float, Meta(gt=0, le=1e4)]
    floor: Annotated[float, Meta(ge=1e-30, le=1e4)]
    bias: tuple[Annotated[float, Meta(ge=-1e4, le=1e4)], ...]


@dataclass(frozen=True)
class Head:
    links: tuple[Link, ...]
    """One for each part."""
    n_classes: int = 0
    """0 for a regression."""
    calibrator: Calibrator | None = None
    positive: int | None = None
    """With two classes, the place of the positive one."""
    threshold: float | None = None
    """With two classes, the label is the positive class where its probability is at least this."""
    exposure: int | None = None
    """The place of the feature that a regression's answer is multiplied by. A missing one counts as 1."""

    @property
    def n_outputs(self) -> int:
        return self.n_classes or 1

    def labels(self, answer: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """int64 [rows]: each label's place among the classes, or 0. `threshold` overrides the head's own."""
        if self.positive is None:
            return answer.argmax(axis=1)
        is_positive = answer[:, self.positive] >= np.float32(
            self.threshold if threshold is None else threshold
        )
        return (is_positive if self.positive else ~is_positive).astype(np.int64)
