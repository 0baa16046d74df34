"""Each layer's decision map on the rows' first two principal components: Figure 3 of the DTN paper.

The paper has one network. In an ensemble the strongest node of all would only say which member is surest, so
nodes are mapped for one member, and a second map shows what the whole layer suggests.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend
from glasswood.predict.classes import label_text
from glasswood.predict.model import Model
from glasswood.predict.options import BatchKey
from glasswood.predict.result import Layer
from training.report.evidence import explained
from training.report.plots import RAMP, colour, dots, number_text
from training.rows import Rows

SIDE = 240
_MARGIN = 7
_MOST_ROWS = 700
_MOST_LAYERS = 16
_MOST_CATEGORIES = 12
_NAMED_NODES = 3
_DOTS_IN_PATH = 25

Paths = list[tuple[str, str]]
"""Colours and their dots."""


@dataclass(frozen=True)
class NamedNode:
    colour: str
    share: float
    """Of the mapped rows."""
    name: str


@dataclass(frozen=True)
class LayerMap:
    layer: int
    by_node: Paths
    by_estimate: Paths
    n_nodes: int
    fullest: list[NamedNode]


@dataclass(frozen=True)
class Maps:
    n_rows: int
    variance: float
    """The share of it that the plane holds."""
    n_members: int
    member_kind: str
    member_layers: int
    """Of the part whose member is mapped by node. In later layers it would only repeat its last."""
    layers: list[LayerMap]
    answers: Paths
    actual: Paths
    legend: list[tuple[str, str]]
    """Colours and their meanings, in all maps but those by node."""
    end_at_answer: bool
    """Whether the layers' estimates are the answer so far."""


def maps(model: Model, rows: Rows) -> Maps:
    rows = rows.sample(_MOST_ROWS, seed=0)
    plane, variance = principal_plane(model.stored.features, rows.coded)
    spans = np.ptp(plane, axis=0)
    x, y = (_MARGIN + (SIDE - 2 * _MARGIN) * _fractions(plane, spans)).T
    result, blend = explained(model, rows, "layers"), model.stored.blend
    assert result.layers is not None
    shade, inks, legend = _scale(model, rows)
    estimates = _estimates(model, rows.coded)

    def paths(groups: np.ndarray, ink: Callable[[int], str] = inks) -> Paths:
        return _interleaved(groups, ink, x, SIDE - y)

    def layer_map(place: int, layer: Layer) -> LayerMap:
        nodes, groups, counts = np.unique(
            strongest_nodes(model, place, layer), return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        profiles = model.nodes(place + 1, nodes[order[:_NAMED_NODES]].tolist())
        fullest = [
            NamedNode(colour(rank), counts[order[rank]] / len(rows), profile.name or "")
            for rank, profile in enumerate(profiles)
        ]
        by_node = paths(np.argsort(order)[groups], colour)
        return LayerMap(place + 1, by_node, paths(shade(estimates[:, place])), len(nodes), fullest)

    places = np.unique(np.linspace(0, blend.n_layers - 1, _MOST_LAYERS).round().astype(int)).tolist()
    actual = np.eye(len(model.classes))[rows.targets] if model.classes else rows.targets[:, None]
    mapped = blend.parts[_heaviest_part(blend)]
    return Maps(
        len(rows),
        variance,
        sum(len(part.member_weights) for part in blend.parts),
        mapped.kind,
        mapped.n_layers,
        [layer_map(place, result.layers[place]) for place in places],
        paths(shade(result.answer)),
        paths(shade(actual)),
        legend,
        model.manifest.layers_end_at_answer,
    )


def principal_plane(features: Sequence[Feature], coded: np.ndarray) -> tuple[np.ndarray, float]:
    """[rows, 2], and the share of the variance that it holds. Every feature starts with a variance of 1."""
    blocks = [np.zeros((len(coded), 2))]  # so that there are two components, whatever the table
    for feature, values in zip(features, coded.T.astype(np.float64), strict=True):
        present = values[~np.isnan(values)]
        if not (len(present) and feature.is_input):
            continue
        if feature.categories is None:
            # Outliers would squeeze all other rows into a corner.
            low, middle, high = np.quantile(present, [0.01, 0.5, 0.99])
            block = np.where(np.isnan(values), middle, values.clip(low, high))[:, None]
        else:
            codes, counts = np.unique(present, return_counts=True)
            block = (values[:, None] == codes[np.argsort(-counts)[:_MOST_CATEGORIES]]).astype(np.float64)
        if np.ptp(block, axis=0).any():
            blocks.append((block - block.mean(axis=0)) / np.sqrt(block.var(axis=0).sum()))
    left, sizes, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    plane = np.zeros((len(coded), 2))
    plane[:, : len(sizes[:2])] = (left[:, :2] * sizes[:2]).round(9)
    return plane, float((sizes[:2] ** 2).sum() / (sizes**2).sum()) if sizes.any() else 1.0


def strongest_nodes(model: Model, place: int, layer: Layer) -> np.ndarray:
    """[rows]: the strongest node of the model's heaviest member. `layer` must hold all of its nodes."""
    blend = model.stored.blend
    part = _heaviest_part(blend)
    weights, (first, end) = blend.parts[part].member_weights, blend.first_ids[part : part + 2, place]
    by_id = np.argsort(layer.nodes, axis=1)
    nodes, membership = (
        np.take_along_axis(array, by_id, axis=1) for array in (layer.nodes, layer.membership)
    )
    # In order of id, each member of a part has equally many entries: all its nodes, or a tree's one.
    own, shape = (nodes >= first) & (nodes < end), (len(nodes), len(weights), -1)
    nodes, membership = (array[own].reshape(shape)[:, weights.argmax()] for array in (nodes, membership))
    return nodes[np.arange(len(nodes)), membership.argmax(axis=1)]


def _heaviest_part(blend: Blend) -> int:
    """The place of the part that has the heaviest member."""
    return int(np.argmax(np.multiply(blend.weights, [part.member_weights.max() for part in blend.parts])))


def _estimates(model: Model, coded: np.ndarray) -> np.ndarray:
    """[rows, layers, outputs]: each layer's `estimate`, for every class."""
    keys = (BatchKey("top_nodes", output) for output in range(model.manifest.n_outputs))
    return np.stack([model.run(coded, key)["estimate"] for key in keys], axis=2)


def _scale(
    model: Model, rows: Rows
) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[int], str], list[tuple[str, str]]]:
    """From [rows, outputs] to shades, from a shade to its colour, and the legend."""
    if len(model.classes) > 2:
        legend = [(colour(place), label_text(label)) for place, label in enumerate(model.classes)]
        return lambda answers: answers.argmax(axis=1), colour, legend
    output = model.manifest.positive or 0
    low, high = (0, 1) if model.classes else np.quantile(rows.targets, [0.02, 0.98])
    # Grey is the mean of all rows. Steps are finest near it, where the early layers' estimates lie.
    middle = np.clip(model.manifest.profiles.target[output], low, high)
    steps = np.linspace(-1, 1, len(RAMP))
    levels = middle + np.abs(steps) ** 1.7 * np.where(steps < 0, low - middle, high - middle)
    texts = [f"{level:.0%}" if model.classes else number_text(level) for level in levels]
    return (
        lambda answers: np.abs(answers[:, output, None] - levels).argmin(axis=1),
        RAMP.__getitem__,
        list(zip(RAMP, texts, strict=True)),
    )


def _fractions(plane: np.ndarray, spans: np.ndarray) -> np.ndarray:
    return np.divide(plane - plane.min(axis=0), spans, out=np.full_like(plane, 0.5), where=spans > 0)


def _interleaved(groups: np.ndarray, ink: Callable[[int], str], x: np.ndarray, y: np.ndarray) -> Paths:
    """A few dots at a time, in shuffled order, so that no colour hides the others by being drawn last."""
    rng, pieces = np.random.default_rng(0), []
    for group in np.unique(groups).tolist():
        members = rng.permutation(np.flatnonzero(groups == group))
        for start in range(0, len(members), _DOTS_IN_PATH):
            some = members[start : start + _DOTS_IN_PATH]
            pieces.append((ink(group), dots(x[some], y[some])))
    return [pieces[place] for place in rng.permutation(len(pieces))]
