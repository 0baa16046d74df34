"""`export`: from a fitted estimator, Glasswood's or scikit-learn's, to a model folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from glasswood.backends.reference.runner import near_a_split
from glasswood.columns.kinds import Label
from glasswood.errors import InputError
from glasswood.model.blend import Blend
from glasswood.model.network import Network
from glasswood.store.versions import check_writable, set_current
from training.base.estimator import TableEstimator
from training.encoding.unread import without_unread
from training.saving.export import earlier_positive, save
from training.saving.profiles import profile_rows
from training.saving.trained import CHECKED_ROWS, Trained, classes_of


def export(
    estimator: Any,
    folder: str | os.PathLike[str],
    *,
    X: Any = None,
    y: Any = None,
    target: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    promote: bool = True,
) -> Path:
    """Write the next version into `folder`, make it current unless `promote` is false, and return its path.

    estimator: one of Glasswood's, or a scikit-learn decision tree or random forest.
    X, y: only for a scikit-learn model, which keeps no rows: the training rows, to make its profiles from.
    target: the name of the target's column, for `glasswood evaluate`.
    positive, threshold: with two classes; by default the positive class of the folder's current version, or
        else the rarer class, from a probability of 0.5.

    Nothing is written, and ModelError is raised, if the saved model would disagree with the estimator.
    """
    check_writable(Path(folder))
    if not isinstance(estimator, TableEstimator):
        from training.sklearn_import import from_sklearn

        trained = from_sklearn(estimator, X, y)
    elif X is None and y is None:
        trained = trained_of(estimator)
    else:
        raise InputError("X and y are only for scikit-learn's models; this estimator has kept what it needs")
    positive = earlier_positive(Path(folder), trained.classes) if positive is None else positive
    version = save(trained, Path(folder), target=target, positive=positive, threshold=threshold)
    if promote:
        set_current(version.parent, int(version.name))
    return version


def trained_of(estimator: TableEstimator) -> Trained:
    check_is_fitted(estimator)
    classes, blend = classes_of(estimator), Blend(*map(tuple, zip(*estimator.parts_, strict=True)))
    probes = estimator.rows_.sample(CHECKED_ROWS, seed=0).coded
    # Training may have seen no missing cell, and serving will.
    gapped = np.where(np.random.default_rng(0).random(probes.shape) < 0.2, np.float32(np.nan), probes)
    probes = np.concatenate([probes, gapped[: CHECKED_ROWS // 4]])
    probes = probes[~near_a_split(blend, estimator.encoder_.features, probes)]
    encoder, blend, places = without_unread(estimator.encoder_, blend)
    rows = replace(estimator.rows_, coded=estimator.rows_.coded.take(places, axis=1))
    return Trained(
        columns=encoder.columns,
        encoder=encoder,
        missing=estimator.missing_,
        target=estimator.target_name_,
        classes=classes,
        class_counts=rows.class_counts(len(classes)),
        blend=blend,
        calibrator=estimator.calibrator_,
        profiles=profile_rows(
            encoder.features, rows, estimator.n_rows_, len(classes), estimator.extremes_[places]
        ),
        nodes=rows,
        estimator=type(estimator).__name__,
        settings=estimator.get_params(deep=False) | estimator.settings_,
        curves=estimator.curves_,
        probes=probes.take(places, axis=1),
        answers=estimator.answer_coded(probes),
        layers_end_at_answer=getattr(estimator, "layers_end_at_answer", False)
        or any(isinstance(part, Network) and part.leaves is not None for part in blend.parts),
        distillation=getattr(estimator, "distillation_", None),
    )
