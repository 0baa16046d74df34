"""The `steps` explanation: the contributions, shared out among the layers.

A layer's estimate is a function of the row, as the answer is, so the same walks give its Shapley values.
A step is their change from the layer before.
"""

from dataclasses import dataclass

import numpy as np

from glasswood.backends.runner import Runner


@dataclass(frozen=True, eq=False)
class Steps:
    """What moved the estimate at each layer. Over the layers they add up to the contributions."""

    columns: tuple[str, ...]
    values: np.ndarray
    """float64 [rows, layers, columns]."""

    @classmethod
    def between(cls, columns: tuple[str, ...], by_layer: np.ndarray) -> "Steps":
        """From each layer's own Shapley values, [rows, layers, columns]."""
        return cls(columns, np.diff(by_layer, axis=1, prepend=0))


def measure_layers(runner: Runner, coded: np.ndarray, explained: int) -> np.ndarray:
    """[rows, layers]: the estimates, with the answer for the last, which not every model's estimate is."""
    outputs = runner.run(coded, explained)
    return np.column_stack([outputs["estimate"][:, :-1], outputs["answer"][:, explained]])
