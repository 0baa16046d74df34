"""Proves from a model's parameters that its answer never moves the wrong way as a column grows.

Each part is checked alone. The head keeps the order: its links and calibrator rise, and its weights are
positive. A missing cell is outside the order. The conditions are sufficient, so a model of another form is
refused even if it happens to be monotone.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.errors import ModelError, quoted
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.network import Network
from glasswood.model.terms import Term
from glasswood.model.transition import NO_EDGE, Transition

_BOOLEAN = ("false", "true")


def check_monotone(features: Sequence[Feature], blend: Blend, directions: Mapping[str, int]) -> None:
    """Raises ModelError unless the value, or the second class's probability, follows these directions.

    `directions` has 1 or -1 by column name.
    """
    places = {feature.column_name: feature.column for feature in features}
    for name, direction in directions.items():
        try:
            if name not in places:
                raise ModelError("there is no such column")
            for part in blend.parts:
                assert isinstance(part, Forest | Network)
                signs = term_signs(part.terms, features, {places[name]: direction})
                if signs.any():
                    _check_forest(part, signs) if isinstance(part, Forest) else _check_ladder(part, signs)
        except ModelError as error:
            way = "increasing" if direction > 0 else "decreasing"
            raise ModelError(f"the model cannot be proved {way} in {quoted(name)}: {error}") from None


def has_order(feature: Feature) -> bool:
    """Whether it is its column's own number, time of day or boolean."""
    return feature.role == "cell" and feature.field is None and feature.categories in (None, _BOOLEAN)


def term_signs(
    terms: Sequence[Term], features: Sequence[Feature], directions: Mapping[int, int]
) -> np.ndarray:
    """[terms]: 1 where the answer may only rise with the term, -1 where it may only fall, else 0.

    `directions` is by the column's place.
    """
    signs = np.zeros(len(terms), np.float32)
    for place, term in enumerate(terms):
        feature = features[term.feature]
        if directions.keys().isdisjoint(feature.columns):
            continue
        if not has_order(feature):
            raise ModelError(f"it reads {quoted(feature.name)}, which has no order")
        if term.kind != "missing":
            falls = term.kind == "equals" and term.category == 0
            signs[place] = directions[feature.column] * (-1 if falls else 1)
    return signs


def _check_forest(forest: Forest, signs: np.ndarray) -> None:
    """Wherever a split reads the column, no leaf on its low side exceeds any on its high side."""
    nodes, leaves = forest.nodes, forest.leaves
    if len(leaves.base) > 2 or leaves.slopes is not None:
        raise ModelError("it has more than two classes, or linear leaves")
    table = leaves.table().astype(np.float64)
    scores = table[:, 1] - table[:, 0] if table.shape[1] == 2 else table[:, 0]
    if len(leaves.base) == 2 and leaves.tree_outputs is not None:
        scores = scores * (2 * leaves.tree_outputs[nodes.tree[~nodes.is_split]] - 1)
    least, most = np.zeros((2, len(nodes)))
    least[~nodes.is_split] = most[~nodes.is_split] = scores
    for depth in reversed(range(nodes.depth)):
        splits = np.flatnonzero(nodes.is_split & (nodes.depths == depth))
        left = nodes.child[splits]
        least[splits] = np.minimum(least[left], least[left + 1])
        most[splits] = np.maximum(most[left], most[left + 1])
    slopes = nodes.sums.weights * signs[nodes.sums.terms]
    left, goes_right = nodes.child[nodes.sums.owners()[slopes != 0]], slopes[slopes != 0] > 0
    if (most[left + ~goes_right] > least[left + goes_right]).any():
        raise ModelError("a split on it has leaves in the wrong order")


def _check_ladder(network: Network, signs: np.ndarray) -> None:
    """The leaves are in order, and every layer passes a shift of membership on in the same direction."""
    if network.leaves is None or network.leaves.shape[2] > 2:
        raise ModelError("a network needs constant leaves, and two classes at most")
    for member, leaves in enumerate(network.leaves.astype(np.float64)):
        steps = np.diff(leaves * [-1, 1][-leaves.shape[1] :], axis=0)
        if (steps < 0).any() and (steps > 0).any():
            raise ModelError("a network's leaves are not in order")
        if steps.any():
            for transition in network.transitions:
                _check_layer(transition, member, signs if (steps > 0).any() else -signs)


def _check_layer(transition: Transition, member: int, signs: np.ndarray) -> None:
    """Checks the log-odds of each step, from a target to the next one up.

    If they rise with the column, a node's outflow shifts upward. If they are also at least as high from each
    node as from the node below, the matrix is totally positive of order 2, and so keeps stochastic order.
    """
    if transition.normalisation != "softmax" or transition.hidden_weights is not None:
        raise ModelError("a network's layers are not linear softmax layers")
    lines = np.dstack([transition.weights[member], transition.bias[member]]).astype(np.float64)
    below: dict[int, np.ndarray] = {}
    first = last = 0
    for targets, scores in zip(transition.targets, lines, strict=True):
        edges = np.argsort(targets)[np.count_nonzero(targets == NO_EDGE) :]
        reached, steps = targets[edges], np.diff(scores[edges], axis=0)
        if (np.diff(reached) != 1).any() or reached[0] < first or reached[-1] < last:
            raise ModelError("a network's edges cross")
        if (steps[:, :-1] * signs < 0).any():
            raise ModelError("a network has a weight of the wrong sign")
        own = dict(zip(reached[:-1].tolist(), steps, strict=True))
        for step in own.keys() & below.keys():
            if (own[step][:-1] != below[step][:-1]).any() or own[step][-1] < below[step][-1]:
                raise ModelError("a node of a network can overtake the one above it")
        below, first, last = own, reached[0], reached[-1]
