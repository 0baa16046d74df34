"""What a family of models is given to fit, and what it gives back."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from glasswood.columns.kinds import Feature
from glasswood.evaluate.metric_names import LOWER_IS_BETTER
from glasswood.evaluate.metrics import score_answers
from glasswood.model.part import Part
from training.rows import Rows

LABEL_METRICS = ("accuracy", "balanced_accuracy", "f1")
"""The aims that see only the labels, and so depend on the threshold."""

_TIE_BREAK = 0.05

Advance = Callable[[str], None]
"""Counts one step done, with a few words on how it went."""


@dataclass(frozen=True)
class Aim:
    """A metric that choices on validation rows go by, in place of a family's own measure."""

    metric: str
    positive: int | None = None
    threshold: float | None = None

    def score(self, answers: np.ndarray, rows: Rows) -> float:
        return self._scores(answers, rows).get(self.metric, 0.0)

    def loss(self, answers: np.ndarray, rows: Rows) -> float:
        """Lower is better, and never below 0. Where the rows leave the metric undefined, answers tie."""
        scores = self._scores(answers, rows)
        score = scores.get(self.metric, 0.0)
        if self.metric in LOWER_IS_BETTER:
            return score
        # With rare positives, good and useless models often give the very same labels.
        return 1 - score + (_TIE_BREAK * scores["log_loss"] if self.metric in LABEL_METRICS else 0.0)

    def _scores(self, answers: np.ndarray, rows: Rows) -> dict[str, float]:
        answers, rows = rows.exposed(answers), rows.amounts()
        return score_answers(
            answers,
            rows.targets,
            rows.weights,
            positive=self.positive,
            threshold=self.threshold,
            power=rows.power,
        )


@dataclass(frozen=True)
class Job:
    features: tuple[Feature, ...]
    n_classes: int
    """0 for regression."""
    seed: int
    verbose: bool = False
    deadline: float | None = None
    """On `time.monotonic`'s clock. Past it, a family returns the best that it has as soon as it can."""
    aim: Aim | None = None
    stop: Event | None = None
    """Brings the deadline forward to when it is set."""
    monotone: Mapping[int, int] = field(default_factory=dict)
    """1 or -1 by the column's place: the way that the last output must follow it."""
    power: float = 0.0
    """As the rows have it."""

    @property
    def out_of_time(self) -> bool:
        is_stopped = self.stop is not None and self.stop.is_set()
        return is_stopped or (self.deadline is not None and time.monotonic() >= self.deadline)

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Advance]:
        """A bar on standard error, if that is a terminal or a notebook."""
        console = Console(stderr=True)
        if not (self.verbose and (console.is_terminal or console.is_jupyter)):
            yield lambda note: None
            return
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
        )
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(label, total=total, note="")
            yield lambda note: bar.update(task, advance=1, note=note)


@dataclass(frozen=True)
class Fit:
    part: Part
    settings: dict[str, Any] = field(default_factory=dict)
    """Values for the estimator's parameters that give this fit with no search. Plain JSON values."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    """Finite objectives by iteration: `training`, and `validation` if there is one."""
    cut_short: bool = False
    """Whether the deadline stopped it while more training would still have helped."""


@dataclass(frozen=True)
class BlendedFit:
    """A fit of several parts."""

    parts: list[tuple[float, Part]]
    """With their weights, which sum to 1."""
    settings: dict[str, Any]
    curves: dict[str, list[float]]
    validation: tuple[Rows, np.ndarray] | None = None
    """Cross-validated rows and their answers, to calibrate on in place of the validation rows."""
