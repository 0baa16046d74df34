"""Whether two back ends gave the same outputs for the same rows, as far as float32 lets them."""

import numpy as np

from glasswood.backends.runner import Outputs

_TOLERANCE = 1e-3  # of an output's spread over the rows
_ROUNDING = 4e-6  # of its greatest size: about thirty steps of float32


def differing_output(expected: Outputs, found: Outputs, picks: np.ndarray, share: float = 0.05) -> str | None:
    """The name of the first output on which more than `share` of the rows differ, and more than one.

    Some may, since a row on a split's plane can round to either side.
    `found` answers the rows `picks` of `expected`. A row differs if any of its copies does, so a fault in a
    small part of a large batch still shows.
    """
    allowed = max(share * len(np.unique(picks)), 1)
    for name, wanted in expected.items():
        if name == "nodes":
            is_settled = _ranked_alike(expected["membership"][picks], found["membership"])
            same = (found[name] == wanted[picks]) | ~is_settled
        elif name == "likeliest":
            same = found[name] == found["answer"].argmax(axis=1)
        else:
            tolerance = _TOLERANCE * np.ptp(wanted, axis=0).max() + _ROUNDING * np.abs(wanted).max()
            same = np.abs(found[name] - wanted[picks]) <= tolerance
        if len(np.unique(picks[~same.reshape(len(picks), -1).all(axis=1)])) > allowed:
            return name
    return None


def _ranked_alike(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """[rows, layers, count]: the places whose node cannot be changed by rounding.

    Those are the strongest, down to the first near tie. An exact tie goes to the lower id on any device.
    """
    if one.shape[2] == 1:
        return np.ones(one.shape, bool)
    gaps, other_gaps = -np.diff(one, axis=2), -np.diff(other, axis=2)
    clear = (gaps > _TOLERANCE) | ((gaps == 0) & (other_gaps == 0))
    # The last place may nearly tie with a node that was left out.
    clear = np.pad(clear, [(0, 0), (0, 0), (0, 1)])
    return np.logical_and.accumulate(clear, axis=2) & (one > _TOLERANCE)
