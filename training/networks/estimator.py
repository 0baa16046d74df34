"""What DTNs and soft trees share: terms, the schedule, early stopping and prediction in torch."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from glasswood.backends.reference.runner import part_answers
from glasswood.backends.reference.terms import compute_terms
from glasswood.model.network import Network
from glasswood.model.terms import Term
from training.base.estimator import TableClassifier, TableEstimator
from training.base.job import Fit, Job
from training.base.limits import Limit, number, one_of, optional, whole
from training.base.losses import clearly_worse, loss_pieces
from training.base.terms import choose_terms
from training.networks.feed import Feed
from training.networks.module import Networks, with_ones
from training.networks.presets import for_a_noisy_table
from training.networks.schedule import Judge, Schedule, descend
from training.networks.stepper import STEPS_AT_ONCE, Descent, Stepper, torch_device
from training.networks.threads import quickest_threads
from training.rows import Rows

_MOST_JUDGED_ROWS = 5000
_NOISY_LOSS = 0.25
_MOST_RAMPS = 600


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkEstimator(TableEstimator):
    """A parameter left at None takes its value from `preset`, and for some, from the size of the table."""

    _limits: ClassVar[Mapping[str, Limit]] = {
        "preset": one_of("default", "paper"),
        "members": optional(whole(1, 256)),
        "ramps": optional(whole(0, 256)),
        "epochs": optional(number(0.001, 1e6)),
        "stop_fraction": optional(number(0.001, 1)),
        "batch_size": optional(whole(1, 1 << 20)),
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
    batch_size: int | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    l1: float | None = None
    noise: float | None = None
    early_stopping: bool | None = None
    stop_fraction: float | None = None
    validation_fraction: float = 0.15
    device: str = "auto"
    text: Any = None
    random_state: Any = None
    verbose: bool = True

    @abstractmethod
    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        """A value for every parameter that may be None."""

    @abstractmethod
    def _start(self, job: Job, terms: Sequence[Term], train: Rows, values: Mapping[str, Any]) -> Networks:
        """The untrained networks."""

    def _values(self, n_rows: int = 1, n_terms: int = 1, n_classes: int = 2) -> dict[str, Any]:
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return self._preset_values(n_rows, n_terms, n_classes) | given

    def _needs_search(self) -> bool:
        return bool(self._values()["early_stopping"])

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        valid = valid.sample(_MOST_JUDGED_ROWS, job.seed)
        fit = self._train(job, train, valid, {})
        stopped = fit.settings["stop_fraction"] < 1
        # With many idle columns it has memorised the rows by the first check, and never gets any worse.
        memorised = fit.curves["validation"][-1] > max(2 * fit.curves["training"][-1], _NOISY_LOSS)
        if not (stopped or memorised) or (self.l1, self.epochs) != (None, None):
            return fit
        tamer = for_a_noisy_table(len(train), fit.settings["epochs"])
        fits = [fit, *(self._train(job, train, valid, settings) for settings in tamer if not job.out_of_time)]
        pieces = [loss_pieces(part_answers(f.part, job.features, valid.coded), valid, job.aim) for f in fits]
        best = int(np.argmin([each.mean() for each in pieces]))
        return fits[best] if stopped or clearly_worse(pieces[0], pieces[best]) else fit

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        return self._train(job, rows, None, settings)

    def _train(self, job: Job, train: Rows, valid: Rows | None, settings: Mapping[str, Any]) -> Fit:
        device = torch_device(self.device)
        self.device_ = device.type
        is_number = np.array([feature.categories is None for feature in job.features])
        n_numbers = int((is_number & ~np.isnan(np.fmax.reduce(train.coded))).sum())
        ramps = settings.get("ramps", self._values()["ramps"])
        if self.get_params()["ramps"] is None:
            ramps = min(ramps, _MOST_RAMPS // max(n_numbers, 1))
        terms = choose_terms(job.features, train.coded, ramps=ramps)
        values = self._values(len(train), len(terms), job.n_classes) | dict(settings) | {"ramps": ramps}
        center, scale = _center_and_scale(train)
        train = _standardised(train, center, scale)
        networks = self._start(job, terms, train, values).to(device)

        descent = Descent(min(values["batch_size"], len(train)), values["l1"], values["noise"])
        feed = Feed(terms, job.features, train.coded, STEPS_AT_ONCE * descent.batch_size, device)
        stepper, judge = Stepper(networks, feed, train, descent, job.seed), None
        if valid is not None:
            inputs = with_ones(compute_terms(terms, job.features, valid.coded), device)
            judge = Judge(networks, inputs, _standardised(valid, center, scale), job.aim)
        asked = math.ceil(values["epochs"] * len(train) / descent.batch_size)
        schedule = Schedule(asked, values["learning_rate"], values["schedule"], values["stop_fraction"])
        # The number of threads changes the rounding, so it varies only where the clock has a say already.
        with quickest_threads() if job.deadline is not None and device.type == "cpu" else nullcontext():
            losses = descend(job, stepper, schedule, judge)

        settled = {name: values[name] for name in self._preset_values(1, 1, 2) if name != "calibrate"}
        settled["epochs"] *= schedule.n_steps / asked
        shortened = schedule.n_steps < asked
        transitions, leaves = networks.frozen() if judge is None else judge.kept
        if leaves is not None:
            leaves = (center + scale * leaves.astype(np.float64)).astype(np.float32)
        network = Network(terms, transitions, leaves)
        if judge is None:
            return Fit(network, settled, {"training": losses}, shortened)
        settled |= {"early_stopping": False, "stop_fraction": judge.kept_fraction}
        curves = {"training": losses, "validation": judge.curve}
        return Fit(network, settled, curves, shortened and not judge.setbacks)


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkClassifier(TableClassifier, NetworkEstimator):
    class_weight: Any = None
    calibrate: bool | None = None

    @property
    def _calibrates(self) -> bool:
        return bool(self._values()["calibrate"])


def _center_and_scale(rows: Rows) -> tuple[float, float]:
    """Of a regression's target, so that the rate and the penalties mean the same in any units."""
    if rows.has_classes:
        return 0.0, 1.0
    center = float(np.average(rows.targets, weights=rows.weights))
    if rows.power:
        return 0.0, center or 1.0
    return center, math.sqrt(np.average((rows.targets - center) ** 2, weights=rows.weights)) or 1.0


def _standardised(rows: Rows, center: float, scale: float) -> Rows:
    return rows if rows.has_classes else replace(rows, targets=(rows.targets - center) / scale)
