"""Constant leaves in torch: a member's answer is its last membership times them."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

_LEAST_LIKELIHOOD = 1e-12
_VARIANCE_PENALTY = 0.02
_LARGEST_LOG = 20.0


def log_loss(likelihood: Tensor) -> Tensor:
    return -(likelihood + _LEAST_LIKELIHOOD).log()


class ConstantLeaves(nn.Module, ABC):
    def __init__(self, start: np.ndarray) -> None:
        """`start` is [members, nodes, outputs]."""
        super().__init__()
        # The last axis makes each one a bias with no weights, which the L1 penalty spares.
        self.bias = nn.Parameter(torch.from_numpy(start[..., None].astype(np.float32, order="C")))

    @abstractmethod
    def values(self) -> Tensor:
        """[members, nodes, outputs]"""

    @abstractmethod
    def losses(self, membership: Tensor, targets: Tensor) -> Tensor:
        """[members, rows], from the last membership, [members, nodes, rows]."""

    def forward(self, membership: Tensor) -> Tensor:
        """[members, nodes, rows] to [members, outputs, rows]."""
        return self.values().mT @ membership


class ShareLeaves(ConstantLeaves):
    """Each node holds class shares, under the log loss."""

    def __init__(self, start: np.ndarray) -> None:
        super().__init__(np.log(start))

    def values(self) -> Tensor:
        return self.bias[..., 0].softmax(dim=2)

    def losses(self, membership: Tensor, targets: Tensor) -> Tensor:
        return log_loss(self(membership).gather(1, targets.expand(len(membership), 1, -1))[:, 0])


class ValueLeaves(ConstantLeaves):
    """Each node holds a value, under the squared error.

    The leaves' variance under the membership is penalised too. That keeps a row on nodes near its answer,
    where it could otherwise be a mixture of the two extremes.
    """

    def values(self) -> Tensor:
        return self.bias[..., 0]

    def losses(self, membership: Tensor, targets: Tensor) -> Tensor:
        answers = self(membership)[:, 0]
        variance = (self.values().square().mT @ membership)[:, 0] - answers.square()
        return (answers - targets).square() + _VARIANCE_PENALTY * variance


class PositiveLeaves(ConstantLeaves):
    """Each node holds the log of a value, under the deviance of a variance power. See `ValueLeaves`."""

    def __init__(self, start: np.ndarray, power: float) -> None:
        super().__init__(np.log(start))
        self._power = power

    def values(self) -> Tensor:
        return self.bias[..., 0].clamp(-_LARGEST_LOG, _LARGEST_LOG).exp()

    def losses(self, membership: Tensor, targets: Tensor) -> Tensor:
        answers, power = self(membership)[:, 0], self._power
        variance = (self.values().square().mT @ membership)[:, 0] - answers.square()
        ratios = targets / answers
        if power == 1:
            halves = ratios * (ratios + _LEAST_LIKELIHOOD).log() - ratios + 1
        elif power == 2:
            halves = ratios - (ratios + _LEAST_LIKELIHOOD).log() - 1
        else:  # the root of a ratio of 0 has no gradient, so the target's is taken alone
            roots = targets ** (2 - power) / answers ** (2 - power)
            halves = (roots / (2 - power) - ratios) / (1 - power) + 1 / (2 - power)
        return 2 * answers ** (2 - power) * halves + _VARIANCE_PENALTY * variance / answers**power
