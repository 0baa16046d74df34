"""From coded rows to the standardised matrix that the engine trains on, and back to a forest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.backends.reference.head import linked
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import Feature
from glasswood.evaluate.metrics import deviances
from glasswood.model.forest import Forest
from glasswood.model.terms import Term
from training.base.job import Job
from training.base.kernel import padded
from training.base.terms import Scaling, choose_terms
from training.rows import Rows
from training.trees.ensembles.plan import Ensemble, TreeData
from training.trees.freeze import freeze

_FEWEST_PIXELS = 32
_LEAST_DISPERSION = 1e-9


@dataclass(frozen=True)
class Standardiser:
    job: Job
    terms: tuple[Term, ...]
    center: float = 0.0
    scale: float = 1.0
    """Of a regression's target, so that λ and μ mean the same in any units."""
    dispersion: float = 1.0
    """Under a log link, a constant answer's mean deviance. The weights are divided by it, to the same end."""

    @classmethod
    def of(cls, job: Job, rows: Rows, scaling: Scaling, linear_leaves: bool) -> "Standardiser":
        # A long tail throws up new extremes, where a leaf's slope, fitted on the bulk, is far out.
        terms = choose_terms(job.features, rows.coded, scaling=scaling, cut_tails=linear_leaves)
        center, scale = target_units(rows)
        if not job.power:
            return cls(job, terms, center, scale)
        losses = deviances(np.ones(len(rows)), rows.targets / scale, job.power)
        return cls(
            job, terms, center, scale, max(np.average(losses, weights=rows.weights), _LEAST_DISPERSION)
        )

    def data(self, rows: Rows) -> TreeData:
        x = padded(compute_terms(self.terms, self.job.features, rows.coded))
        targets = rows.targets if self.job.n_classes else (rows.targets - self.center) / self.scale
        return TreeData(
            x, np.array(targets), rows.weights / self.dispersion, self.job.n_classes, self.job.power
        )

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities or values, from sums of leaves."""
        if self.job.n_classes:
            return linked("softmax", scores)
        return self.center + self.scale * linked("exp" if self.job.power else "sum", scores)

    def freeze(self, ensemble: Ensemble) -> Forest:
        if self.job.power:
            return freeze(ensemble, self.terms, 1, float(np.log(self.scale)), 1.0)
        return freeze(ensemble, self.terms, self.job.n_classes or 1, self.center, self.scale)


def target_units(rows: Rows) -> tuple[float, float]:
    """The center and the scale that a target is standardised by.

    Under a log link it is only scaled, to a mean of 1.
    """
    if rows.has_classes:
        return 0.0, 1.0
    if rows.power:
        return 0.0, float(np.average(rows.targets, weights=rows.weights)) or 1.0
    return float(np.float32(rows.targets.mean())), float(rows.targets.std()) or 1.0


def looks_like_pixels(features: Sequence[Feature], coded: np.ndarray) -> bool:
    """Many numbers, most of which span one same range: standardising each would blow up the rare ones."""
    numbers = [place for place, feature in enumerate(features) if feature.categories is None]
    if len(numbers) < _FEWEST_PIXELS:
        return False
    spans = (np.fmax.reduce(coded).astype(np.float64) - np.fmin.reduce(coded))[numbers]
    spans = np.nan_to_num(spans)
    return bool(np.median(spans) >= 0.95 * spans.max())


def has_skewed_numbers(features: Sequence[Feature], coded: np.ndarray) -> bool:
    return any(term.kind == "log" for term in choose_terms(features, coded, scaling="log"))
