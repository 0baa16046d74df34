"""A set of networks in torch. Members share nothing but the batch, and go through one product together.

Rows are the last axis throughout. `inputs` is [terms + 1, rows], whose last line is ones, for the biases.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from glasswood.columns.kinds import Feature
from glasswood.parts.base import Part
from glasswood.parts.network.part import NetworkPart
from glasswood.parts.network.transition import NO_EDGE, SPHERICAL_FLOOR, Transition
from glasswood.parts.terms import compute_terms


class Layer(nn.Module):
    exists: Tensor | None
    scatter: Tensor | None
    hidden_mask: Tensor

    def __init__(self, transition: Transition) -> None:
        super().__init__()
        self._shape = transition
        self.is_dense = transition.is_dense
        # [members, fan, nodes, inputs + 1]: with the fan outside, a node's total is a sum of whole slabs.
        self.weights = _parameter(
            transition.weights.transpose(0, 2, 1, 3), transition.bias.transpose(0, 2, 1)
        )
        self.hidden = None
        if transition.hidden_weights is not None and transition.hidden_bias is not None:
            self.hidden = _parameter(transition.hidden_weights, transition.hidden_bias)
            self.register_buffer("hidden_mask", (self.hidden.detach() != 0).float())
        targets = transition.targets.T
        exists = torch.from_numpy(targets != NO_EDGE)[..., None]
        self.register_buffer("exists", None if exists.all() else exists)
        is_tree = np.array_equal(transition.targets.ravel(), np.arange(targets.size))
        scatter = None
        if not (self.is_dense or is_tree):
            scatter = torch.from_numpy(np.arange(transition.width)[:, None] == targets.ravel()).float()
        self.register_buffer("scatter", scatter)

    def mass(self, inputs: Tensor) -> Tensor:
        """[members, fan, nodes, rows]: the numerators of equation 7 or 8."""
        scores = self._scores(inputs)
        if self._shape.normalisation == "spherical":
            mass = scores.square() + SPHERICAL_FLOOR
            return mass if self.exists is None else mass * self.exists
        if self.exists is not None:
            scores = scores.masked_fill(~self.exists, -torch.inf)
        return (scores - scores.detach().amax(dim=1, keepdim=True)).exp()

    def forward(self, inputs: Tensor, membership: Tensor) -> Tensor:
        """[members, nodes, rows] to [members, width, rows]: one factor of equation 1."""
        mass = self.mass(inputs)
        flow = mass * (membership / mass.sum(dim=1))[:, None]
        if self.is_dense:
            return flow.sum(dim=2)
        if self.scatter is None:  # a tree: node j leads to 2j and 2j + 1
            return flow.transpose(1, 2).flatten(1, 2)
        return self.scatter @ flow.flatten(1, 2)

    def share_of(self, inputs: Tensor, classes: Tensor) -> Tensor:
        """[members, nodes, rows]: each node's probability for each row's class, and for no other."""
        members, _, nodes, _ = self.weights.shape
        if self.weights.shape[-1] == 1:
            leaves = self.weights[..., 0].softmax(dim=1).transpose(1, 2)
            return leaves @ (torch.arange(leaves.shape[2], device=classes.device)[:, None] == classes).float()
        chosen = classes.expand(members, 1, nodes, -1)
        if self._shape.normalisation == "spherical":
            return _SphericalShare.apply(self._scores(inputs), chosen)
        return self._scores(inputs).log_softmax(dim=1).gather(1, chosen)[:, 0].exp()

    def frozen(self) -> Transition:
        weights, bias = _arrays(self.weights.transpose(1, 2))
        frozen = replace(self._shape, weights=weights, bias=bias)
        if self.hidden is None:
            return frozen
        weights, bias = _arrays(self.hidden * self.hidden_mask)
        return replace(frozen, hidden_weights=weights, hidden_bias=bias)

    def _scores(self, inputs: Tensor) -> Tensor:
        if self.hidden is None:
            return self.weights @ inputs[-self.weights.shape[-1] :]  # a constant leaf reads only the ones
        units = ((self.hidden * self.hidden_mask) @ inputs).relu()
        weights = self.weights.transpose(1, 2)
        return (weights[..., :-1] @ units + weights[..., -1:]).transpose(1, 2)


class _SphericalShare(torch.autograd.Function):
    """z_y² / Σz². The classifier's scores are most of the work, and this passes over them least often."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, chosen: Tensor) -> Tensor:
        total = scores.square().sum(dim=1, keepdim=True) + scores.shape[1] * SPHERICAL_FLOOR
        own = scores.gather(1, chosen)
        share = (own.square() + SPHERICAL_FLOOR) / total
        ctx.save_for_backward(scores, chosen, own, total, share)
        return share[:, 0]

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        scores, chosen, own, total, share = ctx.saved_tensors
        factor = 2 * slope[:, None] / total
        return (scores * (-factor * share)).scatter_(1, chosen, factor * own * (1 - share)), None


class Networks(nn.Module):
    def __init__(self, transitions: Sequence[Transition]) -> None:
        super().__init__()
        self.layers = [Layer(transition) for transition in transitions]
        self._registered = nn.ModuleList(self.layers)

    def memberships(self, inputs: Tensor) -> list[Tensor]:
        """For each layer, [members, nodes, rows]; each member's own sums to 1."""
        found = [inputs[None, -1:]]  # the root
        for layer in self.layers[:-1]:
            found.append(layer(inputs, found[-1]))
        return found[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        """[rows, classes]: the members' mean probabilities."""
        return self.layers[-1](inputs, self.memberships(inputs)[-1]).mean(dim=0).T

    def likelihood(self, inputs: Tensor, classes: Tensor) -> Tensor:
        """[members, rows]: each member's probability for the true class."""
        return (self.memberships(inputs)[-1] * self.layers[-1].share_of(inputs, classes)).sum(dim=1)

    def frozen(self) -> tuple[Transition, ...]:
        return tuple(layer.frozen() for layer in self.layers)

    @torch.no_grad()
    def probabilities(self, rows: Tensor) -> np.ndarray:
        """For [rows, terms + 1], in slices that bound the memory."""
        edges = max(layer.weights[..., 0].numel() for layer in self.layers)
        step = max(64, (1 << (26 if rows.is_cuda else 20)) // edges)
        return torch.cat([self(some.T) for some in rows.split(step)]).cpu().numpy()


def network_answers(part: Part, features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    assert isinstance(part, NetworkPart)
    return Networks(part.transitions).probabilities(with_ones(compute_terms(part.terms, features, coded)))


def with_ones(terms: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    """[rows, terms] to [rows, terms + 1]."""
    return nn.functional.pad(torch.from_numpy(terms).to(device), (0, 1), value=1.0)


def _parameter(weights: np.ndarray, bias: np.ndarray) -> nn.Parameter:
    joined = np.concatenate([weights, bias[..., None]], axis=-1)
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(joined)))


def _arrays(joined: Tensor) -> tuple[np.ndarray, np.ndarray]:
    array = joined.detach().cpu().numpy()
    return array[..., :-1].copy(), array[..., -1].copy()
