"""Races the candidates: all on one fold, then the contenders on more, while rows are few and time lasts."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from glasswood.errors import InputError
from glasswood.evaluate.metric_names import LOWER_IS_BETTER
from training.auto.blending import Mix, choose_blend
from training.auto.candidates import Candidate, candidates
from training.auto.leaderboard import Show, Standing
from training.auto.narrowing import telling_features
from training.auto.parallel import ON_ONE_CORE, in_turns, side_by_side
from training.auto.refit import refit_seconds
from training.auto.trials import GROWTH, Trial, first_trial, warm_up
from training.base.job import Job
from training.base.losses import clearly_worse, loss_exponent, loss_name_of, loss_pieces
from training.rows import Rows, fold_numbers, joined
from training.threads import one_blas_thread

_FOLDS = 5
_ENOUGH_ROWS_FOR_CLASSES = 1500
_ENOUGH_ROWS_FOR_VALUES = 5000  # a few rows make up much of a squared error
_MOST_VALIDATION_ROWS = 10_000
_CELLS_PER_SECOND = 30_000  # of the time limit: how large a table the candidates are compared on
_LEAST_TRAINING_ROWS = 2000
_LEAST_SECONDS = 0.3
_HOPELESS = 4.0  # standard errors behind the best, for a trial that is not in the blend either
_FEWEST_PIECES = 5  # of a loss, to tell its standard error from
_NARROWING_SHARE = 0.04  # of the limit, for finding the features and again for trying them
_NARROWING_GAIN = 2.0  # standard errors; the same rows picked the features, which flatters them
_LATENCY_MARGIN = 0.85  # a refit on more rows grows a little


class Limits(NamedTuple):
    seconds: float
    """For the search, and for the refit of its winners."""
    max_latency: float | None
    device: str


class Search:
    def __init__(self, job: Job, train: Rows, valid: Rows, final_rows: int, limits: Limits) -> None:
        """The winners will be refitted on `final_rows` rows."""
        self._job = replace(job, verbose=False)
        self._limit, self._max_latency, self._device = limits
        most = max(int(_CELLS_PER_SECOND * self._limit / max(train.coded.shape[1], 60)), _LEAST_TRAINING_ROWS)
        self._train = train.sample_keeping_rare_classes(most, job.seed)
        self._valid = valid.sample_keeping_rare_classes(_MOST_VALIDATION_ROWS, job.seed)
        self._final_rows = min(final_rows, 2 * most)
        self._judged = [self._valid]
        self._contenders: list[Trial] = []
        self.trials: list[Trial] = []
        self.notes: list[str] = []
        self.mix: Mix[Trial] | None = None
        self.rows = self._valid
        """The validation rows of all the folds that `mix` was chosen on."""
        self._candidates = candidates(job, len(self._train), self._max_latency is not None)
        warm_up(self._candidates, self._job, self._train)
        self.deadline = time.monotonic() + self._limit

    @one_blas_thread
    def run(self, show: Show) -> None:
        """`mix` is usable whenever this is interrupted, once the first candidate is in."""
        job, features = self._job, None
        for _, group in groupby(self._candidates, lambda each: each.model == ON_ONE_CORE or each):
            for trial in self._try(
                [each if features is None else each.narrowed(features) for each in group], show
            ):
                features = self._better_features(trial, show) if trial.candidate.narrows else features
        if self.mix is None:
            fastest = min(self.trials, key=lambda trial: trial.microseconds)
            raise InputError(
                f"no model is safely within {self._max_latency:g} µs a row; the fastest, "
                f"{fastest.candidate.name}, takes {fastest.microseconds:.2g}"
            )
        for number, (train, valid) in enumerate(self._further_folds(), 2):
            self._drop_the_hopeless()
            cost = sum(trial.seconds for trial in self._contenders)
            if len(self._contenders) == 1 or 1.2 * cost > self._spare_seconds(everyone=True):
                break
            for trial in self._contenders:
                show(self.standings(), f"fold {number}: {trial.candidate.name}")
                trial.add_fold(replace(job, deadline=self.deadline), train, valid, self._device)
            self._judged.append(valid)
            self._choose()

    @property
    def n_folds(self) -> int:
        """Those that `mix` was chosen on."""
        return len(self._judged)

    def standings(self) -> list[Standing]:
        """Best first. One that dropped out early has its score on the folds that it ran."""
        aim, weights = self._job.aim, self.mix.weights if self.mix else {}
        metric = aim.metric if aim else loss_name_of(self.rows)
        standings = []
        for trial in self.trials:
            folds = min(len(trial.answers), len(self._judged))
            answers, rows = np.concatenate(trial.answers[:folds]), joined(self._judged[:folds])
            if aim is None or metric == "log_loss":
                score = float(loss_pieces(answers, rows).mean()) ** loss_exponent(rows)
            else:
                score = aim.score(answers, rows)
            size, weight = trial.fit.part.n_parameters, weights.get(trial, 0.0)
            standings.append(Standing(trial.candidate.name, metric, score, size, trial.microseconds, weight))
        return sorted(standings, key=lambda line: line.score, reverse=metric not in LOWER_IS_BETTER)

    def _try(self, together: list[Candidate], show: Show) -> list[Trial]:
        """Without those that too little time is left for, or that fail where another has not."""
        growth = (self._final_rows / len(self._train)) ** GROWTH
        wanted = max(candidate.share for candidate in together) * self._limit
        seconds = min(wanted, self._spare_seconds() / (1 + growth) / in_turns(len(together)))
        if self.trials and seconds < max(_LEAST_SECONDS, 0.2 * wanted):
            return []
        show(self.standings(), f"fitting: {together[0].name}")

        def attempt(candidate: Candidate, job: Job) -> Trial | None:
            try:
                return first_trial(candidate, job, self._train, self._valid, self._device, seconds)
            except (InputError, MemoryError) as error:
                if self.mix is None:
                    raise
                self.notes.append(f"Left out the {candidate.name}: {str(error) or 'not enough memory'}.")
                return None

        trials = list(filter(None, side_by_side(attempt, together, self._job)))
        self.trials += trials
        if quick := [trial for trial in trials if self._is_quick_enough([trial])]:
            self._contenders += quick
            self._choose()
        return trials

    def _better_features(self, trial: Trial, show: Show) -> tuple[str, ...] | None:
        """The few features that matter to this trial, if it does clearly better with no others."""
        job = replace(self._job, deadline=time.monotonic() + _NARROWING_SHARE * self._limit)
        features = telling_features(trial.fit.part, job, self._valid)
        if features is None:
            return None
        narrow = self._try([replace(trial.candidate.narrowed(features), share=_NARROWING_SHARE)], show)
        if not narrow:
            return None
        before, after = (loss_pieces(each.answers[0], self._valid) for each in (trial, *narrow))
        return features if clearly_worse(before, after, _NARROWING_GAIN) else None

    def _further_folds(self) -> Iterator[tuple[Rows, Rows]]:
        if self._train.times is not None:  # any other fold would train on the future
            return
        enough = _ENOUGH_ROWS_FOR_CLASSES if self._job.n_classes else _ENOUGH_ROWS_FOR_VALUES
        numbers = fold_numbers(self._train, _FOLDS - 1, self._job.seed)
        for fold in np.unique(numbers):
            held = numbers == fold
            if sum(map(len, self._judged)) >= enough or held.all():
                return
            yield joined([self._train.take(~held), self._valid]), self._train.take(held)

    def _choose(self) -> None:
        rows = joined(self._judged)
        answers = {trial: np.concatenate(trial.answers) for trial in self._contenders}
        mix = choose_blend(
            answers, rows, self._job.aim, lambda trial: trial.microseconds, self._is_quick_enough
        )
        self.mix, self.rows = mix, rows

    def _drop_the_hopeless(self) -> None:
        assert self.mix is not None
        mix = self.mix
        if len(mix.pieces) < _FEWEST_PIECES:
            return
        self._contenders = [
            trial
            for trial in self._contenders
            if trial in mix.weights
            or not clearly_worse(
                loss_pieces(np.concatenate(trial.answers), self.rows, self._job.aim), mix.pieces, _HOPELESS
            )
        ]

    def _is_quick_enough(self, trials: list[Trial]) -> bool:
        taken = sum(trial.microseconds for trial in trials)
        return self._max_latency is None or taken <= _LATENCY_MARGIN * self._max_latency

    def _spare_seconds(self, everyone: bool = False) -> float:
        """What is left once the refit of the present winners, or of all contenders, is set aside."""
        refitted = self._contenders if everyone or self.mix is None else self.mix.weights
        reserved = refit_seconds(list(refitted), self._final_rows)
        return self.deadline - time.monotonic() - reserved
