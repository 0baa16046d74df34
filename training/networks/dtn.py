"""Decision Transformer Networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from glasswood.model.transition import Transition
from training.base.limits import Limit, one_of, optional, whole
from training.networks.estimator import NetworkClassifier
from training.networks.presets import LARGE_TABLE, default_training, paper_training
from training.networks.start import dtn_start


@dataclass(kw_only=True, eq=False, repr=False)
class DTNClassifier(NetworkClassifier):
    """A Decision Transformer Network: DTN-S by default, and DTN-D with `edges="dense"`.

    A row starts at the root, and each layer moves its membership on to the next layer's nodes by shares
    that are linear scores of the row, normalised over each node's edges.

    docs/networks.md describes every parameter.
    """

    _limits: ClassVar[Mapping[str, Limit]] = {
        **NetworkClassifier._limits,
        "edges": one_of("local", "dense", "pruned"),
        "normalisation": one_of("spherical", "softmax", None),
        "width": optional(whole(2, 1024)),
        "depth": optional(whole(1, 64)),
        "window": whole(1, 1024),
        "start": one_of("even", "random", None),
    }

    edges: str = "local"
    normalisation: str | None = None
    width: int | None = None
    depth: int | None = None
    window: int = 1
    start: str | None = None

    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        dense = self.edges == "dense"
        shape = {"normalisation": "softmax" if dense else "spherical", "width": 16 if dense else 32}
        if self.preset == "paper":
            return shape | paper_training(0.005) | {"depth": 3 if dense else 4, "start": "random"}
        width, is_large = self.width or (16 if dense else 32), n_rows >= LARGE_TABLE
        depth = self.depth or (3 if dense else 8 if is_large else 6)
        members = self.members or (4 if is_large else 6)
        fan = width if dense else 2 * self.window + 1
        n_edges = members * width * (1 + (depth - 1) * fan + n_classes)
        chosen = {"depth": depth, "members": members, "start": "even"}
        return shape | chosen | default_training(n_rows, n_terms, n_edges)

    def _start(
        self, rng: np.random.Generator, owners: np.ndarray, n_classes: int, values: Mapping[str, Any]
    ) -> list[Transition]:
        names = ("members", "width", "depth", "edges", "window", "normalisation", "start")
        return dtn_start(rng, len(owners), n_classes, **{name: values[name] for name in names})
