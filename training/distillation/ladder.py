"""A monotone student. `training.base.ladder` describes its form."""

import math
from collections.abc import Sequence

import numpy as np

from glasswood.model.transition import Transition
from training.base.kernel import LANES
from training.base.ladder import first_scores, ladder_transitions, weight_bounds
from training.distillation.curves import Curve
from training.distillation.lessons import Lessons
from training.distillation.student import Shape, Student


class LadderStudent(Student):
    """A layer's line has the steps' scores, and from `width` on their margins, which have no weights."""

    is_ladder = True
    _rate = 0.02

    def __init__(
        self,
        shape: Shape,
        curves: Sequence[Curve],
        reads: Sequence[frozenset[int]],
        lessons: Lessons,
        seed: int,
        signs: Sequence[np.ndarray],
    ) -> None:
        """`signs` has the `term_signs` of each curve."""
        self._signs = signs
        super().__init__(shape, curves, reads, lessons, seed)
        self._constrain()

    def transitions(self, weights: np.ndarray) -> tuple[Transition, ...]:
        width = self.shape.width
        steps, margins = slice(width - 1), slice(width, 2 * width - 1)
        return ladder_transitions(
            weights[None, :, steps], self.bias[None, :, steps], self.bias[None, :, margins]
        )

    def _constrain(self) -> None:
        width, leaves = self.shape.width, self._leaves[0]
        np.clip(self.weights, *self._bounds, out=self.weights)
        self.weights[:, width - 1 :] = 0
        np.maximum(self.bias[:, width:], 0, out=self.bias[:, width:])
        leaves[:] = leaves[np.argsort(leaves @ [-1, 1][-leaves.shape[1] :], kind="stable")]

    def _link(self, layers: np.ndarray, curves: np.ndarray) -> None:
        super()._link(layers, curves)
        self._bounds = weight_bounds(np.concatenate([self._signs[curve] for curve in curves])[:, None])

    def _first_bias(self) -> np.ndarray:
        depth, width = self.shape.depth, self.shape.width
        bias = np.zeros((depth, math.ceil(2 * width / LANES) * LANES), np.float32)
        bias[:, : width - 1], bias[:, width : 2 * width - 1] = first_scores(depth, width)
        return bias
