"""95 % intervals for what is measured on a sample of rows, which are taken to be independent."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import sqrt

import numpy as np

Interval = tuple[float, float]

_Z = 1.959964
_RESAMPLES = 200
_MOST_DRAWN = 20_000
_FEWEST_ROWS = 10


def bootstrap_intervals(
    measure: Callable[[np.ndarray], Mapping[str, float]], n_rows: int
) -> dict[str, tuple[float, Interval | None]]:
    """Each figure that `measure` gives for all rows, with its interval. It is passed the rows' numbers.

    The interval is the figure ± 1.96 standard errors; None under ten rows, or if it is mostly undefined.
    A large table is resampled 20,000 rows at a time, and the errors are scaled down to its size.
    """
    rng, size = np.random.default_rng(0), min(n_rows, _MOST_DRAWN)
    resampled = defaultdict(list)
    for _ in range(_RESAMPLES if n_rows >= _FEWEST_ROWS else 0):
        for name, figure in measure(rng.integers(n_rows, size=size)).items():
            resampled[name].append(figure)

    def interval(figure: float, others: list[float]) -> Interval | None:
        if len(others) < _RESAMPLES / 2:
            return None
        reach = _Z * float(np.std(others, ddof=1)) * sqrt(size / (n_rows - 1))
        return figure - reach, figure + reach

    return {
        name: (figure, interval(figure, resampled[name]))
        for name, figure in measure(np.arange(n_rows)).items()
    }


def share_interval(share: float, weights: np.ndarray) -> Interval:
    """Wilson's, for a share of rows with these weights. Unlike the bootstrap's, it has width at 0 and 1."""
    slack = _Z**2 * float(weights @ weights / weights.sum() ** 2)
    middle, reach = share + slack / 2, sqrt(max(slack * share * (1 - share), 0) + slack**2 / 4)
    return max((middle - reach) / (1 + slack), 0.0), min((middle + reach) / (1 + slack), 1.0)


def ratio_interval(top: float, of_top: Interval, bottom: float, of_bottom: Interval) -> Interval | None:
    """From the intervals of two independent figures, by Donner and Zou's method (MOVER-R).

    None if either figure may be negative, or the bottom one 0.
    """
    (top_low, top_high), (bottom_low, bottom_high) = of_top, of_bottom
    if top_low < 0 or bottom_low <= 0:
        return None
    product = top * bottom
    # Each end solves a quadratic, and is written in the form that does not divide by a difference.
    low_top, low_bottom = top_low * (2 * top - top_low), bottom_high * (2 * bottom - bottom_high)
    high_top, high_bottom = top_high * (2 * top - top_high), bottom_low * (2 * bottom - bottom_low)
    low = low_top / (product + sqrt(max(product**2 - low_top * low_bottom, 0))) if top else 0.0
    return low, (product + sqrt(max(product**2 - high_top * high_bottom, 0))) / high_bottom
