"""Decision Transformer Networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from glasswood.errors import InputError
from glasswood.model.monotone import term_signs
from glasswood.model.terms import Term
from training.base.directions import KeepingOrder, has_directions
from training.base.estimator import TableRegressor
from training.base.exposure import ChoosingLoss
from training.base.job import Job
from training.base.limits import Limit, one_of, optional, whole
from training.networks.estimator import NetworkClassifier, NetworkEstimator
from training.networks.ladder import Ladders
from training.networks.leaves import ConstantLeaves, PositiveLeaves, ShareLeaves, ValueLeaves
from training.networks.module import Networks
from training.networks.presets import LARGE_TABLE, default_training, paper_training
from training.networks.start import dtn_start, positive_leaves_start, share_leaves_start, value_leaves_start
from training.rows import Rows

_SHAPE = ("members", "width", "depth", "edges", "window", "normalisation", "start")
_NODES_PER_CLASS = 2


@dataclass(kw_only=True, eq=False, repr=False)
class _DTN(KeepingOrder, NetworkEstimator):
    _limits: ClassVar[Mapping[str, Limit]] = {
        **NetworkEstimator._limits,
        "edges": one_of("local", "dense", "pruned"),
        "normalisation": one_of("spherical", "softmax", None),
        "width": optional(whole(2, 1024)),
        "depth": optional(whole(1, 64)),
        "window": whole(1, 1024),
        "start": one_of("even", "random", None),
        "leaves": one_of("linear", "constant"),
    }

    edges: str = "local"
    normalisation: str | None = None
    width: int | None = None
    depth: int | None = None
    window: int = 1
    start: str | None = None

    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        dense, is_ladder = self.edges == "dense", has_directions(self.monotonic_cst)
        width = 16 if dense or is_ladder else 32
        if self._has_constant_leaves:
            width = max(width, min(_NODES_PER_CLASS * n_classes, 1024))
        shape = {"normalisation": "softmax" if dense or is_ladder else "spherical", "width": width}
        if self.preset == "paper":
            return shape | paper_training(0.005) | {"depth": 3 if dense else 4, "start": "random"}
        width, is_large = self.width or width, n_rows >= LARGE_TABLE
        depth = self.depth or (3 if dense else 8 if is_large else 6)
        members = self.members or (4 if is_large else 6)
        fan = width if dense else 2 * self.window + 1
        n_edges = members * width * (1 + (depth - 1) * fan + (0 if self._has_constant_leaves else n_classes))
        chosen = {"depth": depth, "members": members, "start": "even"}
        return shape | chosen | default_training(n_rows, n_terms, n_edges)

    def _start(self, job: Job, terms: Sequence[Term], train: Rows, values: Mapping[str, Any]) -> Networks:
        rng, n_classes = np.random.default_rng(job.seed), job.n_classes
        shape = {name: values[name] for name in _SHAPE}
        if not self._has_constant_leaves:
            return Networks(dtn_start(rng, len(terms), n_classes, **shape))
        leaves = _first_leaves(shape["members"], shape["width"], n_classes, train)
        if not job.monotone:
            return Networks(dtn_start(rng, len(terms), 0, **shape), leaves)
        if (shape["edges"], shape["window"], shape["normalisation"]) != ("local", 1, "softmax"):
            raise InputError("a monotone DTN needs edges='local', window=1 and normalisation='softmax'")
        return Ladders(rng, term_signs(terms, job.features, job.monotone), shape["depth"], leaves)


def _first_leaves(members: int, width: int, n_classes: int, train: Rows) -> ConstantLeaves:
    def for_all(start: np.ndarray) -> np.ndarray:
        return np.tile(start, (members, 1, 1))

    if n_classes:
        return ShareLeaves(for_all(share_leaves_start(width, n_classes)))
    if train.power:
        return PositiveLeaves(
            for_all(positive_leaves_start(width, train.targets, train.weights)), train.power
        )
    return ValueLeaves(for_all(value_leaves_start(width, train.targets)))


@dataclass(kw_only=True, eq=False, repr=False)
class DTNClassifier(NetworkClassifier, _DTN):
    """A Decision Transformer Network: DTN-S by default, and DTN-D with `edges="dense"`.

    A row starts at the root, and each layer moves its membership on to the next layer's nodes by shares
    that are linear scores of the row, normalised over each node's edges. The last nodes score the classes
    in the same way, or with `leaves="constant"` hold fixed class shares. So do those of a monotone DTN.

    docs/networks.md describes every parameter.
    """

    leaves: str = "linear"

    @property
    def _has_constant_leaves(self) -> bool:
        return self.leaves == "constant" or has_directions(self.monotonic_cst)


@dataclass(kw_only=True, eq=False, repr=False)
class DTNRegressor(ChoosingLoss, TableRegressor, _DTN):
    """A DTN whose last nodes each hold a value: the answer is the last membership times those.

    See `DTNClassifier`. `loss_curve_` is in units of the target's variance, or under a log link of its mean.
    """

    @property
    def _has_constant_leaves(self) -> bool:
        return True
