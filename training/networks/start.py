"""The shapes of DTNs and soft trees, with their weights before training."""

from typing import Literal

import numpy as np

from glasswood.model.transition import NO_EDGE, Normalisation, Transition

Edges = Literal["local", "dense", "pruned"]
Start = Literal["even", "random"]

_EVEN_SCALE = 0.3
_OTHER_CLASSES_SHARE = 0.05
_TAIL = 0.001
_LEAST_LEAF, _LARGEST_LEAF = 0.01, 6.0


def dtn_start(
    rng: np.random.Generator,
    n_terms: int,
    n_classes: int,
    *,
    members: int,
    width: int,
    depth: int,
    edges: Edges,
    window: int,
    normalisation: Normalisation,
    start: Start,
) -> list[Transition]:
    """`depth` layers of `width` nodes. The paper leaves the root and the classifier open; both are dense.

    With `n_classes` 0 there is no classifier, for a network that ends in constant leaves.
    """
    inner = [_inner_targets(rng, width, edges, window) for _ in range(depth - 1)]
    classifier = [_dense(width, n_classes)] if n_classes else []
    return [
        _linear(rng, targets, members, n_terms, normalisation, start)
        for targets in (_dense(1, width), *inner, *classifier)
    ]


def share_leaves_start(width: int, n_classes: int) -> np.ndarray:
    """[width, classes]. Two classes' shares rise evenly along the nodes; more get a block of nodes each."""
    if n_classes == 2:
        shares = np.linspace([1, 0], [0, 1], width)
    else:
        # The nodes and the classes each divide one line evenly, and a node's shares are its overlaps.
        ends = np.linspace(0, width, n_classes + 1) - np.arange(width)[:, None]
        shares = np.diff(ends.clip(0, 1), axis=1)
    return (1 - _OTHER_CLASSES_SHARE) * shares + _OTHER_CLASSES_SHARE / n_classes


def value_leaves_start(width: int, targets: np.ndarray) -> np.ndarray:
    """[width, 1]: even steps over the targets' range, without its few most extreme rows."""
    low, high = np.quantile(targets, [_TAIL, 1 - _TAIL])
    return np.linspace(low, high, width)[:, None]


def positive_leaves_start(width: int, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[width, 1]: even steps in the square root, for targets of mean 1.

    Most targets may be 0 and the rest huge, while their means vary little, so the range is held in.
    """
    low, high = np.quantile(targets, [_TAIL, 1 - _TAIL], weights=weights, method="inverted_cdf")
    low, high = np.sqrt([np.clip(low, _LEAST_LEAF, 1), np.clip(high, 1, _LARGEST_LEAF)])
    return np.linspace(low, high, width)[:, None] ** 2


def soft_tree_start(
    rng: np.random.Generator,
    owners: np.ndarray,
    n_classes: int,
    *,
    members: int,
    depth: int,
    hidden_units: int,
    column_fraction: float,
) -> list[Transition]:
    """Full binary trees with constant leaves. `owners` is each term's source column.

    With hidden units, each node has an MLP of its own over a random subset of the columns, as in NDF.
    """
    transitions = []
    for level in range(depth):
        children = np.arange(2 ** (level + 1), dtype=np.int32).reshape(-1, 2)
        layer = _linear(rng, children, members, hidden_units or len(owners), "softmax", "random")
        if hidden_units:
            columns, place = np.unique(owners, return_inverse=True)
            n_chosen = max(1, round(column_fraction * len(columns)))
            ranks = rng.random((members, 2**level, 1, len(columns))).argsort()
            shape = (members, 2**level, hidden_units)
            reach = (column_fraction * len(owners)) ** -0.5
            weights = _uniform(rng, (*shape, len(owners)), reach) * (ranks < n_chosen)[..., place]
            layer = Transition(
                children, layer.weights, layer.bias, "softmax", weights, _uniform(rng, shape, reach)
            )
        transitions.append(layer)
    return [*transitions, _linear(rng, _dense(2**depth, n_classes), members, 0, "softmax", "random")]


def _dense(nodes: int, width: int) -> np.ndarray:
    return np.tile(np.arange(width, dtype=np.int32), (nodes, 1))


def _inner_targets(rng: np.random.Generator, width: int, edges: Edges, window: int) -> np.ndarray:
    if edges == "dense" or window >= width - 1:
        return _dense(width, width)
    local = (np.arange(width)[:, None] + np.arange(-window, window + 1)).astype(np.int32)
    exists = (local >= 0) & (local < width)
    if edges == "local":
        return np.where(exists, local, NO_EDGE).astype(np.int32)
    # As many edges as the local layer has. Each node's first is dealt out, so that none is left unreached.
    targets = np.full_like(local, NO_EDGE)
    for node, first in enumerate(rng.permutation(width)):
        others = rng.permutation(np.delete(np.arange(width), first))[: exists[node].sum() - 1]
        targets[node, exists[node]] = np.sort([first, *others])
    return targets


def _linear(
    rng: np.random.Generator,
    targets: np.ndarray,
    members: int,
    n_inputs: int,
    normalisation: Normalisation,
    start: Start,
) -> Transition:
    """`random` is torch's usual start. `even` begins every transition near uniform, and trains better."""
    shape, reach = (members, *targets.shape), max(n_inputs, 1) ** -0.5
    if start == "even":
        weights, bias = _uniform(rng, (*shape, n_inputs), _EVEN_SCALE * reach), np.ones(shape, np.float32)
    else:
        weights, bias = _uniform(rng, (*shape, n_inputs), reach), _uniform(rng, shape, reach)
    absent = targets == NO_EDGE
    weights[:, absent], bias[:, absent] = 0, 0
    return Transition(targets, weights, bias, normalisation)


def _uniform(rng: np.random.Generator, shape: tuple[int, ...], reach: float) -> np.ndarray:
    return (rng.random(shape, dtype=np.float32) * 2 - 1) * np.float32(reach)
