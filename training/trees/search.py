"""A quick choice of settings on validation rows: one setting at a time, while the loss falls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from training.base.job import Aim
from training.base.rows import Rows

Settings = dict[str, Any]

_LEAST_GAIN = 0.005
"""Smaller gains are mostly luck, and are not worth leaving the usual settings for."""


class Climb:
    """Holds the best settings so far. Once `out_of_time`, it tries nothing more."""

    def __init__(
        self, start: Settings, loss: Callable[[Settings], float], out_of_time: Callable[[], bool]
    ) -> None:
        self.best, self._loss, self._out_of_time = start, loss, out_of_time
        self._known: dict[tuple[Any, ...], float] = {}

    def attempt(self, changes: Mapping[str, Any]) -> bool:
        """Adopt these changes if they help."""
        candidate = self.best | dict(changes)
        if candidate == self.best or self._out_of_time():
            return False
        to_beat = (1 - _LEAST_GAIN) * self._measured(self.best)
        if self._out_of_time():
            return False
        loss = self._measured(candidate)
        # A fit that the deadline cut short says nothing about its settings.
        if loss >= to_beat or self._out_of_time():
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

    def _measured(self, settings: Settings) -> float:
        key = tuple(settings.values())
        if key not in self._known:
            self._known[key] = self._loss(settings)
        return self._known[key]


def validation_loss(answers: Sequence[np.ndarray], rows: Rows, averaged: int, aim: Aim | None) -> float:
    """How a model that averages `averaged` members like these will do, by `aim` if there is one."""
    if aim is None:
        return expected_error(answers, rows, averaged)
    models = answers if averaged == 1 else [np.mean(answers, axis=0)]
    return float(np.mean([aim.loss(answer, rows) for answer in models]))


def expected_error(answers: Sequence[np.ndarray], rows: Rows, averaged: int) -> float:
    """The squared error (for classes, the Brier score) to expect of the mean of `averaged` such answers.

    That is a bias plus a variance divided by `averaged`, and a few members are enough to measure both.
    """
    truth = (
        rows.targets[:, None] == np.arange(answers[0].shape[1]) if rows.has_classes else rows.targets[:, None]
    )

    def error(answer: np.ndarray) -> float:
        return float(np.average(np.square(answer - truth).sum(axis=1), weights=rows.weights))

    alone = float(np.mean([error(answer) for answer in answers]))
    if len(answers) == 1:
        return alone
    variance = (alone - error(np.mean(answers, axis=0))) / (1 - 1 / len(answers))
    return max(alone - variance * (1 - 1 / averaged), 0.0)
