"""Equation 8 with its gradient written out, which passes over the scores half as often as autograd does.

Scores are [members, fan, nodes, rows].
"""

from typing import Any

import torch
from torch import Tensor


class SphericalFlow(torch.autograd.Function):
    """Each edge's part of its node's membership: membership · (z² + floor) / Σ(z² + floor)."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, floor: Tensor, membership: Tensor) -> Tensor:
        mass = torch.addcmul(floor, scores, scores)
        total = mass.sum(dim=1, keepdim=True)
        rate = membership[:, None] / total
        ctx.save_for_backward(scores, mass, total, rate)
        return mass * rate

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, Tensor | None]:
        scores, mass, total, rate = ctx.saved_tensors
        by_membership = (slope * mass).sum(dim=1, keepdim=True).div_(total)
        by_scores = (slope - by_membership).mul_(scores).mul_(2 * rate)
        return by_scores, None, by_membership[:, 0] if ctx.needs_input_grad[2] else None


class SphericalShare(torch.autograd.Function):
    """Each node's share for one edge a row: the classifier's probability for the true class."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, floor: float, chosen: Tensor) -> Tensor:
        total = (scores * scores).sum(dim=1, keepdim=True) + scores.shape[1] * floor
        own = scores.gather(1, chosen)
        share = (own * own + floor) / total
        ctx.save_for_backward(scores, chosen, own, total, share)
        return share[:, 0]

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        scores, chosen, own, total, share = ctx.saved_tensors
        factor = 2 * slope[:, None] / total
        return (scores * (-factor * share)).scatter_(1, chosen, factor * own * (1 - share)), None, None
