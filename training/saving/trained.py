"""A fitted model as it is handed over for saving, whoever fitted it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import Column, Label
from glasswood.errors import InputError, quoted
from glasswood.model.blend import Blend
from glasswood.model.head import Calibrator
from glasswood.model.intervals import Intervals
from glasswood.model.profiles import NodeProfiles, Profiles
from glasswood.store.fingerprints import Fingerprints
from glasswood.store.manifest import Distillation
from training.rows import Rows

CHECKED_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Trained:
    columns: tuple[Column, ...]
    missing: tuple[str, ...]
    target: str | None
    classes: tuple[Label, ...]
    class_counts: np.ndarray
    """Which class is the rarer, and so by default the positive one, is told from these."""
    blend: Blend
    calibrator: Calibrator | None
    profiles: Profiles
    nodes: NodeProfiles | Rows
    """Or the rows to make them from, which takes the compiled graph."""
    estimator: str
    settings: dict[str, Any]
    curves: dict[str, list[float]]
    probes: np.ndarray
    """Coded rows on which the saved model must give `answers`. They are not stored."""
    answers: np.ndarray
    layers_end_at_answer: bool = False
    """Whether each layer's estimate is to be the answer so far. This needs `nodes` to be rows."""
    distillation: Distillation | None = None
    encoder: Encoder | None = None
    directions: dict[str, int] = field(default_factory=dict)
    """1 or -1 by column, for the last output. Saving proves them from the parameters."""
    variance_power: float = 0.0
    exposure: str | None = None
    intervals: Intervals | None = None
    fingerprints: Fingerprints | None = None
    """Of every row that it learned from."""


def classes_of(estimator: Any) -> tuple[Label, ...]:
    """As Python's own types; none for a regressor."""
    found = getattr(estimator, "classes_", np.empty(0)).tolist()
    classes = tuple(label.item() if isinstance(label, np.generic) else label for label in found)
    for label in classes:
        if not isinstance(label, Label):
            raise InputError(f"the label {quoted(label)} cannot be saved; use text, numbers or booleans")
    return classes
