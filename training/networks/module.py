"""A set of networks in torch. Members share nothing but the batch, and go through one product together.

Rows are the last axis throughout. `inputs` is [terms + 1, rows], whose last line is ones, for the biases.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR, Transition
from training.networks.leaves import ConstantLeaves, log_loss
from training.networks.spherical import SphericalFlow, SphericalShare


class Layer(nn.Module):
    offsets: Tensor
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
        # An absent edge's weights are 0 and get no gradient, so this alone keeps it empty.
        present, absent = (SPHERICAL_FLOOR, 0) if transition.normalisation == "spherical" else (0, -np.inf)
        offsets = np.where(targets != NO_EDGE, present, absent).astype(np.float32, order="C")
        self.register_buffer("offsets", torch.from_numpy(offsets)[..., None])
        is_tree = np.array_equal(transition.targets.ravel(), np.arange(targets.size))
        scatter = None
        if not (self.is_dense or is_tree):
            scatter = torch.from_numpy(np.arange(transition.width)[:, None] == targets.ravel()).float()
        self.register_buffer("scatter", scatter)

    def forward(self, inputs: Tensor, membership: Tensor) -> Tensor:
        """[members, nodes, rows] to [members, width, rows]: one factor of equation 1."""
        scores = self._scores(inputs)
        if self._shape.normalisation == "spherical":
            flow = SphericalFlow.apply(scores, self.offsets, membership)
        else:  # equation 7
            flow = (scores + self.offsets).softmax(dim=1) * membership[:, None]
        if self.is_dense:
            return flow.sum(dim=2)
        if self.scatter is None:  # a tree: node j leads to 2j and 2j + 1
            return flow.transpose(1, 2).flatten(1, 2)
        return torch.bmm(self.scatter.expand(len(flow), -1, -1), flow.flatten(1, 2))

    def share_of(self, inputs: Tensor, classes: Tensor) -> Tensor:
        """[members, nodes, rows]: each node's probability for each row's class, and for no other."""
        members, _, nodes, _ = self.weights.shape
        if self.weights.shape[-1] == 1:
            leaves = self.weights[..., 0].softmax(dim=1).transpose(1, 2)
            return leaves @ (torch.arange(leaves.shape[2], device=classes.device)[:, None] == classes).to(
                leaves
            )
        chosen = classes.expand(members, 1, nodes, -1)
        if self._shape.normalisation == "spherical":
            return SphericalShare.apply(self._scores(inputs), SPHERICAL_FLOOR, chosen)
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
            read = inputs[-self.weights.shape[-1] :]  # a constant leaf reads only the ones
            return (self.weights.flatten(0, 2) @ read).view(*self.weights.shape[:3], -1)
        units = ((self.hidden * self.hidden_mask) @ inputs).relu()
        weights = self.weights.transpose(1, 2)
        return (weights[..., :-1] @ units + weights[..., -1:]).transpose(1, 2)


class Networks(nn.Module):
    def __init__(self, transitions: Sequence[Transition], leaves: ConstantLeaves | None = None) -> None:
        """Without `leaves`, the last transition is the classifier."""
        super().__init__()
        self.layers = [Layer(transition) for transition in transitions]
        self._registered = nn.ModuleList(self.layers)
        self.leaves = leaves

    @property
    def n_edges(self) -> int:
        """The most that a row has scores for at one time."""
        return max(layer.weights[..., 0].numel() for layer in self.layers)

    def constrain(self) -> None:
        """After a step, brings the parameters back within their bounds, if they have any."""

    def memberships(self, inputs: Tensor) -> list[Tensor]:
        """For each layer, [members, nodes, rows]; each member's own sums to 1."""
        found = [inputs[None, -1:]]  # the root
        for layer in self.layers[:-1] if self.leaves is None else self.layers:
            found.append(layer(inputs, found[-1]))
        return found[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        """[rows, outputs]: the members' mean probabilities or value."""
        last = self.memberships(inputs)[-1]
        return (self.layers[-1](inputs, last) if self.leaves is None else self.leaves(last)).mean(dim=0).T

    def likelihood(self, inputs: Tensor, classes: Tensor) -> Tensor:
        """[members, rows]: each member's probability for the true class, by its classifier."""
        return (self.memberships(inputs)[-1] * self.layers[-1].share_of(inputs, classes)).sum(dim=1)

    def losses(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """[members, rows]: what training minimises."""
        if self.leaves is None:
            return log_loss(self.likelihood(inputs, targets))
        return self.leaves.losses(self.memberships(inputs)[-1], targets)

    def frozen(self) -> tuple[tuple[Transition, ...], np.ndarray | None]:
        """The transitions and the leaves, as `Network` takes them."""
        leaves = None if self.leaves is None else self.leaves.values().detach().cpu().numpy().copy()
        return tuple(layer.frozen() for layer in self.layers), leaves

    @torch.no_grad()
    def answers(self, rows: Tensor) -> np.ndarray:
        """For [rows, terms + 1], in slices that bound the memory."""
        step = max(64, (1 << (26 if rows.is_cuda else 20)) // self.n_edges)
        return torch.cat([self(some.T) for some in rows.split(step)]).cpu().numpy()


def with_ones(terms: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    """[rows, terms] to [rows, terms + 1]."""
    return nn.functional.pad(torch.from_numpy(terms).to(device), (0, 1), value=1.0)


def _parameter(weights: np.ndarray, bias: np.ndarray) -> nn.Parameter:
    joined = np.concatenate([weights, bias[..., None]], axis=-1)
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(joined)))


def _arrays(joined: Tensor) -> tuple[np.ndarray, np.ndarray]:
    array = joined.detach().cpu().numpy()
    return array[..., :-1].copy(), array[..., -1].copy()
