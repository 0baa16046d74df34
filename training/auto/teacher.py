"""Chooses and blends DTNs and forests within a time limit."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from glasswood.errors import InputError
from training.auto.leaderboard import Standing, live_leaderboard
from training.auto.plan import read_plan
from training.auto.refit import refits, using_spare_time
from training.auto.search import Limits, Search
from training.auto.trials import Learner, Step, Trial, microseconds_per_row
from training.base.directions import KeepingOrder
from training.base.estimator import TableEstimator
from training.base.job import BlendedFit, Fit, Job
from training.base.limits import Limit, number, one_of, optional
from training.rows import Rows

_PLANNED_SHARE = 0.9  # of the limit; the rest allows for a refit that is slower than foreseen
_LEAST_SHARE = 0.2
_LATER_ROWS = 1.25  # the command holds a fifth of the rows back until the refit


@dataclass(kw_only=True, eq=False, repr=False)
class TeacherSearch(KeepingOrder, TableEstimator):
    """Tries DTNs and forests on validation rows, blends those that help, and refits them on all rows."""

    _limits: ClassVar[Mapping[str, Limit]] = {
        "time_limit": number(1, 1e7),
        "max_latency": optional(number(1e-3, 1e9)),
        "device": one_of("auto", "cpu", "cuda"),
    }

    time_limit: float = 120.0
    max_latency: float | None = None
    plan: Any = None
    validation_fraction: float = 0.2
    device: str = "auto"
    text: Any = None
    random_state: Any = None
    verbose: bool = True

    def fit_coded(self, *arguments: Any, **options: Any) -> Self:
        self.leaderboard_: list[Standing] = []
        self.notes_: list[str] = []
        self._winners: list[Trial] = []
        self.interrupted_ = self._catches_stop = False
        self._crosses_columns = self.plan is None or any(step.crossings for step in read_plan(self.plan)[0])
        self._end: float | None = None
        if self.device == "cuda":
            self._check_gpu()
        return super().fit_coded(*arguments, **options)

    def _check_gpu(self) -> None:
        if not self._n_classes:
            raise InputError("a regression trains on the CPU only, though it can be served on a GPU")
        from training.networks.stepper import torch_device

        torch_device("cuda")

    def _validation_mask(self, rows: Rows) -> np.ndarray | None:
        held = super()._validation_mask(rows)
        if held is None and self.plan is None:
            held = super()._validation_mask(replace(rows, groups=None, times=None))
            self.notes_.append(
                "There are too few rows to compare models on, so one was fitted with no search."
                if held is None
                else "There are too few groups or times to hold some out, so random rows did the choosing."
            )
        return held

    def _encoded(self, rows: Rows) -> Rows:
        start = time.monotonic()
        encoded = super()._encoded(rows)
        self._encoding_seconds = time.monotonic() - start
        return encoded

    def _reserved_share(self) -> float:
        """Of the time limit, what is still needed for work other than the search and the refit."""
        return 0.0

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """A stop within raises KeyboardInterrupt, which the caller catches."""
        self._catches_stop = True
        try:
            yield
        finally:
            self._catches_stop = False

    def _needs_search(self) -> bool:
        return self.plan is None

    def _search(self, job: Job, train: Rows, valid: Rows) -> BlendedFit:
        final_rows = round(_LATER_ROWS * (len(train) + len(valid)))
        seconds = (_PLANNED_SHARE - self._reserved_share()) * self.time_limit - 2 * self._encoding_seconds
        seconds = max(seconds, _LEAST_SHARE * self.time_limit)
        search = Search(job, train, valid, final_rows, Limits(seconds, self.max_latency, self.device))
        self._end = search.deadline + self._reserved_share() * self.time_limit + self._encoding_seconds
        try:
            with live_leaderboard(job.verbose) as show:
                search.run(show)
        except KeyboardInterrupt:
            if search.mix is None:
                raise
            self.interrupted_ = True
        assert search.mix is not None
        weights = search.mix.weights
        self.leaderboard_ = search.standings()
        self._winners = sorted(weights, key=lambda trial: not trial.fit.part.spreads)  # networks first
        plan = [trial.step(weights[trial]) for trial in self._winners]
        parts = [(weights[trial], trial.fit.part) for trial in self._winners]
        curves = max(weights, key=weights.__getitem__).fit.curves
        self.notes_ += search.notes
        # With one fold, the calibrator is better off with all its rows than with the search's sample.
        folds = (search.rows, search.mix.answers) if search.n_folds > 1 else None
        return BlendedFit(parts, {"plan": msgspec.to_builtins(plan)}, curves, folds)

    def refit(self, rows: Rows) -> Self:
        searched = self.snapshot() if self._winners else None
        try:
            with self._interruptible():
                if not self.interrupted_ and super().refit(rows)._is_quick_enough():
                    return self
        except KeyboardInterrupt:
            if searched is None:
                raise
            self.interrupted_ = True
        assert searched is not None
        self.restore(searched)
        self.n_rows_ = self._winners[0].n_rows
        why = "Interrupted" if self.interrupted_ else "Refitting on all rows made it too slow"
        self.notes_.append(
            f"{why}: this is the best model of the search, from {self.n_rows_:,} of the {len(rows):,} rows."
        )
        return self

    def put_off_stop(self) -> bool:
        """The search and the refit catch their own interruptions. What comes after each is brief."""
        if not getattr(self, "_winners", None) or self._catches_stop or self.interrupted_:
            return False
        self.interrupted_ = True
        return True

    def _is_quick_enough(self) -> bool:
        """Trees grow with their rows, so the winners are timed again."""
        if self.max_latency is None or not self._winners:
            return True
        taken = sum(microseconds_per_row(part, self._job(), self.rows_.coded) for _, part in self.parts_)
        return taken <= self.max_latency

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> BlendedFit:
        plan = settings.get("plan", self.plan)
        plan = [self._unsearched_step()] if plan is None else read_plan(plan)[0]
        if self._winners:
            fitted = self._refit_winners(job, rows)
            plan = [
                msgspec.structs.replace(step, settings=fit.settings)
                for step, (_, fit) in zip(plan, fitted, strict=True)
            ]
        else:
            learners = [Learner(step, job, self.device) for step in plan]
            fitted = [(learner, learner.fit(job, rows)) for learner in learners]
        self.device_ = "cuda" if any(learner.device == "cuda" for learner, _ in fitted) else "cpu"
        weights = np.array([step.weight for step in plan])
        parts = list(zip((weights / weights.sum()).tolist(), (fit.part for _, fit in fitted), strict=True))
        return BlendedFit(parts, {"plan": msgspec.to_builtins(plan)}, fitted[weights.argmax()][1].curves)

    def _unsearched_step(self) -> Step:
        if self.monotone_ or self.power_:
            return Step("hist-gb")
        return Step("tao" if self.max_latency else "dtn-s" if self._n_classes else "bagged-tao")

    def _refit_winners(self, job: Job, rows: Rows) -> list[tuple[Learner, Fit]]:
        assert self._end is not None
        winners, planned_end = self._winners, self._end - self._reserved_share() * self.time_limit
        if self.max_latency is None:  # a larger model is a slower one
            winners = using_spare_time(winners, len(rows), planned_end - time.monotonic())
        end = planned_end + (1 - _PLANNED_SHARE) / 2 * self.time_limit
        return refits(winners, replace(job, deadline=end), rows, self.device, self.notes_.append)
