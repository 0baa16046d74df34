"""Follows a learning-rate schedule, with early stopping and a deadline."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from glasswood.errors import InputError
from training.base.job import Aim, Job
from training.base.losses import clearly_worse, loss_pieces
from training.networks.module import Networks
from training.networks.stepper import STEPS_AT_ONCE, Stepper
from training.rows import Rows

_CHECKS = 20
_PATIENCE = 6
_TIMED_STEPS = 5


@dataclass
class Schedule:
    asked_steps: int
    learning_rate: float
    shape: str
    stop_fraction: float

    def __post_init__(self) -> None:
        self.n_steps = self.asked_steps

    def rates(self, first: int, end: int) -> np.ndarray:
        falling = (1 + np.cos(np.pi * np.arange(first, end) / self.n_steps)) / 2
        return self.learning_rate * (falling if self.shape == "cosine" else np.ones(end - first))


class Judge:
    """Keeps the latest weights that the validation rows cannot show to be worse than the best."""

    def __init__(self, networks: Networks, inputs: torch.Tensor, rows: Rows, aim: Aim | None) -> None:
        self._networks, self._inputs, self._rows, self._aim = networks, inputs, rows, aim
        self._best: np.ndarray | None = None
        self.curve: list[float] = []
        self.kept, self.kept_fraction = networks.frozen(), 1.0
        self.setbacks = 0

    def check(self, fraction: float) -> None:
        answers = self._networks.answers(self._inputs)
        pieces = loss_pieces(answers, self._rows)
        self.curve.append(float(pieces.mean()))
        if self._aim is not None:
            pieces = loss_pieces(answers, self._rows, self._aim)
        if self._best is None or pieces.mean() < self._best.mean():
            self._best = pieces
        if clearly_worse(pieces, self._best, errors=2):  # two, since the best of many checks was lucky
            self.setbacks += 1
        else:
            self.kept, self.kept_fraction, self.setbacks = self._networks.frozen(), fraction, 0


def descend(job: Job, stepper: Stepper, schedule: Schedule, judge: Judge | None) -> list[float]:
    """Returns the training loss at each check. Under a deadline, the schedule is shortened to fit."""
    curve: list[float] = []
    done = kept_steps = 0
    with job.progress("Training" if judge is None else "Training and validating", _CHECKS) as advance:
        for check in range(1, _CHECKS + 1):
            fraction, total, start = min(check / _CHECKS, schedule.stop_fraction), 0.0, done
            while done < (end := math.ceil(round(fraction * schedule.n_steps, 6))):
                count = min(end - done, _TIMED_STEPS if done < 2 * _TIMED_STEPS else STEPS_AT_ONCE)
                began = time.monotonic()
                total += count * stepper.run(schedule.rates(done, done + count))
                done += count
                if job.deadline is not None and done > _TIMED_STEPS:  # the first steps are slow ones
                    _shorten(schedule, done, (time.monotonic() - began) / count, job.deadline)
            if done > start:
                curve.append(total / (done - start))
                if not math.isfinite(curve[-1]):
                    raise InputError("training diverged; try a lower learning_rate")
                if judge is not None:
                    judge.check(fraction)
                    kept_steps = kept_steps if judge.setbacks else done
                advance(f"loss {curve[-1]:.4f}")
            if judge is not None and judge.setbacks >= _PATIENCE:
                break
    if judge is not None and schedule.n_steps < schedule.asked_steps:
        # A check's fraction was of the schedule as it stood then, and a refit takes it of the final one.
        judge.kept_fraction = min(kept_steps / schedule.n_steps, schedule.stop_fraction)
    return curve


def _shorten(schedule: Schedule, done: int, seconds_per_step: float, deadline: float) -> None:
    """A schedule that runs its course in fewer steps ends far better than one that is cut off."""
    affordable = done + max(deadline - time.monotonic(), 0) / seconds_per_step
    schedule.n_steps = min(schedule.asked_steps, int(affordable / schedule.stop_fraction))
