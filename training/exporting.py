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
from glasswood.model.network import Network
from glasswood.store.paths import folder_at
from glasswood.store.versions import check_writable, set_current
from training.base.estimator import TableEstimator
from training.encoding.unread import without_unread
from training.rows import Rows
from training.saving.export import earlier_positive, save
from training.saving.intervals import fit_intervals
from training.saving.lineage import lineage_in_memory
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
) -> Path | str:
    """Write the next version into `folder`, make it current unless `promote` is false, and return its path.

    estimator: one of Glasswood's, LightGBM's or XGBoost's; scikit-learn's tree, forest or histogram boosting;
        or a fitted search over any of these, whose best estimator is taken.
    folder: a path, or an fsspec URL, for which the version's URL is returned.
    X, y: only for another library's model, which keeps no rows: the training rows, for its profiles.
    target: the name of the target's column, for `glasswood evaluate`.
    positive, threshold: with two classes; by default the positive class of the folder's current version, or
        else the rarer class (the second, for a monotone model), from a probability of 0.5.

    Nothing is written, and ModelError is raised, if the saved model would disagree with the estimator.
    """
    out = folder_at(folder)
    check_writable(out)
    if hasattr(estimator, "refit") and hasattr(estimator, "cv") and not hasattr(estimator, "best_estimator_"):
        raise InputError(f"this {type(estimator).__name__} has no best estimator; fit it, with refit=True")
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, TableEstimator):
        from training.sklearn_import import from_sklearn

        trained = from_sklearn(estimator, X, y)
    elif X is None and y is None:
        trained = trained_of(estimator)
    else:
        raise InputError("X and y are only for other libraries' models; this one has kept what it needs")
    positive = earlier_positive(out, trained.classes) if positive is None else positive
    if positive is None and trained.directions and trained.classes:
        positive = trained.classes[1]  # the one that `monotonic_cst` speaks of
    lineage = lineage_in_memory(trained.profiles.rows)
    version = save(trained, out, target=target, positive=positive, threshold=threshold, lineage=lineage)
    if promote:
        set_current(version.parent, int(version.name))
    return version if isinstance(version, Path) else version.url


def trained_of(estimator: TableEstimator, unseen: tuple[Rows, np.ndarray] | None = None) -> Trained:
    """`unseen`: rows, and the answers that it gave them before it learned from them. A regression's
    intervals are made from these, or else from its validation rows.
    """
    check_is_fitted(estimator)
    distillation = estimator.distillation_
    has_labels = distillation is None or distillation.against == "labels"
    unseen = (unseen or estimator.validation_) if has_labels else None
    classes, blend = classes_of(estimator), estimator.blend_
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
        layers_end_at_answer=estimator.layers_end_at_answer
        or bool(estimator.power_)  # the nodes' mean outcomes are amounts, which already hold the exposure
        or any(isinstance(part, Network) and part.leaves is not None for part in blend.parts),
        distillation=distillation,
        directions=dict(estimator.monotone_),
        variance_power=estimator.power_,
        exposure=estimator.exposure_,
        intervals=unseen and fit_intervals(encoder.columns, *unseen),
    )
