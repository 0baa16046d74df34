"""The ladder: a DTN that is monotone by its form.

Its nodes are grades, with leaves in rising order. In each layer, the step between grades j and j + 1 has one
linear score c[j](x). At the root that is the log-odds of grade j + 1 against j. In a later layer a row stays
with score 0, climbs the step with c[j] - m[j], or comes down it with -c[j] - m[j], where the margin m is a
constant of 0 or more. So a higher grade never ends lower, and if every c rises with a column, so does the
answer. `glasswood.model.monotone` proves this of the frozen network.
"""

import numpy as np

from glasswood.model.transition import NO_EDGE, Transition

_FIRST_MARGIN = 1.4
_FIRST_SPREAD = 0.2  # the standard deviation of the root's membership, as a share of the width


def first_scores(depth: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """[depth, width - 1] twice: biases and margins under which membership starts in a bell, and stays."""
    bias = np.zeros((depth, width - 1), np.float32)
    bias[0] = (width / 2 - np.arange(1, width)) / (_FIRST_SPREAD * width) ** 2
    return bias, np.full_like(bias, _FIRST_MARGIN)


def weight_bounds(signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest weight of terms with these `term_signs`."""
    unbounded = np.float32(np.inf)
    return np.where(signs > 0, 0, -unbounded), np.where(signs < 0, 0, unbounded)


def ladder_transitions(weights: np.ndarray, bias: np.ndarray, margins: np.ndarray) -> tuple[Transition, ...]:
    """From the steps' scores: [members, layers, steps, terms], and twice [members, layers, steps]."""
    width = bias.shape[2] + 1
    lines = np.concatenate([weights, bias[..., None]], axis=3).astype(np.float64)
    grades = np.pad(lines[:, 0], [(0, 0), (1, 0), (0, 0)]).cumsum(axis=1)
    root = (grades - grades[:, width // 2, None])[:, None]  # from the middle, to keep the scores small
    inner = np.zeros((*lines.shape[:2], width, 3, lines.shape[3]))
    inner[:, :, 1:, 0], inner[:, :, :-1, 2] = -lines, lines
    inner[:, :, 1:, 0, -1] -= margins
    inner[:, :, :-1, 2, -1] -= margins
    local = np.arange(width)[:, None] + [-1, 0, 1]
    local[0, 0] = local[-1, -1] = NO_EDGE
    layers = [(np.arange(width)[None], root), *((local, own) for own in inner.swapaxes(0, 1)[1:])]
    return tuple(
        Transition(
            targets.astype(np.int32),
            scores[..., :-1].astype(np.float32, order="C"),
            scores[..., -1].astype(np.float32, order="C"),
            "softmax",
        )
        for targets, scores in layers
    )


def rising(leaves: np.ndarray) -> np.ndarray:
    """[…, nodes, outputs], without the slips in their order that rounding leaves."""
    last = np.maximum.accumulate(leaves[..., -1:], axis=-2)
    return (
        last
        if leaves.shape[-1] == 1
        else np.concatenate([np.minimum.accumulate(leaves[..., :1], axis=-2), last], -1)
    )
