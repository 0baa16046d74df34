"""The course of every fit: validation rows, encodings, the search and the refit.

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

from glasswood.backends.reference.head import calibrated, exposed
from glasswood.backends.reference.runner import part_answers
from glasswood.columns.kinds import Column, features_of
from glasswood.errors import InputError, quoted
from glasswood.evaluate.metric_names import LOSSES, VARIANCE_POWERS, loss_name
from glasswood.model.blend import Blend
from glasswood.model.head import Calibrator, Head
from glasswood.predict.classes import label_text
from glasswood.store.manifest import Distillation
from training.base.directions import DIRECTIONS, read_directions
from training.base.exposure import as_amounts, as_rates, check_targets, exposure_column, feature_place
from training.base.job import Aim, BlendedFit, Fit, Job
from training.base.limits import Limit, either, number, one_of, optional, whole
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
    "monotonic_cst": optional(DIRECTIONS),
    "loss": one_of(*LOSSES),
    "tweedie_power": number(1.01, 1.99),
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
    - `monotone_`: 1 or -1 by column name, for the last output. `power_`: the loss's variance power.
      `exposure_`: the name of the column that the parts' rate is multiplied by, or None.
    - `distillation_`: a teacher's and its student's losses, or None if no student was taught.
    - `notes_`: what the user should be told. `interrupted_`: whether it was asked to stop, and kept a model.
    """

    _limits: ClassVar[Mapping[str, Limit]] = {}

    _crosses_columns = False
    """Whether it also learns target means of several columns together."""

    layers_end_at_answer = False
    """Whether each layer's estimate is to be the answer so far, whatever its parts."""

    monotone_: Mapping[str, int] = {}
    power_ = 0.0
    exposure_: str | None = None
    target_name_: str | None = None
    device_ = "cpu"
    notes_: Sequence[str] = ()
    interrupted_ = False
    distillation_: Distillation | None = None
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
        exposure: str | None = None,
    ) -> Self:
        """`fit` for rows of source features. A classifier's `classes_` must be set first.

        Without `refit`, the model has not learned from the validation rows until `refit` is called.
        `exposure` names a column, which must be `unshifted`.
        """
        self.check_parameters()
        self.columns_, self.missing_ = tuple(columns), tuple(missing)
        self.n_features_in_ = len(columns)
        self._read_form(exposure)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        self.settings_: dict[str, Any] = {}
        self.curves_: dict[str, list[float]] = {}
        self.validation_: tuple[Rows, np.ndarray] | None = None
        self.calibrator_: Calibrator | None = None
        self._leaf_calibrator: Calibrator | None = None
        self._has_chosen_encodings = False
        given, rows = rows, self._learnable(rows)
        held = self._validation_mask(rows)
        if held is None:
            self._calibrate(rows, rows.take(np.arange(0)), np.empty((0, self._n_classes)))
            return self.refit(given)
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
        self._keep_validation(valid, self._calibrate(rows, valid, answers))
        return self.refit(given) if refit else self

    def refit(self, rows: Rows) -> Self:
        """Learn from all these coded rows, keeping the settings and the calibrator."""
        rows = self._encoded(self._learnable(rows))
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
        return exposed(self._head, coded, calibrated(self.calibrator_, self._raw_answers(coded)))

    @property
    def blend_(self) -> Blend:
        weights, parts = zip(*self.parts_, strict=True)
        return Blend(weights, parts)

    @property
    def _head(self) -> Head:
        return Head(self.blend_.links, self._n_classes, self.calibrator_, exposure=self._exposure_place)

    @property
    def _exposure_place(self) -> int | None:
        return None if self.exposure_ is None else feature_place(self.columns_, self.exposure_)

    @property
    def variance_power(self) -> float:
        """That of its `loss`, which is known before the fit."""
        loss = getattr(self, "loss", "squared")
        return VARIANCE_POWERS.get(loss, float(getattr(self, "tweedie_power", 0)))

    def _check_exposure(self) -> None:
        if not self.variance_power:
            advice = "" if hasattr(self, "loss") else f", which {type(self).__name__} does not have"
            raise InputError(
                f"an exposure needs a regression with the poisson, gamma or tweedie loss{advice}"
            )

    def _read_form(self, exposure: str | None) -> None:
        """Sets what the user has said about the answer: its directions, its loss and its exposure."""
        columns, self.power_, self.exposure_ = self.columns_, self.variance_power, None
        self._directions = read_directions(getattr(self, "monotonic_cst", None), columns, self._n_classes)
        self.monotone_ = {columns[place].name: sign for place, sign in self._directions.items()}
        if exposure is not None:
            self._check_exposure()
            column = exposure_column(columns, exposure)
            assert not column.offset
            if column.name in self.monotone_:
                raise InputError(f"{quoted(column.name)} is the exposure, which takes no direction")
            self.exposure_ = column.name

    def _learnable(self, rows: Rows) -> Rows:
        """The rows as a family takes them. With an exposure they hold rates, as all do from here on."""
        rows = self._usable(rows)
        if not self.power_:
            return rows
        check_targets(rows.targets, self.power_)
        if not rows.targets.any():
            raise InputError(f"the {loss_name(self.power_)} loss needs a target above 0, and all are 0")
        rows, place = replace(rows, power=self.power_), self._exposure_place
        return rows if place is None else as_rates(rows, place, self.power_)

    def _keep_validation(self, valid: Rows, answers: np.ndarray) -> None:
        self.validation_ = as_amounts(valid, self._exposure_place), valid.exposed(answers)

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
                self.columns_,
                rows,
                labels,
                self.seed_,
                crossed=self._crosses_columns,
                uncrossed=self._directions,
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
        return Job(
            features_of(self.columns_),
            self._n_classes,
            self.seed_,
            bool(self.verbose),
            aim=aim,
            monotone=self._directions,
            power=self.power_,
        )

    def _validation_mask(self, rows: Rows) -> np.ndarray | None:
        if not (self._needs_search() or self._calibrates):
            return None
        fraction = min(self.validation_fraction, _MOST_VALIDATION_ROWS / len(rows))
        held = held_out_mask(rows, fraction, self.seed_)
        return held if held.sum() >= _FEWEST_VALIDATION_ROWS else None

    def _keep(self, fit: Fit | BlendedFit, rows: Rows) -> None:
        self.parts_ = fit.parts if isinstance(fit, BlendedFit) else [(1.0, fit.part)]
        self.settings_ = self.settings_ | fit.settings
        # The search's curves stay, since they alone show training and validation side by side.
        if "validation" not in self.curves_:
            self.curves_ = fit.curves
        self.loss_curve_ = fit.curves.get("training", [])
        self.n_rows_ = len(rows)
        self.extremes_ = rows.extremes()
        if rows.exposures is not None:
            self.extremes_[self._exposure_place] = rows.exposures.min(), rows.exposures.max()
        self._learned = rows.sample(min(_KEPT_ROWS, _KEPT_CELLS // rows.coded.shape[1]), self.seed_)
        self.rows_ = as_amounts(self._learned, self._exposure_place)

    def _raw_answers(self, coded: np.ndarray) -> np.ndarray:
        features = features_of(self.columns_)
        return np.sum(
            [weight * part_answers(part, features, coded) for weight, part in self.parts_],
            axis=0,
        )
