"""Soft decision trees, and neural decision forests."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from glasswood.parts.network.transition import Transition
from training.base.estimator import Limit, number, whole
from training.networks.estimator import NetworkClassifier
from training.networks.start import soft_tree_start


class SoftTreeClassifier(NetworkClassifier):
    """A binary tree whose nodes split a row's membership by a sigmoid, with constant leaves.

    Parameters
    ----------
    depth : the tree has 2 ** depth leaves.
    hidden_units : if not 0, each node decides by an MLP of its own with this many ReLU units, as in NDF.
    column_fraction : the share of the columns, drawn at random, that each node's MLP reads.
    members : trees trained side by side, whose probabilities are averaged.
    preset : `paper` trains as the DTN paper trains its SDT: Adam at 0.01 for 200 epochs, and nothing else.

    The others are as in `DTNClassifier`.
    """

    _limits: ClassVar[Mapping[str, Limit]] = {
        **NetworkClassifier._limits,
        "depth": whole(1, 14),
        "hidden_units": whole(0, 256),
        "column_fraction": number(0.001, 1),
    }

    def __init__(
        self,
        *,
        depth: int = 6,
        hidden_units: int = 0,
        column_fraction: float = 0.5,
        preset: str = "default",
        members: int | None = None,
        ramps: int | None = None,
        epochs: float | None = None,
        batch_size: int = 256,
        learning_rate: float | None = None,
        schedule: str | None = None,
        l1: float | None = None,
        noise: float | None = None,
        early_stopping: bool | None = None,
        stop_fraction: float | None = None,
        class_weight: Any = None,
        calibrate: bool | None = None,
        validation_fraction: float = 0.15,
        device: str = "auto",
        random_state: Any = 0,
        verbose: bool = True,
    ) -> None:
        self.depth = depth
        self.hidden_units = hidden_units
        self.column_fraction = column_fraction
        self.preset = preset
        self.members = members
        self.ramps = ramps
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.l1 = l1
        self.noise = noise
        self.early_stopping = early_stopping
        self.stop_fraction = stop_fraction
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.validation_fraction = validation_fraction
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        if self.preset == "paper":
            return self._paper_training(0.01)
        return self._default_training(n_rows) | {"members": 1, "learning_rate": 0.03}

    def _start(
        self, rng: np.random.Generator, owners: np.ndarray, n_classes: int, values: Mapping[str, Any]
    ) -> list[Transition]:
        names = ("members", "depth", "hidden_units", "column_fraction")
        return soft_tree_start(rng, owners, n_classes, **{name: values[name] for name in names})
