"""scikit-learn's `fit` and `predict`: from a user's table to coded rows, and back."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING
from glasswood.errors import InputError
from training.base.fitting import CodedClassifier, CodedEstimator
from training.columns import inputs
from training.columns.infer import infer_columns
from training.rows import Rows


class TableEstimator(CodedEstimator):
    """An estimator over a table of any kinds of column, with any cells missing."""

    text: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to an array, a pandas or polars frame, or an Arrow table. A group is held out whole."""
        table = inputs.checked_table(X, self)
        columns = infer_columns(table, [self.text] if isinstance(self.text, str) else self.text or ())
        if not columns:
            raise InputError("there are no columns to learn from")
        coded = Coder(columns, DEFAULT_MISSING).code(table)
        coded.raise_first()
        n_rows = len(coded.features)
        if n_rows == 0:
            raise InputError("there are no rows to learn from")
        rows = Rows(
            coded.features,
            self._encode_targets(inputs.checked_targets(y, n_rows, self)),
            inputs.checked_weights(sample_weight, n_rows),
            None if groups is None else inputs.group_numbers(groups, n_rows),
            texts=coded.texts,
        )
        self.fit_coded(columns, DEFAULT_MISSING, rows)
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        name = getattr(y, "name", None)
        self.target_name_ = name if name and isinstance(name, str) else None
        if inputs.has_names(table):
            self.feature_names_in_ = np.array([column.name for column in columns], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _encode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Targets as `Rows` holds them. A classifier learns `classes_` here."""
        return inputs.target_values(targets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "parts_")

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = inputs.checked_table(X, self)
        if isinstance(table, np.ndarray) and table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        coded = Coder(self.columns_, self.missing_, self.encoder_).code(table)
        coded.raise_first()
        return self.answer_coded(coded.features)


class TableClassifier(ClassifierMixin, TableEstimator, CodedClassifier):
    def _encode_targets(self, targets: np.ndarray) -> np.ndarray:
        self.classes_, numbers = inputs.class_numbers(targets)
        return numbers

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._predict(X)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class TableRegressor(RegressorMixin, TableEstimator):
    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)[:, 0]
