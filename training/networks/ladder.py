"""Monotone DTNs in torch. `training.base.ladder` describes their form."""

import numpy as np
import torch
from torch import Tensor, nn

from glasswood.model.transition import Transition
from training.base.ladder import first_scores, ladder_transitions, rising, weight_bounds
from training.networks.leaves import ConstantLeaves
from training.networks.module import Networks

_FIRST_NOISE = 0.3


class Ladders(Networks):
    least: Tensor
    most: Tensor
    leaves: ConstantLeaves

    def __init__(
        self, rng: np.random.Generator, signs: np.ndarray, depth: int, leaves: ConstantLeaves
    ) -> None:
        """`signs` are the `term_signs`."""
        super().__init__([], leaves)
        members, width = leaves.bias.shape[:2]
        bias, margins = first_scores(depth, width)
        # [members, layers, steps, terms + 1]
        weights = (
            rng.uniform(-1, 1, (members, *bias.shape, len(signs) + 1)) * _FIRST_NOISE / len(signs) ** 0.5
        )
        weights[..., -1] = bias
        self.weights = nn.Parameter(torch.from_numpy(weights).float())
        self.margins = nn.Parameter(torch.from_numpy(np.tile(margins[..., None], (members, 1, 1, 1))))
        for name, bound in zip(("least", "most"), weight_bounds(np.append(signs, 0)), strict=True):
            self.register_buffer(name, torch.from_numpy(bound).float())
        self.constrain()

    @property
    def n_edges(self) -> int:
        return 3 * self.margins.numel()

    def memberships(self, inputs: Tensor) -> list[Tensor]:
        pad = nn.functional.pad
        scores = (self.weights.flatten(0, 2) @ inputs).view(*self.weights.shape[:3], -1)
        found = [pad(scores[:, 0].cumsum(dim=1), (0, 0, 1, 0)).softmax(dim=1)]
        scores, margins = scores[:, 1:].clamp(-30, 30), self.margins[:, 1:]
        up, down = pad((scores - margins).exp(), (0, 0, 0, 1)), pad((-scores - margins).exp(), (0, 0, 1, 0))
        for own_up, own_down, total in zip(
            *(each.unbind(1) for each in (up, down, 1 + up + down)), strict=True
        ):
            staying = found[-1] / total
            # Nothing climbs from the top or comes down from the bottom, so nothing rolls round.
            found.append(staying + (staying * own_up).roll(1, 1) + (staying * own_down).roll(-1, 1))
        return found

    @torch.no_grad()
    def constrain(self) -> None:
        self.weights.clamp_(self.least, self.most)
        self.margins.clamp_(min=0)
        leaves = self.leaves.bias
        order = self.leaves.values()[..., -1].argsort(dim=1, stable=True)
        leaves.copy_(leaves.gather(1, order[..., None, None].expand_as(leaves)))

    def frozen(self) -> tuple[tuple[Transition, ...], np.ndarray | None]:
        weights, margins, leaves = (
            each.detach().cpu().numpy() for each in (self.weights, self.margins, self.leaves.values())
        )
        return ladder_transitions(weights[..., :-1], weights[..., -1], margins[..., 0]), rising(leaves)
