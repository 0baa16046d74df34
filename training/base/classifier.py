"""What a classifier adds to the course of a fit: class weights, and the calibrator that undoes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from glasswood.backends.reference.head import calibrated
from glasswood.columns.kinds import features_of
from glasswood.errors import InputError, quoted
from glasswood.model.network import Network
from training.base.calibration import fit_calibrator, fit_leaf_calibrator, fold_into_leaves
from training.base.fitting import CodedEstimator
from training.base.job import BlendedFit, Fit
from training.columns import inputs
from training.rows import Rows


class CodedClassifier(CodedEstimator):
    classes_: np.ndarray
    class_weight: Any
    calibrate: bool | None
    _needs_two_classes = True

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    @property
    def _calibrates(self) -> bool:
        return bool(self.calibrate)

    def _usable(self, rows: Rows) -> Rows:
        rows = super()._usable(rows)
        if self._needs_two_classes and (rows.targets == rows.targets[0]).all():
            only = self.classes_.tolist()[rows.targets[0]]
            raise InputError(f"the training rows hold only one class, {quoted(only)}; two or more are needed")
        return rows

    def _class_weights(self, rows: Rows) -> np.ndarray:
        totals = np.bincount(rows.targets, rows.weights, self._n_classes)
        return inputs.class_weights(self.class_weight, self.classes_, totals)

    def _weighted(self, rows: Rows) -> Rows:
        return super()._weighted(
            replace(rows, weights=rows.weights * self._class_weights(rows)[rows.targets])
        )

    def _unweighted(self, some: Rows, rows: Rows) -> Rows:
        return replace(some, weights=some.weights / self._class_weights(rows)[some.targets])

    def _calibrate(self, rows: Rows, valid: Rows, answers: np.ndarray) -> np.ndarray:
        if not self._calibrates:
            return answers
        class_weights = self._class_weights(rows)
        if self._has_constant_leaves and len(valid):
            network, features = self.parts_[0][1], features_of(self.columns_)
            assert isinstance(network, Network)
            self._leaf_calibrator = fit_leaf_calibrator(network, features, valid, class_weights)
            self._calibrate_leaves()
            return self._raw_answers(valid.coded)
        calibrator = fit_calibrator(answers, valid.targets, valid.weights, class_weights)
        if self._has_constant_leaves:
            self._leaf_calibrator = calibrator
        else:
            self.calibrator_ = calibrator
        return calibrated(calibrator, answers)

    def _keep(self, fit: Fit | BlendedFit, rows: Rows) -> None:
        super()._keep(fit, rows)
        self._calibrate_leaves()

    def _calibrate_leaves(self) -> None:
        weight, network = self.parts_[0]
        if self._leaf_calibrator is not None and isinstance(network, Network):
            self.parts_ = [(weight, fold_into_leaves(network, self._leaf_calibrator))]
