"""scikit-learn's `fit` and `predict`: from a user's table to coded rows, and back."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, Column
from glasswood.errors import InputError
from glasswood.model.frozen import used_columns
from training.base.classifier import CodedClassifier
from training.base.exposure import column_holding, exposure_values, per_exposure, unshifted
from training.base.fitting import CodedEstimator
from training.base.importance import shuffling_importances
from training.columns import inputs
from training.columns.infer import infer_columns
from training.rows import Rows


class TableEstimator(CodedEstimator):
    """An estimator over a table of any kinds of column, with any cells missing."""

    text: Any

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, exposure: Any = None
    ) -> Self:
        """Fit to an array, a pandas or polars frame, or an Arrow table. A group is held out whole.

        exposure: a column of `X`, by name, by place or as its values. The answer is a rate times that column.
            Given values that are not in `X`, the answer is the rate itself.
        """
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
        if exposure is not None:
            columns, rows, exposure = self._with_exposure(columns, rows, exposure)
        self.fit_coded(columns, DEFAULT_MISSING, rows, exposure=exposure)
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        self.target_name_ = inputs.target_name(y)
        if inputs.has_names(table):
            self.feature_names_in_ = np.array([column.name for column in columns], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """For each column of `X`, its share of how far the answers move when a column is shuffled."""
        check_is_fitted(self)
        used = used_columns(self.encoder_.features, self.blend_, self._head)
        return shuffling_importances(self.answer_coded, self.encoder_, self.rows_, used)

    def _with_exposure(
        self, columns: tuple[Column, ...], rows: Rows, exposure: Any
    ) -> tuple[tuple[Column, ...], Rows, str | None]:
        """Also gives the name of the exposure's column, if it is one."""
        self.check_parameters()
        self._check_exposure()
        if isinstance(exposure, Integral) and 0 <= int(exposure) < len(columns):
            exposure = columns[int(exposure)].name
        elif not isinstance(exposure, str):
            values = exposure_values(exposure, len(rows))
            if (exposure := column_holding(columns, rows.coded, values)) is None:
                rates = per_exposure(rows, np.where(rows.weights > 0, values, 1), self.variance_power)
                return columns, rates, None
        columns, coded = unshifted(columns, rows.coded, exposure)
        return columns, replace(rows, coded=coded), exposure

    def _encode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Targets as `Rows` holds them. A classifier learns `classes_` here."""
        return inputs.target_values(targets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.positive_only = getattr(self, "loss", "squared") != "squared"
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
