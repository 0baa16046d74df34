"""What DTNs and soft trees share: terms, the schedule, early stopping and prediction in torch."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import log_softmax

from glasswood.columns.kinds import features_of
from glasswood.errors import InputError
from glasswood.parts.base import Part
from glasswood.parts.network.part import NetworkPart
from glasswood.parts.network.transition import Transition
from glasswood.parts.terms import compute_terms
from training.base.estimator import Limit, TableClassifier, either, number, one_of, whole
from training.base.job import Aim, Fit, Job
from training.base.rows import Rows
from training.base.terms import choose_terms
from training.networks.module import Networks, with_ones
from training.networks.stepper import Descent, Stepper, torch_device

_CHECKS = 20
_PATIENCE = 6
_STEPS_AT_ONCE = 50  # between looks at the clock and the progress bar
_MOST_JUDGED_ROWS = 5000
_MOST_RAMPS = 600
_POWERS = 2.0 ** np.arange(-2, 2.1, 0.5)


def optional(limit: Limit) -> Limit:
    return either(limit, one_of(None))


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkClassifier(TableClassifier):
    """A parameter left at None takes its value from `preset`, and for some, from the size of the table."""

    _limits: ClassVar[Mapping[str, Limit]] = {
        "preset": one_of("default", "paper"),
        "members": optional(whole(1, 256)),
        "ramps": optional(whole(0, 256)),
        "epochs": optional(number(0.001, 1e6)),
        "stop_fraction": optional(number(0.001, 1)),
        "batch_size": whole(1, 1 << 20),
        "learning_rate": optional(number(1e-6, 1)),
        "schedule": one_of("cosine", "constant", None),
        "l1": optional(number(0, 1000)),
        "noise": optional(number(0, 10)),
        "early_stopping": one_of(True, False, None),
        "calibrate": one_of(True, False, None),
        "device": one_of("auto", "cpu", "cuda"),
    }

    preset: str = "default"
    members: int | None = None
    ramps: int | None = None
    epochs: float | None = None
    batch_size: int = 256
    learning_rate: float | None = None
    schedule: str | None = None
    l1: float | None = None
    noise: float | None = None
    early_stopping: bool | None = None
    stop_fraction: float | None = None
    class_weight: Any = None
    calibrate: bool | None = None
    validation_fraction: float = 0.15
    device: str = "auto"
    random_state: Any = None
    verbose: bool = True

    @abstractmethod
    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        """A value for every parameter that may be None."""

    @abstractmethod
    def _start(
        self, rng: np.random.Generator, owners: np.ndarray, n_classes: int, values: Mapping[str, Any]
    ) -> list[Transition]:
        """The untrained networks. `owners` is each term's source column."""

    def _paper_training(self, learning_rate: float) -> dict[str, Any]:
        return {
            "members": 1,
            "ramps": 0,
            "epochs": 200,
            "learning_rate": learning_rate,
            "schedule": "constant",
            "l1": 0.0,
            "noise": 0.0,
            "early_stopping": False,
            "stop_fraction": 1.0,
            "calibrate": False,
        }

    def _default_training(self, n_rows: int) -> dict[str, Any]:
        steps = np.clip(n_rows / 4, 400, 3000)
        return {
            "ramps": 8,
            "epochs": float(f"{steps * min(256, n_rows) / n_rows:.3g}"),
            "learning_rate": 0.01,
            "schedule": "cosine",
            "l1": 0.02,
            "noise": 0.0,
            "early_stopping": True,
            "stop_fraction": 1.0,
            "calibrate": True,
        }

    def _values(self, n_rows: int = 1, n_terms: int = 1, n_classes: int = 2) -> dict[str, Any]:
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return self._preset_values(n_rows, n_terms, n_classes) | given

    @property
    def _calibrates(self) -> bool:
        return bool(self._values()["calibrate"])

    def _needs_search(self) -> bool:
        return bool(self._values()["early_stopping"])

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        return self._train(job, train, valid.sample(_MOST_JUDGED_ROWS, job.seed), {})

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        return self._train(job, rows, None, settings)

    def _answer(self, part: Part, coded: np.ndarray) -> np.ndarray:
        assert isinstance(part, NetworkPart)
        terms = compute_terms(part.terms, features_of(self.columns_), coded)
        return Networks(part.transitions).probabilities(with_ones(terms))

    def _train(self, job: Job, train: Rows, valid: Rows | None, settings: Mapping[str, Any]) -> Fit:
        device = torch_device(self.device)
        self.device_ = device.type
        n_numbers = sum(feature.categories is None for feature in job.features)
        ramps = settings.get("ramps", self._values()["ramps"])
        if self.get_params()["ramps"] is None:
            ramps = min(ramps, _MOST_RAMPS // max(n_numbers, 1))
        terms = choose_terms(job.features, train.coded, ramps=ramps)
        values = self._values(len(train), len(terms), job.n_classes) | dict(settings) | {"ramps": ramps}
        owners = np.array([job.features[term.feature].column for term in terms])
        networks = Networks(self._start(np.random.default_rng(job.seed), owners, job.n_classes, values)).to(
            device
        )

        def on_device(rows: Rows) -> torch.Tensor:
            return with_ones(compute_terms(terms, job.features, rows.coded), device)

        descent = Descent(min(values["batch_size"], len(train)), values["l1"], values["noise"])
        rates = _rates(math.ceil(values["epochs"] * len(train) / descent.batch_size), values)
        stepper = Stepper(
            networks, on_device(train), train.targets, train.weights, descent, _STEPS_AT_ONCE, job.seed
        )
        judge = None if valid is None else _Judge(networks, on_device(valid), valid, job.aim)
        losses = _descend(job, stepper, rates, values["stop_fraction"], judge)

        settled = {name: values[name] for name in self._preset_values(1, 1, 2) if name != "calibrate"}
        if judge is None:
            return Fit(NetworkPart(terms, networks.frozen()), settled, {"training": losses})
        settled |= {"early_stopping": False, "stop_fraction": judge.kept_fraction}
        return Fit(NetworkPart(terms, judge.kept), settled, {"training": losses, "validation": judge.curve})


def _rates(n_steps: int, values: Mapping[str, Any]) -> np.ndarray:
    falling = (1 + np.cos(np.pi * np.arange(n_steps) / n_steps)) / 2
    return values["learning_rate"] * (falling if values["schedule"] == "cosine" else np.ones(n_steps))


class _Judge:
    """Keeps the latest weights that validation cannot show to be worse than the best.

    The loss is taken at its best temperature, since calibration mends mere overconfidence afterwards.
    """

    def __init__(self, networks: Networks, inputs: torch.Tensor, rows: Rows, aim: Aim | None) -> None:
        self._networks, self._inputs, self._rows, self._aim = networks, inputs, rows, aim
        self._best: np.ndarray | None = None
        self.curve: list[float] = []
        self.kept, self.kept_fraction = networks.frozen(), 1.0
        self.setbacks = 0

    def check(self, fraction: float) -> None:
        probabilities = self._networks.probabilities(self._inputs)
        logs = np.log(probabilities + 1e-6)
        picked = np.arange(len(logs)), self._rows.targets
        weights = self._rows.weights / self._rows.weights.mean()
        losses = min((-log_softmax(power * logs, axis=1)[picked] * weights for power in _POWERS), key=np.mean)
        self.curve.append(float(losses.mean()))
        if self._aim is not None:
            losses = np.array([self._aim.loss(probabilities, self._rows)])
        if self._best is None or losses.mean() < self._best.mean():
            self._best = losses
        excess = losses - self._best
        if excess.mean() <= excess.std() / math.sqrt(len(excess)):
            self.kept, self.kept_fraction, self.setbacks = self._networks.frozen(), fraction, 0
        else:
            self.setbacks += 1


def _descend(
    job: Job, stepper: Stepper, rates: np.ndarray, stop_fraction: float, judge: _Judge | None
) -> list[float]:
    """Follow the schedule up to `stop_fraction` of it. Returns the training loss at each check."""
    last = max(1, round(stop_fraction * len(rates)))
    ends = np.unique(np.minimum(np.ceil(np.arange(1, _CHECKS + 1) * len(rates) / _CHECKS).astype(int), last))
    curve: list[float] = []
    with job.progress("training" if judge is None else "training and validating", len(ends)) as advance:
        for start, end in zip([0, *ends], ends, strict=False):
            losses, sizes = [], []
            for first in range(start, end, _STEPS_AT_ONCE):
                some = rates[first : min(first + _STEPS_AT_ONCE, end)]
                losses.append(stepper.run(some))
                sizes.append(len(some))
                if job.out_of_time:
                    break
            curve.append(float(np.average(losses, weights=sizes)))
            if not math.isfinite(curve[-1]):
                raise InputError("training diverged; try a lower learning_rate")
            if judge is not None:
                judge.check(float(start + sum(sizes)) / len(rates))
            advance(f"loss {curve[-1]:.4f}")
            if job.out_of_time or (judge is not None and judge.setbacks >= _PATIENCE):
                break
    return curve
