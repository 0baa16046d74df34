"""The course of every fit: validation rows, class weights, the search, calibration and the refit.

A family supplies `_needs_search`, `_search` and `_fit_settled`, and lists its parameters in
`__init__`, among them `text`, `validation_fraction`, `random_state` and `verbose`, and for a classifier
`class_weight` and `calibrate`. Its `_limits` says which values each may take.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from glasswood.backends.reference.head import calibrated
from glasswood.backends.reference.runner import part_answers
from glasswood.columns.kinds import Column, features_of
from glasswood.errors import InputError, quoted
from glasswood.model.blend import Blend
from glasswood.model.head import Calibrator
from glasswood.model.network import Network
from glasswood.predict.classes import label_text
from training.base.calibration import fit_calibrator, fit_leaf_calibrator, fold_into_leaves
from training.base.job import Aim, BlendedFit, Fit, Job
from training.base.limits import Limit, either, number, one_of, optional, whole
from training.columns import inputs
from training.encoding.fitting import choose_encodings, fit_encodings
from training.rows import Rows, held_out_mask

_FEWEST_VALIDATION_ROWS = 5
_MOST_VALIDATION_ROWS = 50_000
_KEPT_CELLS = 20_000_000
_KEPT_ROWS = 200_000
_GENERATOR: Limit = "a RandomState", lambda value: isinstance(value, np.random.RandomState)
_SHARED_LIMITS = {
    "text": (
        "a column's name, a list of names, or None",
        lambda value: (
            isinstance(value, str | None)
            or (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value))
        ),
    ),
    "validation_fraction": number(0.01, 0.5),
    "calibrate": one_of(True, False),
    "random_state": optional(either(whole(0, 2**32 - 1), _GENERATOR)),
}


class CodedEstimator(BaseEstimator, ABC):
    """An estimator over rows that are coded already.

    After `fit`, `settings_` holds the parameters as settled on validation rows, and `loss_curve_` the
    training objective by iteration. These are for `export` and `train`, and are not public:

    - `columns_`, `missing_`, `encoder_`: how cells are read, and what is derived from them.
    - `parts_`: the frozen parameters, as (weight, part) pairs. `calibrator_`: None unless calibrated.
    - `curves_`: the training and validation objectives.
    - `rows_`: coded training rows (a sample, if they are very many), which `export` summarises.
      `extremes_`: each feature's least and greatest value, in all the rows.
    - `validation_`: the validation rows and the answers for them, or None.
    - `notes_`: what the user should be told. `interrupted_`: whether it was asked to stop, and kept a model.
    """

    _limits: ClassVar[Mapping[str, Limit]] = {}

    _crosses_columns = False
    """Whether it also learns target means of several columns together."""

    target_name_: str | None = None
    device_ = "cpu"
    notes_: Sequence[str] = ()
    interrupted_ = False
    validation_fraction: float
    random_state: Any
    verbose: bool

    @abstractmethod
    def _needs_search(self) -> bool:
        """Whether any setting is left to be chosen on validation rows."""

    @abstractmethod
    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit | BlendedFit:
        """The best fit to `train`, judged on `valid`. Weights have mean 1 and include the class weights."""

    @abstractmethod
    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit | BlendedFit:
        """Fit with what a search chose; `settings` is empty if there was none, or too few rows for one."""

    def fit_coded(
        self,
        columns: Sequence[Column],
        missing: Sequence[str],
        rows: Rows,
        *,
        refit: bool = True,
        aim: Aim | None = None,
    ) -> Self:
        """`fit` for rows of source features. A classifier's `classes_` must be set first.

        Without `refit`, the model has not learned from the validation rows until `refit` is called.
        """
        self.check_parameters()
        self.columns_, self.missing_ = tuple(columns), tuple(missing)
        self.n_features_in_ = len(columns)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        self.settings_: dict[str, Any] = {}
        self.curves_: dict[str, list[float]] = {}
        self.validation_: tuple[Rows, np.ndarray] | None = None
        self.calibrator_: Calibrator | None = None
        self._leaf_calibrator: Calibrator | None = None
        self._has_chosen_encodings = False
        given = rows = self._usable(rows)
        held = self._validation_mask(rows)
        if held is None:
            self._calibrate(rows, rows.take(np.arange(0)), np.empty((0, self._n_classes)))
            return self.refit(rows)
        rows = self._encoded_apart(rows, held)
        job, weighted = self._job(aim), self._weighted(rows)
        train, valid = weighted.take(~held), rows.take(held)
        if self._needs_search():
            fit = self._search(job, train, weighted.take(held))
        else:
            fit = self._fit_settled(job, train, {})
        self._keep(fit, rows)
        if isinstance(fit, BlendedFit) and fit.validation is not None:
            valid, answers = self._unweighted(fit.validation[0], rows), fit.validation[1]
        else:
            answers = self._raw_answers(valid.coded)
        self.validation_ = (valid, self._calibrate(rows, valid, answers))
        return self.refit(given) if refit else self

    def refit(self, rows: Rows) -> Self:
        """Learn from all these coded rows, keeping the settings and the calibrator."""
        rows = self._encoded(self._usable(rows))
        self._keep(self._fit_settled(self._job(), self._weighted(rows), self.settings_), rows)
        return self

    def snapshot(self) -> dict[str, Any]:
        """What `restore` needs to undo a refit, which changes no attribute in place but the notes."""
        kept = {name: value for name, value in vars(self).items() if name != "interrupted_"}
        return kept | {"notes_": list(self.notes_)}

    def restore(self, snapshot: dict[str, Any]) -> None:
        for name, value in snapshot.items():
            setattr(self, name, value)

    def compare_on(self, rows: Rows) -> None:
        """One that has both a teacher and a student records their losses on these held-out rows."""

    def put_off_stop(self) -> bool:
        """Called from a signal's handler. True if it has a model to keep, and will finish with that."""
        return False

    def check_parameters(self) -> None:
        limits = {**_SHARED_LIMITS, **self._limits}
        for name, value in self.get_params(deep=False).items():
            if name in limits and not limits[name][1](value):
                raise InputError(f"{name} must be {limits[name][0]}, got {quoted(value)}")

    def answer_rows(self, rows: Rows) -> np.ndarray:
        """`answer_coded` for rows of source features."""
        return self.answer_coded(self.encoder_.encode(rows.coded, rows.texts))

    def answer_coded(self, coded: np.ndarray) -> np.ndarray:
        """[rows, outputs]: calibrated probabilities, or the one value."""
        return calibrated(self.calibrator_, self._raw_answers(coded))

    @property
    def _n_classes(self) -> int:
        return 0

    @property
    def _calibrates(self) -> bool:
        return False

    @property
    def _has_constant_leaves(self) -> bool:
        """Whether it fits one network whose answer is membership times leaves, with nothing after that."""
        return False

    def _calibrate(self, rows: Rows, valid: Rows, answers: np.ndarray) -> np.ndarray:
        """Returns the answers as calibrated. Only a classifier has anything to calibrate."""
        return answers

    def _usable(self, rows: Rows) -> Rows:
        return rows if rows.weights.all() else rows.take(rows.weights > 0)

    def _encoded(self, rows: Rows) -> Rows:
        """Fits the encodings to these rows, and gives them cross-fitted. The first call chooses which."""
        labels = [label_text(label) for label in getattr(self, "classes_", np.empty(0)).tolist()]
        if self._has_chosen_encodings:
            self.encoder_, rows = fit_encodings(self.columns_, rows, labels, self.seed_)
        else:
            self.encoder_, rows = choose_encodings(
                self.columns_, rows, labels, self.seed_, crossed=self._crosses_columns
            )
        self.columns_, self._has_chosen_encodings = self.encoder_.columns, True
        return rows

    def _encoded_apart(self, rows: Rows, held: np.ndarray) -> Rows:
        """The held rows are encoded as new rows would be."""
        train, valid = self._encoded(rows.take(~held)), rows.take(held)
        if not self.encoder_.learned:
            return replace(rows, texts=None)
        coded = np.empty((len(rows), train.coded.shape[1]), np.float32)
        coded[~held], coded[held] = train.coded, self.encoder_.encode(valid.coded, valid.texts)
        return replace(rows, coded=coded, texts=None)

    def _weighted(self, rows: Rows) -> Rows:
        return replace(rows, weights=rows.weights / rows.weights.mean())

    def _unweighted(self, some: Rows, rows: Rows) -> Rows:
        """Some of `_weighted(rows)`, without the class weights again."""
        return some

    def _job(self, aim: Aim | None = None) -> Job:
        return Job(features_of(self.columns_), self._n_classes, self.seed_, bool(self.verbose), aim=aim)

    def _validation_mask(self, rows: Rows) -> np.ndarray | None:
        if not (self._needs_search() or self._calibrates):
            return None
        fraction = min(self.validation_fraction, _MOST_VALIDATION_ROWS / len(rows))
        held = held_out_mask(rows, fraction, self.seed_)
        return held if held.sum() >= _FEWEST_VALIDATION_ROWS else None

    def _keep(self, fit: Fit | BlendedFit, rows: Rows) -> None:
        blend = fit.blend if isinstance(fit, BlendedFit) else Blend((1.0,), (fit.part,))
        self.parts_ = list(zip(blend.weights, blend.parts, strict=True))
        self.settings_ = self.settings_ | fit.settings
        # The search's curves stay, since they alone show training and validation side by side.
        if "validation" not in self.curves_:
            self.curves_ = fit.curves
        self.loss_curve_ = fit.curves.get("training", [])
        self.n_rows_ = len(rows)
        self.extremes_ = np.column_stack([np.fmin.reduce(rows.coded), np.fmax.reduce(rows.coded)])
        self.rows_ = rows.sample(min(_KEPT_ROWS, _KEPT_CELLS // rows.coded.shape[1]), self.seed_)

    def _raw_answers(self, coded: np.ndarray) -> np.ndarray:
        features = features_of(self.columns_)
        return np.sum(
            [weight * part_answers(part, features, coded) for weight, part in self.parts_],
            axis=0,
        )


class CodedClassifier(CodedEstimator):
    """Adds class weights, and the calibrator that undoes them."""

    classes_: np.ndarray
    class_weight: Any
    calibrate: bool | None

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    @property
    def _calibrates(self) -> bool:
        return bool(self.calibrate)

    def _usable(self, rows: Rows) -> Rows:
        rows = super()._usable(rows)
        if (rows.targets == rows.targets[0]).all():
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
