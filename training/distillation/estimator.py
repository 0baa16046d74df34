"""A student of a model that was fitted elsewhere, as an estimator that `export` can save."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from glasswood.backends.reference.runner import part_answers
from glasswood.errors import InputError
from glasswood.evaluate.metric_names import loss_name
from glasswood.model.network import Network
from glasswood.store.manifest import Distillation
from training.base.directions import KeepingOrder
from training.base.estimator import TableClassifier, TableEstimator, TableRegressor
from training.base.exposure import ChoosingLoss
from training.base.job import Fit, Job
from training.base.limits import Limit, number
from training.base.losses import loss_name_of
from training.distillation.course import MOST_CLASSES, Course, shapes, warm_up
from training.distillation.lessons import Teacher
from training.distillation.verdict import loss_against_teacher, mean_loss
from training.rows import Rows

_TEACHING_SHARE = 0.65

Oracle = Callable[[np.ndarray], np.ndarray]
"""The teacher's answers, [rows, outputs], for rows given as donors among all the rows of the table."""


@dataclass(kw_only=True, eq=False, repr=False)
class _Student(KeepingOrder, TableEstimator):
    _limits: ClassVar[Mapping[str, Limit]] = {"tolerance": number(0, 100), "time_limit": number(1, 1e7)}
    _crosses_columns = True

    tolerance: float = 0.01
    time_limit: float = 60.0
    validation_fraction: float = 0.2
    text: Any = None
    random_state: Any = None
    verbose: bool = True

    def inherit(self, directions: Mapping[Any, int], power: float) -> None:
        """Takes on its teacher's monotone columns and loss."""
        self.monotonic_cst = dict(directions) or None
        if power:
            self.set_params(loss=loss_name(power), **({"tweedie_power": power} if 1 < power < 2 else {}))

    def set_teacher(self, oracle: Oracle, n_rows: int, n_columns: int, *, has_labels: bool) -> np.ndarray:
        """Comes before `fit`, and gives the teacher's answers for the table."""
        self._oracle: Oracle | None = oracle
        self._has_labels = has_labels
        self._taught = oracle(np.arange(n_rows)[:, None].repeat(n_columns, axis=1))
        if (n_classes := self._taught.shape[1]) > MOST_CLASSES:
            raise InputError(f"a student can have {MOST_CLASSES} classes at most, and there are {n_classes}")
        if self.variance_power and self._taught.min() < 0:
            raise InputError("under a log link the teacher's answers must not be negative")
        return self._taught

    def with_answers(self, rows: Rows) -> Rows:
        """`rows` are the whole table's."""
        return replace(rows, taught=self._taught, places=np.arange(len(rows)))

    def drop_teacher(self) -> None:
        """Lets go of the teacher, so that the estimator can be pickled."""
        self._oracle = None

    def fit_coded(self, columns: Any, missing: Any, rows: Rows, **options: Any) -> Self:
        if getattr(self, "_oracle", None) is None:
            raise InputError("a student is fitted by training.distill, which is given its teacher")
        self._course: Course | None = None
        warm_up()
        return super().fit_coded(
            columns, missing, rows if rows.places is not None else self.with_answers(rows), **options
        )

    def compare_on(self, rows: Rows) -> None:
        self._compare(self.answer_rows(rows), replace(rows, power=self.power_), "held_out")

    def _needs_search(self) -> bool:
        return True

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        def excess(network: Network) -> float:
            teacher, student = self._losses(part_answers(network, job.features, valid.coded), valid)
            if valid.has_classes or self._has_labels:
                return student / (teacher or 1e-300) - 1
            # With no labels the teacher makes no error, so the spread of its answers stands in for one.
            mean = np.average(valid.targets, weights=valid.weights)
            spread = mean_loss(np.full((len(valid), 1), mean), valid) or 1
            return student / spread if valid.power else math.hypot(1, student / spread) - 1

        self._course, seconds = Course(job.seed, job.monotone), _TEACHING_SHARE * self.time_limit
        with job.progress("Teaching a student", 1):
            self._course.teach(
                self._teacher_of(train),
                self.encoder_,
                train,
                shapes(job.n_classes, len(train)),
                excess,
                self.tolerance,
                seconds,
            )
        self._compare(part_answers(self._course.network, job.features, valid.coded), valid, "validation")
        return Fit(self._course.network, curves={"training": self._course.loss_curve})

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        if self._course is not None:
            self._course.revise(
                self._teacher_of(rows), self.encoder_, rows, (1 - _TEACHING_SHARE) * self.time_limit
            )
        else:  # too few rows to choose among students
            self._course, smallest = Course(job.seed, job.monotone), shapes(job.n_classes, len(rows))[:1]
            self._course.teach(
                self._teacher_of(rows), self.encoder_, rows, smallest, lambda _: 0.0, 0.0, self.time_limit
            )
            self._compare(part_answers(self._course.network, job.features, rows.coded), rows, "training")
        return Fit(self._course.network, curves={"training": self._course.loss_curve})

    def _teacher_of(self, rows: Rows) -> Teacher:
        oracle, places = self._oracle, rows.places
        assert oracle is not None and places is not None
        if (exposures := rows.exposures) is None:
            return lambda _coded, donors: oracle(places[donors])
        column = [column.name for column in self.columns_].index(self.exposure_ or "")
        return lambda _coded, donors: oracle(places[donors]) / exposures[donors[:, [column]]]

    def _losses(self, answers: np.ndarray, rows: Rows) -> tuple[float, float]:
        """The teacher's and the student's: against the labels, or else against the teacher's answers."""
        assert rows.taught is not None
        loss = mean_loss if self._has_labels else loss_against_teacher
        return loss(rows.taught, rows), loss(answers, rows)

    def _compare(self, answers: np.ndarray, rows: Rows, origin: Any) -> None:
        losses, metric = self._losses(answers, rows), loss_name_of(rows)
        self.distillation_ = Distillation(
            "student", *losses, metric, origin, "labels" if self._has_labels else "teacher"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class StudentClassifier(TableClassifier, _Student):
    """What `training.distill` gives for a classifier."""

    class_weight = None
    calibrate = False
    _needs_two_classes = False  # it learns the teacher's probabilities, and a rare class may have no row

    def _encode_targets(self, targets: np.ndarray) -> np.ndarray:
        """`classes_` are the teacher's, whichever of them these rows have."""
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        for label in set(targets.tolist()) - places.keys():
            raise InputError(f"y has the label {label!r}, which is not one of the teacher's classes")
        return np.array([places[label] for label in targets.tolist()], np.int64)


@dataclass(kw_only=True, eq=False, repr=False)
class StudentRegressor(ChoosingLoss, TableRegressor, _Student):
    """What `training.distill` gives for a regressor."""
