"""What every back end offers: coded rows in, named arrays out."""

from typing import Literal, Protocol

import numpy as np

Detail = Literal["answer", "top_nodes", "all_nodes"]
"""How much of the layers a runner gives: nothing, the strongest few nodes, or every one with membership."""

TOP_NODES = 3
"""How many nodes of a layer `top_nodes` gives."""

Outputs = dict[str, np.ndarray]
"""Arrays by name, each with rows on its first axis.

Always `answer`, and `unusual`, which is 1 where a row earns a warning; past two classes, `likeliest`.
With layers, also `estimate` as [rows, layers], and `nodes` and `membership` as [rows, layers, count]:
strongest first, ties to the lower id, and padded with a membership of -1.
"""


class Runner(Protocol):
    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        """Any number of rows, from any thread. The arrays returned are the caller's.

        `explained` is the class that the estimates are about; past two, -1 means each row's likeliest.
        """


def empty_outputs(layout: Outputs, n_rows: int) -> Outputs:
    """`layout` is the outputs for no rows."""
    return {name: np.empty((n_rows, *array.shape[1:]), array.dtype) for name, array in layout.items()}
