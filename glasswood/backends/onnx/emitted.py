"""The tensors that a part's emitter hands to the compiler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.backends.onnx.builder import Tensor


@dataclass(frozen=True)
class SpreadLayer:
    """Membership spread over all of a layer's nodes."""

    membership: Tensor
    """float32 [nodes, rows]; each row's sums to 1."""


@dataclass(frozen=True)
class HardLayer:
    """Each member wholly at one node."""

    nodes: Tensor
    """int32 [rows, members]: ids within this layer, rising from member to member."""
    distinct: Tensor
    """int32 [rows, members]: the same nodes, numbered as `Part.layer_nodes` numbers them."""


@dataclass(frozen=True)
class Emitted:
    total: Tensor
    """float32 [rows, outputs]: the part's summed outputs, which go to the head."""
    layers: Sequence[SpreadLayer] | Sequence[HardLayer]
    cut: Callable[[np.ndarray], Tensor]
    """Given each node's value, emits [rows, layers - 1, outputs]: the total if the row stopped early."""
