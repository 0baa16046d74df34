"""A quick choice of settings on validation rows: one setting at a time, while the loss falls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from training.base.job import Aim
from training.base.losses import loss_pieces
from training.rows import Rows

Settings = dict[str, Any]

_LEAST_GAIN = 0.005
"""Smaller gains are mostly luck, and are not worth leaving the usual settings for."""


class Climb:
    """Holds the best settings so far. `loss` gives a number a row. Once `out_of_time`, it tries no more."""

    def __init__(
        self, start: Settings, loss: Callable[[Settings], np.ndarray], out_of_time: Callable[[], bool]
    ) -> None:
        self.best, self._loss, self._out_of_time = start, loss, out_of_time
        self._known: dict[tuple[Any, ...], np.ndarray] = {}

    def attempt(self, changes: Mapping[str, Any], standard_errors: float = 0.0) -> bool:
        """Adopt these changes if they help, and by at least this many standard errors."""
        candidate = self.best | dict(changes)
        if candidate == self.best or self._out_of_time():
            return False
        before = self._measured(self.best)
        if self._out_of_time():
            return False
        gains = before - self._measured(candidate)
        needed = max(_LEAST_GAIN * abs(before.mean()), standard_errors * gains.std() / np.sqrt(len(gains)))
        # A fit that the deadline cut short says nothing about its settings.
        if gains.mean() <= needed or self._out_of_time():
            return False
        self.best = candidate
        return True

    def along(self, name: str, ladder: Sequence[Any]) -> None:
        """Step up a rising ladder of values while that helps; if the first step does not, step down."""
        start = self.best[name]
        for rungs in ([v for v in ladder if v > start], [v for v in reversed(ladder) if v < start]):
            for value in rungs:
                if not self.attempt({name: value}):
                    break
            if self.best[name] != start:
                return

    def _measured(self, settings: Settings) -> np.ndarray:
        key = tuple(settings.values())
        if key not in self._known:
            self._known[key] = self._loss(settings)
        return self._known[key]


def validation_losses(
    answers: Sequence[np.ndarray], rows: Rows, averaged: int, aim: Aim | None
) -> np.ndarray:
    """How a model that averages `averaged` members like these will do: by row, or as `aim`'s one number."""
    if aim is None and rows.power:
        return loss_pieces(np.mean(answers, axis=0), rows)
    if aim is None:
        return expected_errors(answers, rows, averaged)
    models = answers if averaged == 1 else [np.mean(answers, axis=0)]
    return np.mean([[aim.loss(answer, rows)] for answer in models], axis=0)


def expected_errors(answers: Sequence[np.ndarray], rows: Rows, averaged: int) -> np.ndarray:
    """Each row's weighted squared error (for classes, Brier score) under the mean of `averaged` such answers.

    That is a bias plus a variance divided by `averaged`, and a few members are enough to measure both.
    """
    targets = rows.targets[:, None]
    truth = targets == np.arange(answers[0].shape[1]) if rows.has_classes else targets
    errors = np.square(np.mean(answers, axis=0) - truth).sum(axis=1)
    if len(answers) > 1:
        errors += np.var(answers, axis=0, ddof=1).sum(axis=1) * (1 / averaged - 1 / len(answers))
    return errors * rows.weights / rows.weights.mean()
