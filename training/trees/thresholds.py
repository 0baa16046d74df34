"""Another library's splits on one column, as splits that send every float32 row the same way."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from glasswood.columns.kinds import FLOAT32_MAX
from glasswood.model.terms import Term


def single_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """They compare float32 cells with float64 thresholds; the float32 just below divides alike."""
    nearest = thresholds.clip(-FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)
    with np.errstate(over="ignore"):
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def sided_terms(
    inputs: Sequence[Term], least: np.ndarray, most: np.ndarray, takes_nan: np.ndarray
) -> list[Term]:
    """Three terms for each input, since each split has its own side for NaN.

    One is filled below the input's `least` threshold and one above its `most`. The third is an indicator, for
    the splits that test nothing but whether it is missing. An input that never `takes_nan` keeps its fill.
    """
    terms: list[Term] = []
    for term, low, high, has_sides in zip(inputs, least, most, takes_nan, strict=True):
        fills = np.clip([np.floor(2 * low - 1), np.ceil(2 * high + 1)], -FLOAT32_MAX, FLOAT32_MAX)
        below, above = (replace(term, fill=fill) for fill in fills.astype(np.float32).tolist())
        terms += [below if has_sides else term, above, Term(term.feature, "missing")]
    return terms
