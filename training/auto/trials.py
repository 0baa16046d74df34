"""One candidate, fitted fold by fold and measured."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from glasswood.backends.devices import blend_runner
from glasswood.backends.reference.runner import part_answers
from glasswood.evaluate.metric_names import loss_name
from glasswood.model.blend import Blend
from glasswood.model.part import Part
from training.auto.candidates import Candidate
from training.auto.narrowing import with_only
from training.base.job import Fit, Job
from training.families import make_estimator
from training.rows import Rows

GROWTH = 1.15
"""Training time grows about as the rows to this power."""

_TIMED_ROWS = 256
_WARM_UP_ROWS = 20  # with more, scikit-learn warns if most of them have a class of their own


class Step(msgspec.Struct, forbid_unknown_fields=True):
    """One part of a plan."""

    model: str
    weight: float = 1.0
    settings: dict[str, Any] = {}
    features: tuple[str, ...] | None = None
    crossings: bool = False
    """Whether it reads the target means of several columns together."""


class Learner:
    """One family's fitting alone: `auto` does the splitting, weighting and calibrating for them all."""

    def __init__(self, step: Step, job: Job, device: str) -> None:
        task = "classification" if job.n_classes else "regression"
        form = {"monotonic_cst": dict(job.monotone) or None, "loss": loss_name(job.power)}
        self._estimator, self._step = make_estimator(step.model, task, step.settings, **form), step
        if "device" in self._estimator.get_params():
            self._estimator.set_params(device=device)

    @property
    def device(self) -> str:
        return self._estimator.device_

    def fit(self, job: Job, rows: Rows, valid: Rows | None = None) -> Fit:
        """With `valid`, the settings that are still open are chosen on it."""
        estimator = self._estimator
        rows = with_only(self._step.features, self._step.crossings, job, rows)
        fit = estimator._fit_settled(job, rows, {}) if valid is None else estimator._search(job, rows, valid)
        assert isinstance(fit, Fit)
        return fit


def warm_up(candidates: Sequence[Candidate], job: Job, rows: Rows) -> None:
    """Compile the forests' kernels, which would otherwise be charged to whichever candidate came first."""
    few = rows.sample(_WARM_UP_ROWS, job.seed)
    for candidate in candidates:
        if candidate.model not in ("dtn-s", "hist-gb"):
            size = {name: 1 for name in ("n_estimators", "n_forests") if name in candidate.settings}
            learner = Learner(Step(candidate.model, settings=candidate.settings | size), job, "cpu")
            part_answers(learner.fit(job, few).part, job.features, few.coded)


def microseconds_per_row(part: Part, job: Job, coded: np.ndarray) -> float:
    """As it will be served, on one core, in a batch."""
    runner = blend_runner(job.features, Blend((1.0,), (part,)), job.n_classes, threads=1)
    batch, timings = np.resize(coded, (_TIMED_ROWS, coded.shape[1])), []
    for _ in range(4):
        start = time.perf_counter()
        runner.run(batch)
        timings.append(time.perf_counter() - start)
    return 1e6 * min(timings) / _TIMED_ROWS


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    fit: Fit
    """On the first fold."""
    settings: dict[str, Any]
    """All that its estimator needs to make such a fit again, with no search."""
    n_rows: int
    seconds: float
    """For one fit to `n_rows`. Until a second fold is run, that includes any search."""
    microseconds: float
    answers: list[np.ndarray] = field(default_factory=list)
    """For each fold's validation rows."""

    def step(self, weight: float = 1.0) -> Step:
        return Step(
            self.candidate.model, weight, self.settings, self.candidate.features, self.candidate.crossings
        )

    def seconds_for(self, n_rows: int) -> float:
        return self.seconds * (n_rows / self.n_rows) ** GROWTH

    def add_fold(self, job: Job, train: Rows, valid: Rows, device: str) -> None:
        start = time.monotonic()
        part = Learner(self.step(), job, device).fit(job, train).part
        self.seconds = time.monotonic() - start  # now without first-use costs
        self.answers.append(part_answers(part, job.features, valid.coded))


def first_trial(
    candidate: Candidate, job: Job, train: Rows, valid: Rows, device: str, seconds: float
) -> Trial:
    learner = Learner(
        Step(candidate.model, 1.0, candidate.settings, candidate.features, candidate.crossings), job, device
    )
    start = time.monotonic()
    job = replace(job, deadline=start + seconds)
    fit = learner.fit(job, train, valid if candidate.searches else None)
    taken = time.monotonic() - start
    settings = candidate.sized_as(fit.part, candidate.settings | fit.settings)
    speed = microseconds_per_row(fit.part, job, valid.coded)
    answers = part_answers(fit.part, job.features, valid.coded)
    return Trial(candidate, fit, settings, len(train), taken, speed, [answers])
