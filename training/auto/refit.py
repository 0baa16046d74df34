"""Fits the winners of a search to all the rows, in the time that is left."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from training.auto.parallel import ON_ONE_CORE, in_turns, side_by_side
from training.auto.trials import GROWTH, Learner, Trial
from training.base.job import Fit, Job
from training.rows import Rows

_MOST_GROWTH = 2.0  # further from what was measured, the calibrator and the weights would not suit it
_LEAST_ROWS = 2.0  # times the rows of the search, however little time is left
_NEARLY_ALL = 0.7
_SLACK, _LEAST_SHARE = 3.0, 0.15  # a brief fit's time is hard to foresee, and the long ones can spare some
_NETWORK_ROWS = 10  # a network fits its schedule to the time instead, so more rows only cost it memory


def using_spare_time(winners: Sequence[Trial], n_rows: int, seconds: float) -> list[Trial]:
    """Those that the search had to cut short are made larger, if their refits leave time over."""
    spare = seconds - refit_seconds(winners, n_rows)
    wanting = sum(trial.seconds_for(n_rows) for trial in winners if trial.fit.cut_short)
    if spare <= 0 or not wanting:
        return list(winners)
    factor = min(1 + spare / wanting, _MOST_GROWTH)
    return [
        replace(trial, settings=trial.candidate.grown(trial.settings, factor), seconds=factor * trial.seconds)
        if trial.fit.cut_short
        else trial
        for trial in winners
    ]


def refit_seconds(winners: Sequence[Trial], n_rows: int) -> float:
    return sum(_seconds(group, n_rows) for group in _groups(winners))


def refits(
    winners: Sequence[Trial], job: Job, rows: Rows, device: str, note: Callable[[str], None]
) -> list[tuple[Learner, Fit]]:
    """Each gets its share of the time to `job.deadline`, and as many rows as it can learn from in that."""
    assert job.deadline is not None

    def refit(seconds: float, trial: Trial, job: Job) -> tuple[Learner, Fit]:
        most = round(trial.n_rows * max((seconds / trial.seconds) ** (1 / GROWTH), _LEAST_ROWS))
        most *= _NETWORK_ROWS if trial.fit.part.spreads else 1
        if most < len(rows):
            note(
                f"To end in time, the {trial.candidate.name} learned from {most:,} of {len(rows):,} rows; "
                "a longer time limit lets it use more."
            )
        learner = Learner(trial.step(), job, device)
        fit = learner.fit(
            replace(job, deadline=time.monotonic() + seconds),
            rows.sample_keeping_rare_classes(most, job.seed),
        )
        members, measured = len(fit.part.member_weights), len(trial.fit.part.member_weights)
        if members < _NEARLY_ALL * measured:
            note(
                f"Time ran out for the {trial.candidate.name} at {members} of the {measured} trees that the "
                "scores are for; give a longer time limit."
            )
        settings = trial.candidate.sized_as(fit.part, trial.settings | fit.settings)
        return learner, replace(fit, settings=settings)

    groups = _groups(winners)
    fitted: dict[Trial, tuple[Learner, Fit]] = {}
    needs = [_seconds(group, len(rows)) for group in groups]
    for place, group in enumerate(groups):
        left = max(job.deadline - time.monotonic(), max(trial.seconds for trial in group) / 2)
        share = max(needs[place] / sum(needs[place:]), min(_SLACK * needs[place] / left, _LEAST_SHARE))
        seconds = left * share / in_turns(len(group))
        fitted |= dict(zip(group, side_by_side(partial(refit, seconds), group, job), strict=True))
    return [fitted[trial] for trial in winners]


def _groups(winners: Sequence[Trial]) -> list[list[Trial]]:
    """The fits that run together."""
    together = [trial for trial in winners if trial.candidate.model == ON_ONE_CORE]
    return [together] * bool(together) + [[trial] for trial in winners if trial not in together]


def _seconds(group: list[Trial], n_rows: int) -> float:
    return in_turns(len(group)) * max(trial.seconds_for(n_rows) for trial in group)
