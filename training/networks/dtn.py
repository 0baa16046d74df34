"""Decision Transformer Networks."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from glasswood.parts.network.transition import Transition
from training.base.estimator import Limit, one_of, whole
from training.networks.estimator import NetworkClassifier, optional
from training.networks.start import dtn_start


class DTNClassifier(NetworkClassifier):
    """A Decision Transformer Network: DTN-S by default, and DTN-D with `edges="dense"`.

    A row starts at the root, and each layer moves its membership on to the next layer's nodes by shares
    that are linear scores of the row, normalised over each node's edges.

    Parameters
    ----------
    edges : `local` (node j leads to j - window … j + window), `dense`, or `pruned` (as many as local, at random).
    normalisation : `spherical` (z² / Σz²) or `softmax`. By default softmax with dense edges, else spherical.
    preset : `paper` gives the paper's model and training: one network on standardised columns, Adam at
        0.005 for 200 epochs, and no penalty, early stopping or calibration. It fills whatever is left at None.
    width, depth : the nodes in a layer, and the layers.
    members : networks trained side by side, whose probabilities are averaged.
    ramps : for each numeric column, how many extra inputs that each rise between two neighbouring quantiles.
    start : `even` begins with near-uniform transitions; `random` is torch's usual start.
    epochs, batch_size, learning_rate, schedule : Adam's, with a `cosine` or `constant` rate.
    l1 : the penalty on Σ|w|, beside the log loss summed over the rows.
    noise : the standard deviation of noise added to the inputs in training.
    early_stopping : find on validation rows how much of the schedule to run, then refit on all rows.
    stop_fraction : how much of the schedule to run at most; what early stopping chooses.
    class_weight : None, `balanced`, or a weight by label.
    calibrate : fit a calibrator on the validation rows. It undoes the class weights.
    device : `auto`, `cpu` or `cuda`. A seed gives the same model on the same device and thread count.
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

    def __init__(
        self,
        *,
        edges: str = "local",
        normalisation: str | None = None,
        preset: str = "default",
        width: int | None = None,
        depth: int | None = None,
        window: int = 1,
        members: int | None = None,
        ramps: int | None = None,
        start: str | None = None,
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
        self.edges = edges
        self.normalisation = normalisation
        self.preset = preset
        self.width = width
        self.depth = depth
        self.window = window
        self.members = members
        self.ramps = ramps
        self.start = start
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
        dense = self.edges == "dense"
        shape = {
            "normalisation": "softmax" if dense else "spherical",
            "width": 16 if dense else 32,
            "depth": 3 if dense else 4,
        }
        if self.preset == "paper":
            return shape | self._paper_training(0.005) | {"start": "random"}
        return shape | self._default_training(n_rows) | {"start": "even", "members": 4}

    def _start(
        self, rng: np.random.Generator, owners: np.ndarray, n_classes: int, values: Mapping[str, Any]
    ) -> list[Transition]:
        names = ("members", "width", "depth", "edges", "window", "normalisation", "start")
        return dtn_start(rng, len(owners), n_classes, **{name: values[name] for name in names})
