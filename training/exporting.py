"""`export`: from a fitted estimator, Glasswood's or scikit-learn's, to a model folder."""

import os
from pathlib import Path
from typing import Any

from glasswood.columns.kinds import Label
from glasswood.errors import InputError
from glasswood.store.versions import check_writable, set_current
from training.base.estimator import TableEstimator
from training.saving.export import save
from training.saving.trained import trained_of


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
    positive, threshold: with two classes; by default the rarer class, from a probability of 0.5.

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
    version = save(trained, Path(folder), target=target, positive=positive, threshold=threshold)
    if promote:
        set_current(version.parent, int(version.name))
    return version
