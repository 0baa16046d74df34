"""Fits the winners of a search to all the rows, in the time that is left."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from training.auto.trials import GROWTH, Learner, Trial
from training.base.job import Fit, Job
from training.rows import Rows

_MOST_GROWTH = 2.0  # further from what was measured, the calibrator and the weights would not suit it
_LEAST_ROWS = 2.0  # times the rows of the search, however little time is left
_NEARLY_ALL = 0.7
_NETWORK_ROWS = 10  # a network fits its schedule to the time instead, so more rows only cost it memory


def using_spare_time(winners: Sequence[Trial], n_rows: int, seconds: float) -> list[Trial]:
    """Those that the search had to cut short are made larger, if their refits leave time over."""
    spare = seconds - sum(trial.seconds_for(n_rows) for trial in winners)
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


def refits(
    winners: Sequence[Trial], job: Job, rows: Rows, device: str, note: Callable[[str], None]
) -> Iterator[tuple[Learner, Fit]]:
    """Each gets its share of the time to `job.deadline`, and as many rows as it can learn from in that."""
    assert job.deadline is not None
    for place, trial in enumerate(winners):
        now = time.monotonic()
        share = trial.seconds / sum(later.seconds for later in winners[place:])
        seconds = share * max(job.deadline - now, trial.seconds / 2)
        most = round(trial.n_rows * max((seconds / trial.seconds) ** (1 / GROWTH), _LEAST_ROWS))
        most *= _NETWORK_ROWS if trial.fit.part.spreads else 1
        if most < len(rows):
            note(
                f"To end in time, the {trial.candidate.name} learned from {most:,} of {len(rows):,} rows; "
                "a longer time limit lets it use more."
            )
        learner = Learner(trial.step(), job, device)
        fit = learner.fit(
            replace(job, deadline=now + seconds), rows.sample_keeping_rare_classes(most, job.seed)
        )
        members, measured = len(fit.part.member_weights), len(trial.fit.part.member_weights)
        if members < _NEARLY_ALL * measured:
            note(
                f"Time ran out for the {trial.candidate.name} at {members} of the {measured} trees that the "
                "scores are for; give a longer time limit."
            )
        settings = trial.candidate.sized_as(fit.part, trial.settings | fit.settings)
        yield learner, replace(fit, settings=settings)
