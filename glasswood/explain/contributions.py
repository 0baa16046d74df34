"""Shapley values of the real model by source column, against reference rows.

A walk goes from a reference row to the explained row one column at a time, and credits each column with the
change that it makes. The changes of a walk add up to the whole difference, so every estimate sums exactly.
With few columns every subset is tried instead, which is exact.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.columns.kinds import Feature

_ALWAYS_EXACT_COLUMNS = 7
_WORKING_CELLS = 2_000_000

Answer = Callable[[np.ndarray], np.ndarray]
"""Coded rows to [rows, outputs]."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """`base` plus a row's `values` is its explained class's probability, or its value."""

    columns: tuple[str, ...]
    base: np.ndarray
    """float64 [rows]: the mean answer for the reference rows."""
    values: np.ndarray
    """float64 [rows, columns]."""


def _pairs_per_reference(effort: int, n_references: int) -> int:
    return math.ceil(effort // 2 / n_references)


def _is_exact(n_columns: int, effort: int, n_references: int) -> bool:
    walked = 2 * _pairs_per_reference(effort, n_references) * (n_columns - 1)
    return n_columns <= _ALWAYS_EXACT_COLUMNS or 2**n_columns - 2 <= walked


def runs_per_row(n_columns: int, effort: int, n_references: int) -> int:
    """How many rows the graph must answer to explain one."""
    if _is_exact(n_columns, effort, n_references):
        return n_references * max(2**n_columns - 2, 0)
    return n_references * 2 * _pairs_per_reference(effort, n_references) * (n_columns - 1)


class Explainer:
    """Its walks are fixed when it is made, so a row's contributions do not depend on its neighbours."""

    def __init__(
        self,
        answer: Answer,
        features: Sequence[Feature],
        used: Sequence[int],
        references: np.ndarray,
        effort: int,
    ) -> None:
        """`used` are the columns that the model reads at all; the others get exactly 0."""
        self._answer, self._references, self._used = answer, references, list(used)
        self._n_columns = features[-1].column + 1
        # A feature of an unused column borrows the first used one's turn, where it changes nothing.
        turn = {column: place for place, column in enumerate(used)}
        self._turns = np.array([turn.get(feature.column, 0) for feature in features])
        self._starts = answer(references).astype(np.float64)
        n = len(used)
        self._exact = _is_exact(n, effort, len(references))
        if self._exact:
            self._subsets = (np.arange(2**n)[:, None] >> np.arange(n)) & 1 == 1
            self._walk_references = np.arange(len(references))
        else:
            pairs = len(references) * _pairs_per_reference(effort, len(references))
            forward = np.random.default_rng(0).permuted(np.tile(np.arange(n), (pairs, 1)), axis=1)
            # Each order is also walked backwards, which is exact for interactions of two columns.
            self._ranks = np.concatenate([forward, n - 1 - forward])
            self._walk_references = np.arange(2 * pairs) % len(references)

    def explain(
        self, coded: np.ndarray, explained: np.ndarray, ends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`base` and `values`, given each row's explained output and the model's answer for that."""
        stops = len(self._subsets) if self._exact else len(self._used) + 1
        n_walks = len(self._walk_references)
        cells = stops * max(coded.shape[1], self._starts.shape[1])
        walks_at_once = min(max(_WORKING_CELLS // cells, 1), n_walks)
        rows_at_once = max(_WORKING_CELLS // (cells * walks_at_once), 1)
        values = np.zeros((len(coded), self._n_columns))
        for start in range(0, len(coded), rows_at_once):
            rows = slice(start, start + rows_at_once)
            for first in range(0, n_walks, walks_at_once):
                walks = np.arange(first, min(first + walks_at_once, n_walks))
                heights = self._heights(coded[rows], explained[rows], ends[rows], walks)
                values[rows, self._used] += self._credits(heights, walks) / n_walks
        return self._starts.mean(axis=0)[explained], values

    def _heights(
        self, coded: np.ndarray, explained: np.ndarray, ends: np.ndarray, walks: np.ndarray
    ) -> np.ndarray:
        """[rows, walks, stops]: the explained output at each mixture, from the reference to the row."""
        if self._exact:
            from_row = self._subsets[None, 1:-1, self._turns]
        else:
            from_row = self._ranks[walks][:, None, self._turns] < np.arange(1, len(self._used))[:, None]
        references = self._walk_references[walks]
        mixtures = np.where(from_row, coded[:, None, None], self._references[references][:, None])
        answers = self._answer(np.ascontiguousarray(mixtures).reshape(-1, coded.shape[1]))
        answers = answers.reshape(*mixtures.shape[:3], answers.shape[1])
        heights = np.empty((len(coded), len(walks), mixtures.shape[2] + 2))
        heights[:, :, 0] = self._starts[references].T[explained]
        heights[:, :, 1:-1] = answers[np.arange(len(coded)), :, :, explained]
        heights[:, :, -1] = ends[:, None]
        return heights

    def _credits(self, heights: np.ndarray, walks: np.ndarray) -> np.ndarray:
        """[rows, used columns], summed over these walks."""
        if not self._exact:
            return np.take_along_axis(np.diff(heights, axis=2), self._ranks[None, walks], axis=2).sum(axis=1)
        n, by_subset = len(self._used), heights.sum(axis=1)
        share = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
        credits = np.empty((len(heights), n))
        for column in range(n):
            without = np.flatnonzero(~self._subsets[:, column])
            gains = by_subset[:, without + (1 << column)] - by_subset[:, without]
            credits[:, column] = gains @ share[self._subsets[without].sum(axis=1)]
        return credits
