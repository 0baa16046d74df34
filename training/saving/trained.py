"""A fitted model as it is handed over for saving, whoever fitted it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from glasswood.backends.reference.runner import near_a_split
from glasswood.columns.kinds import Column, Label, features_of
from glasswood.errors import InputError, quoted
from glasswood.model.blend import Blend
from glasswood.model.head import Calibrator
from glasswood.model.network import Network
from glasswood.model.profiles import NodeProfiles, Profiles
from glasswood.store.manifest import Distillation
from training.base.estimator import TableEstimator
from training.rows import Rows
from training.saving.profiles import profile_rows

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


def trained_of(estimator: TableEstimator) -> Trained:
    check_is_fitted(estimator)
    classes, rows = classes_of(estimator), estimator.rows_
    probes = rows.sample(CHECKED_ROWS, seed=0).coded
    # Training may have seen no missing cell, and serving will.
    gapped = np.where(np.random.default_rng(0).random(probes.shape) < 0.2, np.float32(np.nan), probes)
    probes = np.concatenate([probes, gapped[: CHECKED_ROWS // 4]])
    features = features_of(estimator.columns_)
    blend = Blend(*map(tuple, zip(*estimator.parts_, strict=True)))
    probes = probes[~near_a_split(blend, features, probes)]
    return Trained(
        columns=estimator.columns_,
        missing=estimator.missing_,
        target=estimator.target_name_,
        classes=classes,
        class_counts=rows.class_counts(len(classes)),
        blend=blend,
        calibrator=estimator.calibrator_,
        profiles=profile_rows(features, rows, estimator.n_rows_, len(classes), estimator.extremes_),
        nodes=rows,
        estimator=type(estimator).__name__,
        settings=estimator.get_params(deep=False) | estimator.settings_,
        curves=estimator.curves_,
        probes=probes,
        answers=estimator.answer_coded(probes),
        layers_end_at_answer=getattr(estimator, "layers_end_at_answer", False)
        or any(isinstance(part, Network) and part.leaves is not None for part in blend.parts),
        distillation=getattr(estimator, "distillation_", None),
    )


def classes_of(estimator: Any) -> tuple[Label, ...]:
    """As Python's own types; none for a regressor."""
    found = getattr(estimator, "classes_", np.empty(0)).tolist()
    classes = tuple(label.item() if isinstance(label, np.generic) else label for label in found)
    for label in classes:
        if not isinstance(label, Label):
            raise InputError(f"the label {quoted(label)} cannot be saved; use text, numbers or booleans")
    return classes
