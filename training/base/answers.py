"""What fitted parts answer, computed without ONNX so that `export` can check the graph against it.

Each family's code is imported on use, since forests must not load torch, nor networks numba.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.base import Part
from glasswood.model.forest.part import Forest


def part_answers(part: Part, features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """[rows, outputs], before calibration."""
    if isinstance(part, Forest):
        from training.trees.routing import answer

        return answer(part, features, coded)
    from training.networks.module import network_answers

    return network_answers(part, features, coded)


def unsure_rows(parts: Iterable[Part], features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """Which rows are so near a hard split that rounding may send them either way."""
    unsure = np.zeros(len(coded), dtype=bool)
    for part in parts:
        if isinstance(part, Forest):
            from training.trees.routing import reach

            unsure |= reach(part, features, coded)[1]
    return unsure
