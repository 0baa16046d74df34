"""The definition of what a model computes, in plain NumPy.

Whatever decides a row's way is float32, as in serving: the terms, and a split's sum, which is rounded once.
The rest is float64, so that a row's answer does not depend on its place in a batch.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from glasswood.backends.reference.forests import ForestPass
from glasswood.backends.reference.head import exposed, head_answer, linked
from glasswood.backends.reference.networks import NetworkPass
from glasswood.backends.reference.terms import term_slices
from glasswood.backends.runner import TOP_NODES, Detail, Outputs
from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend, own_layer
from glasswood.model.forest import Forest
from glasswood.model.frozen import FrozenModel
from glasswood.model.network import Network
from glasswood.model.part import Part
from glasswood.model.profiles import usual_range

_LAYER_CELLS = 4_000_000


def forward_pass(part: Part) -> ForestPass | NetworkPass:
    assert isinstance(part, Forest | Network)
    return ForestPass(part) if isinstance(part, Forest) else NetworkPass(part)


def part_answers(part: Part, features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """float64 [rows, outputs]: one part's probabilities before calibration, or its value."""
    forward = forward_pass(part)
    slices = term_slices(part.terms, features, coded, forward.cells_per_row)
    return linked(part.link, np.concatenate([forward.run(terms)[0] for _, terms in slices]))


def near_a_split(blend: Blend, features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """[rows]: whether the row is so near a hard split that another back end may send it the other way."""
    near = np.zeros(len(coded), bool)
    for part in blend.parts:
        if isinstance(part, Forest):
            forward = ForestPass(part)
            for rows, terms in term_slices(part.terms, features, coded, part.nodes.n_trees):
                near[rows] |= forward.near_a_split(terms)
    return near


class ReferenceRunner:
    """Gives the outputs of the serving graph of the same detail."""

    def __init__(self, model: FrozenModel, detail: Detail = "answer") -> None:
        self._model, self._detail = model, detail
        self._passes = [forward_pass(part) for part in model.blend.parts]

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        blend, n_outputs = self._model.blend, self._model.head.n_outputs
        cells_per_row = n_outputs * sum(blend.most_occupied) + max(len(part.terms) for part in blend.parts)
        step = max(_LAYER_CELLS // cells_per_row, 1)
        slices = [self._run(some, explained) for some in np.split(coded, range(step, len(coded), step))]
        return {name: np.concatenate([outputs[name] for outputs in slices]) for name in slices[0]}

    def _run(self, coded: np.ndarray, explained: int) -> Outputs:
        model = self._model
        totals, layers, so_far = zip(
            *map(partial(self._run_part, coded), range(len(self._passes))), strict=True
        )
        answer = head_answer(model.head, model.blend.weights, totals)
        answer = exposed(model.head, coded, answer).astype(np.float32)
        low, high = usual_range(model.features, model.profiles)
        outputs: Outputs = {
            "answer": answer,
            "unusual": ((coded < low) | (coded > high)).max(axis=1).astype(np.float32),
        }
        if model.head.n_classes > 2:
            outputs["likeliest"] = answer.argmax(axis=1)
        if self._detail == "answer":
            return outputs
        classes = answer.argmax(axis=1) if explained < 0 else np.full(len(coded), explained)
        held = [self._held(layers, layer) for layer in range(model.blend.n_layers)]
        if model.nodes.values:
            estimate = head_answer(model.head, model.blend.weights, so_far)[np.arange(len(coded)), :, classes]
        else:
            outcomes = (model.nodes.outcome[model.blend.layer_nodes(layer)] for layer in range(len(held)))
            estimate = np.column_stack(
                [
                    (membership * outcome[nodes, classes[:, None]]).sum(axis=1)
                    for outcome, (nodes, membership) in zip(outcomes, held, strict=True)
                ]
            )
        estimate = exposed(model.head, coded, estimate)
        return outputs | {"estimate": estimate.astype(np.float32)} | self._strongest(held)

    def _run_part(
        self, coded: np.ndarray, place: int
    ) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
        """A part's total, its layers, and if the estimates need it, its total at each layer of the blend."""
        model, part, forward = self._model, self._model.blend.parts[place], self._passes[place]
        slices = list(term_slices(part.terms, model.features, coded, forward.cells_per_row))
        totals, by_slice = zip(*(forward.run(terms) for _, terms in slices), strict=True)
        total = np.concatenate(totals)
        layers = [np.concatenate(layer) for layer in zip(*by_slice, strict=True)]
        if self._detail == "answer" or not model.nodes.values:
            return total, layers, None
        cut = forward.cut(
            model.nodes.values[place], layers[:-1], np.concatenate([terms for _, terms in slices])
        )
        return total, layers, np.stack(cut + [total] * (model.blend.n_layers - len(cut)), axis=1)

    def _held(self, layers: Sequence[list[np.ndarray]], layer: int) -> tuple[np.ndarray, np.ndarray]:
        """[rows, count] twice: the ids of the nodes that can hold each row, rising, and their membership."""
        blend, ids, memberships = self._model.blend, [], []
        for weight, part, first_ids, own in zip(
            blend.weights, blend.parts, blend.first_ids, layers, strict=False
        ):
            place = own_layer(part, layer)
            if isinstance(part, Forest):
                nodes, membership = part.nodes.ids(place, own[place]), part.member_weights
            else:
                nodes, membership = np.arange(own[place].shape[1]), own[place]
            ids.append(np.broadcast_to(first_ids[layer] + nodes, own[place].shape))
            memberships.append(np.broadcast_to(weight * membership, own[place].shape))
        return np.hstack(ids), np.hstack(memberships).astype(np.float32)

    def _strongest(self, held: list[tuple[np.ndarray, np.ndarray]]) -> Outputs:
        count = self._model.blend.most_listed
        shape = len(held[0][0]), len(held), min(count, TOP_NODES) if self._detail == "top_nodes" else count
        outputs = {"nodes": np.full(shape, -1, np.int32), "membership": np.full(shape, -1, np.float32)}
        for layer, arrays in enumerate(held):
            order = np.argsort(-arrays[1], axis=1, kind="stable")[:, : shape[2]]
            for output, array in zip(outputs.values(), arrays, strict=True):
                output[:, layer, : order.shape[1]] = np.take_along_axis(array, order, axis=1)
        return outputs
