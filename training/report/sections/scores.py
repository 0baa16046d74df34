"""Scores beside a baseline, and where the answers go wrong."""

from dataclasses import dataclass

import numpy as np

from glasswood.cli.console import metric_name
from glasswood.evaluate.metric_names import DEVIANCES, LOWER_IS_BETTER
from glasswood.evaluate.metrics import chosen_labels
from glasswood.evaluate.scoring import Scoring
from glasswood.store.manifest import Manifest
from training.report.evidence import Evidence

_MOST_CLASSES_IN_MATRIX = 26
_FEWEST_CLASSES_FOR_LIST = 7
_MOST_MISTAKES = 12
_IN_TARGETS_UNITS = tuple(map(metric_name, ("rmse", "mae", *DEVIANCES)))
_HEADLINES = ("auc", "accuracy", "balanced_accuracy", "log_loss", "rmse", "mae", "r2", *DEVIANCES)


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    baseline: float
    stored: float | None
    """As measured on held-out rows in training."""
    lower_is_better: bool
    is_headline: bool

    @property
    def size(self) -> float:
        """What sets the decimals of all three. A score with no units always gets four."""
        return max(abs(self.value), abs(self.baseline)) if self.name in _IN_TARGETS_UNITS else 0.1


def scores(manifest: Manifest, evidence: Evidence) -> list[Score]:
    """The baseline gives every row the training rows' class shares, or their mean."""
    rows, stored = evidence.rows, manifest.held_out.metrics if manifest.held_out else {}
    found, baseline = (
        Scoring.of(manifest).scores(answers, rows.targets, rows.weights)
        for answers in (evidence.answers, np.tile(manifest.profiles.target, (len(rows), 1)))
    )
    return [
        Score(
            metric_name(name),
            value,
            baseline[name],
            stored.get(name),
            name in LOWER_IS_BETTER,
            name in _HEADLINES,
        )
        for name, value in found.items()
    ]


@dataclass(frozen=True)
class Confusion:
    counts: np.ndarray
    """[actual, predicted], with the weights scaled to a mean of 1."""

    @property
    def fits(self) -> bool:
        """Whether the whole matrix can be read."""
        return len(self.counts) <= _MOST_CLASSES_IN_MATRIX

    @property
    def shares(self) -> np.ndarray:
        """Of each actual class."""
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1e-300)

    @property
    def recall(self) -> list[float | None]:
        return self._hits_among(self.counts.sum(axis=1))

    @property
    def precision(self) -> list[float | None]:
        return self._hits_among(self.counts.sum(axis=0))

    @property
    def mistakes(self) -> list[tuple[int, int]]:
        """The commonest (actual, predicted), where the classes are too many to find them by eye."""
        if len(self.counts) < _FEWEST_CLASSES_FOR_LIST:
            return []
        wrong = (self.counts - np.diag(self.counts.diagonal())).ravel()
        commonest = np.argsort(-wrong, kind="stable")[:_MOST_MISTAKES].tolist()
        return [divmod(cell, len(self.counts)) for cell in commonest if wrong[cell]]

    def _hits_among(self, totals: np.ndarray) -> list[float | None]:
        return [
            hits / total if total else None
            for hits, total in zip(self.counts.diagonal(), totals, strict=True)
        ]


def confusion(manifest: Manifest, evidence: Evidence) -> Confusion | None:
    if not manifest.classes:
        return None
    rows, counts = evidence.rows, np.zeros((len(manifest.classes),) * 2)
    labels = chosen_labels(evidence.answers, manifest.positive, manifest.threshold)
    np.add.at(counts, (rows.targets, labels), rows.weights / rows.weights.mean())
    return Confusion(counts)
