"""From coded rows to the standardised matrix that the engine trains on, and back to a forest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import Feature
from glasswood.model.forest import Forest
from glasswood.model.terms import Term
from training.base.job import Job
from training.base.kernel import padded
from training.base.terms import Scaling, choose_terms
from training.rows import Rows
from training.trees.ensembles.plan import Ensemble, TreeData
from training.trees.freeze import freeze

_FEWEST_PIXELS = 32


@dataclass(frozen=True)
class Standardiser:
    job: Job
    terms: tuple[Term, ...]
    center: float = 0.0
    scale: float = 1.0
    """Of a regression's target, so that λ and μ mean the same in any units."""

    @classmethod
    def of(cls, job: Job, rows: Rows, scaling: Scaling, linear_leaves: bool) -> "Standardiser":
        # A long tail throws up new extremes, where a leaf's slope, fitted on the bulk, is far out.
        terms = choose_terms(job.features, rows.coded, scaling=scaling, cut_tails=linear_leaves)
        if job.n_classes:
            return cls(job, terms)
        return cls(job, terms, float(np.float32(rows.targets.mean())), float(rows.targets.std()) or 1.0)

    def data(self, rows: Rows) -> TreeData:
        x = padded(compute_terms(self.terms, self.job.features, rows.coded))
        targets = rows.targets if self.job.n_classes else (rows.targets - self.center) / self.scale
        return TreeData(x, np.array(targets), np.array(rows.weights), self.job.n_classes)

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities or values, from sums of leaves."""
        return softmax(scores, axis=1) if self.job.n_classes else self.center + self.scale * scores

    def freeze(self, ensemble: Ensemble) -> Forest:
        return freeze(ensemble, self.terms, self.job.n_classes or 1, self.center, self.scale)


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
