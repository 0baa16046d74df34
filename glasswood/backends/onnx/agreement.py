"""Whether two devices gave the same outputs for the same rows, as far as float32 lets them."""

import numpy as np

from glasswood.backends.onnx.sessions import Outputs

_TOLERANCE = 1e-3  # of an output's greatest size
_LEAST_AGREEMENT = 0.9  # a row on a split's plane may round to either side


def differing_output(expected: Outputs, found: Outputs) -> str | None:
    """The name of the first output on which too many rows differ, if there is one."""
    for name, wanted in expected.items():
        if name == "nodes":
            same = (found[name] == wanted) | ~_ranked_alike(expected["membership"], found["membership"])
        elif name == "likeliest":
            same = found[name] == found["answer"].argmax(axis=1)
        else:
            same = np.abs(found[name] - wanted) <= _TOLERANCE * np.abs(wanted).max()
        if same.reshape(len(wanted), -1).all(axis=1).mean() < _LEAST_AGREEMENT:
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
