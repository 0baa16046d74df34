"""The bounds of a regression's intervals."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX, Feature
from glasswood.model.head import MOST_LOG
from glasswood.model.intervals import LEVELS, Intervals, source_places, step_numbers


class Bounder:
    def __init__(self, intervals: Intervals, features: Sequence[Feature]) -> None:
        places = source_places(features)
        self._quantiles, self._non_negative = np.array(intervals.quantiles), intervals.non_negative
        self._factors = [
            (
                None if each.feature is None else places[each.feature],
                np.array(each.edges, np.float32),
                np.array(each.logs),
            )
            for each in intervals.factors
        ]

    def bounds(self, coded: np.ndarray, values: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """float32 [rows] twice. Each row's value lies between them."""
        log_spreads = np.zeros(len(values))
        for place, edges, logs in self._factors:
            log_spreads += logs[step_numbers(edges, values if place is None else coded[:, place])]
        half = np.interp(level, LEVELS, self._quantiles) * np.exp(np.minimum(log_spreads, MOST_LOG))
        floor = np.minimum(values, 0) if self._non_negative else -FLOAT32_MAX
        lower, upper = np.maximum(values - half, floor), np.minimum(values + half, FLOAT32_MAX)
        return lower.astype(np.float32), upper.astype(np.float32)
