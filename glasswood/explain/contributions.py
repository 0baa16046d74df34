"""Shapley values of the real model by source column, against reference rows.

A walk goes from a reference row to the explained row one column at a time, and credits each column with the
change that it makes. The changes of a walk add up to the whole difference, so every estimate sums exactly.
With few columns every subset is tried instead, which is exact.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.backends.runner import Runner
from glasswood.columns.encoder import Encoder
from glasswood.explain.mixtures import NEVER, Mixer

_ALWAYS_EXACT_COLUMNS = 7
_WORKING_CELLS = 500_000

Measure = Callable[[np.ndarray, int], np.ndarray]
"""From coded rows and the explained class to [rows, measures]: the numbers to explain, the answer last."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """`base` plus a row's `values` is its explained class's probability, or its value."""

    columns: tuple[str, ...]
    base: np.ndarray
    """float64 [rows]: the mean answer for the reference rows."""
    values: np.ndarray
    """float64 [rows, columns]."""


def measure_answer(runner: Runner, coded: np.ndarray, explained: int) -> np.ndarray:
    return runner.run(coded)["answer"][:, explained, None]


def _pairs_per_reference(effort: int, n_references: int) -> int:
    return math.ceil(effort // 2 / n_references)


def _is_exact(n_columns: int, effort: int, n_references: int) -> bool:
    walked = 2 * _pairs_per_reference(effort, n_references) * (n_columns - 1)
    return n_columns <= _ALWAYS_EXACT_COLUMNS or 2**n_columns - 2 <= walked


def runs_per_row(n_columns: int, effort: int, n_references: int) -> int:
    """The most rows that the model must answer to explain one."""
    if _is_exact(n_columns, effort, n_references):
        return n_references * max(2**n_columns - 2, 0)
    return n_references * 2 * _pairs_per_reference(effort, n_references) * (n_columns - 1)


class Explainer:
    """Its walks are fixed when it is made, so a row's contributions do not depend on its neighbours."""

    def __init__(
        self,
        encoder: Encoder,
        used: Sequence[int],
        references: np.ndarray,
        effort: int,
        width: int,
    ) -> None:
        """`used` are the columns that the model reads; the others get exactly 0.

        `width` is how many numbers a measure holds for each row, which bounds the rows run at once.
        """
        self._encoder, features = encoder.across_columns(), encoder.features
        self._references, self._used, self._width = references, list(used), max(width, len(features))
        self._n_columns = max(feature.column for feature in features) + 1
        # A feature of several columns is computed anew, and one of an unused column changes nothing.
        turn = {column: place for place, column in enumerate(used)}
        turns = np.array([turn.get(feature.column, 0) for feature in features])
        is_mixed = np.array([feature.column in turn and not feature.others for feature in features])
        n = len(used)
        self._exact = _is_exact(n, effort, len(references))
        if self._exact:
            self._subsets = (np.arange(2**n)[:, None] >> np.arange(n)) & 1 == 1
            self._walk_references = np.arange(len(references))
            keys = np.tile(1 << turns, (len(references), 1))
        else:
            pairs = len(references) * _pairs_per_reference(effort, len(references))
            forward = np.random.default_rng(0).permuted(np.tile(np.arange(n), (pairs, 1)), axis=1)
            # Each order is also walked backwards, which is exact for interactions of two columns.
            self._ranks = np.concatenate([forward, n - 1 - forward])
            self._walk_references = np.arange(2 * pairs) % len(references)
            keys = self._ranks[:, turns]
        self._n_stops = 2**n if self._exact else n + 1
        keys = np.where(is_mixed, keys, NEVER)
        self._mixer = Mixer(references, self._walk_references, keys, self._n_stops, self._exact)

    def explain(
        self, measure: Measure, coded: np.ndarray, explained: np.ndarray, answers: np.ndarray, count: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The answer's `base`, [rows], and the values of `count` measures, [rows, count, columns].

        `answers` are the rows' own for their explained classes, which the last values add up to exactly.
        """
        stops = self._n_stops
        n_walks, cells = len(self._walk_references), stops * self._width
        walks_at_once = min(max(_WORKING_CELLS // cells, 1), n_walks)
        rows_at_once = max(_WORKING_CELLS // (cells * walks_at_once), 1)
        base, values = np.empty(len(coded)), np.zeros((len(coded), count, self._n_columns))
        for output in np.unique(explained).tolist():
            alike = np.flatnonzero(explained == output)
            starts = measure(self._references, output).astype(np.float64)
            base[alike] = starts[:, -1].mean()
            for rows in np.split(alike, range(rows_at_once, len(alike), rows_at_once)):
                ends = answers[rows, None]
                if count > 1:
                    ends = np.hstack([measure(coded[rows], output)[:, :-1], ends])
                for walks in np.split(np.arange(n_walks), range(walks_at_once, n_walks, walks_at_once)):
                    mixtures, places = self._mixer.mix(coded[rows], walks)
                    found = measure(self._encoder.recompute(mixtures), output)
                    heights = np.concatenate([starts, ends, found]).T.take(places, axis=1).swapaxes(0, 1)
                    credits = self._credits(heights.reshape(-1, len(walks), stops), walks) / n_walks
                    values[np.ix_(rows, np.arange(count), np.array(self._used))] += credits.reshape(
                        len(rows), count, -1
                    )
        return base, values

    def _credits(self, heights: np.ndarray, walks: np.ndarray) -> np.ndarray:
        """From [rows, walks, stops] to [rows, used columns], summed over these walks."""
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
