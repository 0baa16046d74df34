"""scikit-learn's histogram boosting."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import treelite
from sklearn.base import is_classifier

from glasswood.columns.cells import native
from training.columns.survey import Survey
from training.importing.foreign import ForeignForest, parsing


class HistogramForest(ForeignForest):
    library = "scikit-learn"

    def __init__(self, estimator: Any) -> None:
        if not isinstance(estimator.loss, str):
            raise self.unsupported("a loss of their own")
        self.names = getattr(estimator, "feature_names_in_", None)
        self.objective, self.settings = estimator.loss, estimator.get_params(deep=False)
        self._named: dict[int, list[object]] = {}
        if estimator.is_categorical_ is not None:
            found = estimator._preprocessor.named_transformers_["encoder"].categories_
            for place, names in zip(np.flatnonzero(estimator.is_categorical_).tolist(), found, strict=True):
                self._named[place] = [native(name) for name in names]
        # treelite takes only whole numbers for categories, so it is shown the model that reads their codes.
        self._inner = copy(estimator)
        self._inner._preprocessor = None
        with parsing(self.library):
            self.trees = treelite.sklearn.import_model(self._inner)

    @property
    def order(self) -> Sequence[int]:
        return sorted(range(self.trees.num_feature), key=lambda place: place not in self._named)

    def categories(self, surveys: Sequence[Survey]) -> Mapping[int, Sequence[object] | None]:
        return self._named

    def predict(self, cells: np.ndarray) -> np.ndarray:
        answer = self._inner.predict_proba if is_classifier(self._inner) else self._inner.predict
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(answer(cells[:, self.order]))
