"""Converts scikit-learn's fitted trees to a frozen forest that sends every row to the same leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from glasswood.parts.forest.nodes import Sums
from glasswood.parts.forest.part import Forest
from glasswood.parts.terms import Term
from training.trees.freeze import LooseTree, assemble

_LARGEST = float(np.finfo(np.float32).max)
_PLAUSIBLE_ROWS = 5000


def convert(trees: Sequence[Any], inputs: Sequence[Term], takes_nan: np.ndarray, n_classes: int) -> Forest:
    """The average of these trees. `inputs` are the unscaled terms that they were fitted to.

    Each scikit-learn split has its own side for NaN, so an input that `takes_nan` becomes three terms: one
    filled below all of its thresholds, one filled above them, and an indicator for the splits that test
    nothing but whether it is missing. `assemble` drops the ones that no split reads.
    """
    thresholds = [_single_thresholds(tree.tree_.threshold) for tree in trees]
    least, most = np.zeros(len(inputs)), np.zeros(len(inputs))
    for tree, cuts in zip(trees, thresholds, strict=True):
        compares = (tree.tree_.children_left >= 0) & (cuts < _LARGEST)
        np.minimum.at(least, tree.tree_.feature[compares], cuts[compares])
        np.maximum.at(most, tree.tree_.feature[compares], cuts[compares])
    terms: list[Term] = []
    for term, low, high, has_sides in zip(inputs, least, most, takes_nan, strict=True):
        fills = np.clip([np.floor(2 * low - 1), np.ceil(2 * high + 1)], -_LARGEST, _LARGEST).astype(
            np.float32
        )
        terms += [*(replace(term, fill=fill) for fill in fills.tolist()), Term(term.feature, "missing")]
        if not has_sides:
            terms[-3] = term
    loose = [_loose(tree, cuts, takes_nan, n_classes) for tree, cuts in zip(trees, thresholds, strict=True)]
    return assemble(terms, loose, "average", np.zeros(n_classes or 1), [1.0] * len(trees))


def _single_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """scikit-learn compares float32 cells with float64 thresholds; the float32 just below divides alike."""
    nearest = thresholds.clip(-_LARGEST, _LARGEST).astype(np.float32)
    with np.errstate(over="ignore"):
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _loose(fitted: Any, thresholds: np.ndarray, takes_nan: np.ndarray, n_classes: int) -> LooseTree:
    tree = fitted.tree_
    is_split = tree.children_left >= 0
    inputs = tree.feature[is_split]
    missing_goes_right = takes_nan[inputs] & (tree.missing_go_to_left[is_split] == 0)
    # No number exceeds such a threshold: only a missing one can go right.
    only_missing = missing_goes_right & (thresholds[is_split] >= _LARGEST)
    thresholds = thresholds.copy()
    thresholds[np.flatnonzero(is_split)[only_missing]] = 0.5
    sums = Sums.of(is_split, 3 * inputs + missing_goes_right + only_missing, np.ones(len(inputs)))
    values = tree.value[:, 0, :]
    if n_classes:
        # A forest's trees, and CART's, are fitted to class numbers, and may not have met them all.
        shares = np.zeros((len(values), n_classes))
        met = np.arange(n_classes) if values.shape[1] == n_classes else fitted.classes_.astype(np.int64)
        shares[:, met] = values / values.sum(axis=1, keepdims=True)
        values = shares
    return LooseTree(tree.children_left, tree.children_right, sums, thresholds, values)


def plausible_rows(trees: Sequence[Any], n_features: int) -> np.ndarray:
    """Rows that fall into the leaves as often as the training rows did. A feature with no split is NaN."""
    rng = np.random.default_rng(0)
    least, most = np.full(n_features, np.nan), np.full(n_features, np.nan)
    for tree in trees:
        compares = (tree.tree_.children_left >= 0) & np.isfinite(tree.tree_.threshold)
        np.fmin.at(least, tree.tree_.feature[compares], tree.tree_.threshold[compares])
        np.fmax.at(most, tree.tree_.feature[compares], tree.tree_.threshold[compares])
    reach = np.where(most > least, (most - least) / 4, np.where(most != 0, np.abs(most), 1))
    blocks = []
    for tree in (fitted.tree_ for fitted in trees):
        count = max(_PLAUSIBLE_ROWS // len(trees), 1)
        low, high = (np.tile(edge, (count, 1)) for edge in (least - reach, most + reach))
        at = np.zeros(count, np.int64)
        while len(rows := np.flatnonzero(tree.children_left[at] >= 0)):
            node, mass = at[rows], tree.weighted_n_node_samples
            left = rng.random(len(rows)) * mass[node] < mass[tree.children_left[node]]
            cells, cut = (rows, tree.feature[node]), tree.threshold[node]
            high[cells] = np.where(left, np.minimum(high[cells], cut), high[cells])
            low[cells] = np.where(left, low[cells], np.where(np.isfinite(cut), cut, np.nan))
            at[rows] = np.where(left, tree.children_left[node], tree.children_right[node])
        blocks.append(low + (high - low) * rng.random(low.shape))
    return np.concatenate(blocks).clip(-_LARGEST, _LARGEST).astype(np.float32)
