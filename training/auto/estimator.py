"""Chooses and blends DTNs and forests within a time limit."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from glasswood.errors import InputError
from glasswood.parts.blend import Blend
from training.auto.leaderboard import Standing, live_leaderboard
from training.auto.search import Search
from training.auto.trials import GROWTH, Learner, Trial
from training.base.estimator import TableClassifier, TableEstimator, TableRegressor
from training.base.job import BlendedFit, Job
from training.base.limits import Limit, number, one_of, optional
from training.base.rows import Rows
from training.families import SINGLE_MODELS

_PLANNED_SHARE = 0.9  # of the limit; the rest is for calibrating, profiling and saving
_LATER_ROWS = 1.25  # the command holds a fifth of the rows back until the refit


class _Ingredient(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    weight: float = 1.0
    settings: dict[str, Any] = {}


@dataclass(kw_only=True, eq=False, repr=False)
class _Auto(TableEstimator):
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
    random_state: Any = None
    verbose: bool = True

    def fit_coded(self, *arguments: Any, **options: Any) -> Self:
        self.leaderboard_: list[Standing] = []
        self.notes_: list[str] = []
        self._deadline: float | None = None
        self._winners: list[Trial] = []
        self._searched: BlendedFit | None = None
        self._interrupted = False
        return super().fit_coded(*arguments, **options)

    def _needs_search(self) -> bool:
        return self.plan is None

    def _search(self, job: Job, train: Rows, valid: Rows) -> BlendedFit:
        self._deadline = time.monotonic() + _PLANNED_SHARE * self.time_limit
        final_rows = round(_LATER_ROWS * (len(train) + len(valid)))
        search = Search(
            replace(job, deadline=self._deadline), train, valid, final_rows, self.max_latency, self.device
        )
        try:
            with live_leaderboard(job.verbose) as show:
                search.run(show)
        except KeyboardInterrupt:
            if search.mix is None:
                raise
            self._interrupted = True
        assert search.mix is not None
        weights = search.mix.weights
        self.leaderboard_ = search.standings()
        self._winners = sorted(weights, key=lambda trial: not trial.fit.part.spreads)  # networks first
        plan = [_Ingredient(trial.candidate.model, weights[trial], trial.settings) for trial in self._winners]
        blend = Blend(tuple(step.weight for step in plan), tuple(trial.fit.part for trial in self._winners))
        curves = max(weights, key=weights.__getitem__).fit.curves
        self._searched = BlendedFit(blend, {"plan": msgspec.to_builtins(plan)}, curves)
        return replace(self._searched, validation=(search.rows, search.mix.answers))

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> BlendedFit:
        try:
            if not self._interrupted:
                return self._follow(job, rows, _checked_plan(settings.get("plan", self.plan), job))
        except KeyboardInterrupt:
            if self._searched is None:
                raise
        assert self._searched is not None
        self.notes_.append(
            "Interrupted: this is the best model so far, and it has not learned from the held-out rows."
        )
        return self._searched

    def _follow(self, job: Job, rows: Rows, plan: list[_Ingredient]) -> BlendedFit:
        fits = []
        for place, step in enumerate(plan):
            own_job, own_rows = self._within_the_limit(job, rows, place)
            learner = Learner(step.model, step.settings, job, self.device)
            fits.append(learner.fit(own_job, own_rows))
            self.device_ = "cuda" if learner.device == "cuda" else self.device_
        weights = np.array([step.weight for step in plan])
        blend = Blend(tuple((weights / weights.sum()).tolist()), tuple(fit.part for fit in fits))
        return BlendedFit(blend, {"plan": msgspec.to_builtins(plan)}, fits[weights.argmax()].curves)

    def _within_the_limit(self, job: Job, rows: Rows, place: int) -> tuple[Job, Rows]:
        """This winner's share of the time that is left, and as many rows as it can learn from in that."""
        if self._deadline is None or not self._winners:
            return job, rows
        trial, now = self._winners[place], time.monotonic()
        # Overrunning a little is better than saving a weaker model than was measured.
        left = max(self._deadline + (1 - _PLANNED_SHARE) * self.time_limit - now, 0.05 * self.time_limit)
        seconds = left * trial.seconds / sum(later.seconds for later in self._winners[place:])
        most = round(trial.n_rows * max((seconds / trial.seconds) ** (1 / GROWTH), 2))
        # A network fits its schedule to the time instead, so more rows only cost it memory.
        most *= 10 if trial.fit.part.spreads else 1
        if most < len(rows):
            self.notes_.append(
                f"To end in time, the {trial.candidate.name} learned from {most:,} of {len(rows):,} rows; "
                "a longer time limit lets it use more."
            )
        return replace(job, deadline=now + seconds), rows.sample(most, job.seed)


def _checked_plan(plan: Any, job: Job) -> list[_Ingredient]:
    if plan is None:  # too few rows to compare anything on
        return [_Ingredient("dtn-s" if job.n_classes else "bagged-tao")]
    try:
        steps = msgspec.convert(plan, list[_Ingredient])
    except msgspec.ValidationError as error:
        raise InputError(f"plan must be a list of model, weight and settings ({error})") from None
    if not steps or not all(step.model in SINGLE_MODELS and 0 < step.weight < np.inf for step in steps):
        raise InputError(f"each step of a plan needs a positive weight and one of {', '.join(SINGLE_MODELS)}")
    return steps


@dataclass(kw_only=True, eq=False, repr=False)
class AutoClassifier(TableClassifier, _Auto):
    """Tries DTNs and forests on validation rows, blends those that help, and refits them on all rows.

    `time_limit` is in seconds, and `max_latency` in µs a row on one core. After `fit`, `leaderboard_` has
    the standings, and `settings_["plan"]` the winners: pass that as `plan` to rebuild them with no search.
    """

    class_weight: Any = None
    calibrate: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class AutoRegressor(TableRegressor, _Auto):
    """Tries forests on validation rows and blends those that help. See `AutoClassifier`."""
