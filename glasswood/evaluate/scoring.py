"""How one model's answers are scored."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from glasswood.columns.kinds import Label
from glasswood.evaluate.metric_names import loss_metric
from glasswood.evaluate.metrics import chosen_labels, score_answers
from glasswood.store.manifest import Manifest


class Answered(NamedTuple):
    """Labelled rows, and what a model said of them."""

    answers: np.ndarray
    """[rows, outputs]"""
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Answered":
        return Answered(self.answers[rows], self.targets[rows], self.weights[rows])


@dataclass(frozen=True)
class Scoring:
    classes: tuple[Label, ...] = ()
    """Empty for a regression."""
    positive: int | None = None
    threshold: float | None = None
    power: float = 0.0
    """The variance power of a regression's loss."""

    @classmethod
    def of(cls, manifest: Manifest, threshold: float | None = None) -> Self:
        """`threshold` overrides the stored one."""
        stored = cls(manifest.classes, manifest.positive, manifest.threshold, manifest.variance_power)
        return stored if threshold is None else replace(stored, threshold=threshold)

    @property
    def loss_metric(self) -> str:
        """The metric that the model was fitted to lower."""
        return "log_loss" if self.classes else loss_metric(self.power)

    def scores(self, answers: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        return score_answers(
            answers, targets, weights, positive=self.positive, threshold=self.threshold, power=self.power
        )

    def labels(self, answers: np.ndarray) -> np.ndarray:
        return chosen_labels(answers, self.positive, self.threshold)
