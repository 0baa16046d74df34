"""`auto`: searches for a teacher, teaches a student, and keeps the student unless it is clearly worse."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from glasswood.backends.reference.head import exposed
from glasswood.backends.reference.runner import part_answers
from glasswood.errors import InputError
from glasswood.model.network import Network
from glasswood.store.manifest import Distillation
from training.auto.blend_teacher import BlendTeacher
from training.auto.plan import STUDENT, read_plan
from training.auto.teacher import TeacherSearch
from training.auto.trials import Step, microseconds_per_row
from training.base.estimator import TableClassifier, TableRegressor
from training.base.exposure import ChoosingLoss, as_amounts
from training.base.job import BlendedFit, Job
from training.base.limits import Limit, number, one_of
from training.base.losses import loss_name_of
from training.distillation.course import MOST_CLASSES, Course, shapes, warm_up
from training.distillation.student import Shape
from training.distillation.verdict import falls_short, mean_loss
from training.rows import Rows

_TEACHING_SHARE, _REVISING_SHARE = 0.24, 0.08  # of the time limit
_MOST_CLASSES_UNASKED = 12
_MOST_JUDGED_ROWS = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class _Auto(TeacherSearch):
    _limits: ClassVar[Mapping[str, Limit]] = {
        **TeacherSearch._limits,
        "distill": one_of("auto", "always", "never"),
        "tolerance": number(0, 100),
    }
    layers_end_at_answer = True

    distill: str = "auto"
    tolerance: float = 0.01

    def fit_coded(
        self, columns: Any, missing: Any, rows: Rows, *, refit: bool = True, **options: Any
    ) -> Self:
        self.check_parameters()
        if self.distill == "always" and self._n_classes > MOST_CLASSES:
            raise InputError(
                f"a student can have {MOST_CLASSES} classes at most, and there are {self._n_classes}"
            )
        self.distillation_ = None
        self._course: Course | None = None
        self._split: tuple[Rows, Rows] | None = None
        self._saves_student, self._n_given_rows = False, len(rows)
        if self._shapes():
            warm_up()
        super().fit_coded(columns, missing, rows, refit=False, **options)
        if self._split is not None and self._shapes() and not self.interrupted_:
            self._distil(*self._split)
        elif self.validation_ is not None:
            self._teach_on_all_rows()
            if self._saves_student:
                valid = self.validation_[0]
                self.validation_ = valid, self.answer_coded(valid.coded)
                self._compare(valid, "validation")
        self._split = None
        return self.refit(rows) if refit and self.validation_ is not None else self

    def refit(self, rows: Rows) -> Self:
        student = self.snapshot() if self._saves_student else None
        if student is not None:
            self.parts_, self.calibrator_ = self._teacher.parts, self._teacher.calibrator
            self.settings_ = {"plan": self.settings_["plan"][:-1]}
        super().refit(rows)
        try:
            with self._interruptible():
                self._teach_on_all_rows()
        except KeyboardInterrupt:
            if student is None:
                raise
            self.interrupted_ = True
        if student is not None and self.interrupted_:
            self.restore(student)
            self.notes_.append("Interrupted: this student has not learned from the validation rows.")
        elif self._saves_student and self.distillation_ is None:
            self._compare(self.rows_, "training")
        return self

    def compare_on(self, rows: Rows) -> None:
        if self._course is not None:
            self._compare(replace(rows, coded=self.encoder_.encode(rows.coded, rows.texts)), "held_out")

    def _shapes(self) -> list[Shape]:
        """Those of the students to try. A plan names its own, or has none."""
        if self.distill == "never":
            return []
        if self.plan is not None and (planned := read_plan(self.plan)[1]):
            return planned
        wanted = self.distill == "always" or (self.plan is None and self._n_classes <= _MOST_CLASSES_UNASKED)
        return shapes(self._n_classes, self._n_given_rows) if wanted else []

    def _reserved_share(self) -> float:
        if self.distillation_ is not None:
            return _REVISING_SHARE * self._saves_student
        return (_TEACHING_SHARE + _REVISING_SHARE) * bool(self._shapes())

    def _is_quick_enough(self) -> bool:
        return self._saves_student or super()._is_quick_enough()

    def _search(self, job: Job, train: Rows, valid: Rows) -> BlendedFit:
        self._split = train, valid
        return super()._search(job, train, valid)

    def _distil(self, train: Rows, valid: Rows) -> None:
        """Neither model has learned from `valid`."""
        assert self.validation_ is not None
        valid = self._unweighted(valid, self.rows_).sample(_MOST_JUDGED_ROWS, self.seed_)
        teacher = self._take_teacher()
        expected = teacher(valid.coded)

        def answers(network: Network) -> np.ndarray:
            return part_answers(network, self.encoder_.features, valid.coded)

        def excess(network: Network) -> float:
            if (
                self.max_latency is not None
                and microseconds_per_row(network, self._job(), valid.coded) > self.max_latency
            ):
                return math.inf
            return mean_loss(answers(network), valid) / (mean_loss(expected, valid) or 1e-300) - 1

        course, seconds = Course(self.seed_, self._directions), _TEACHING_SHARE * self.time_limit
        try:
            with self._interruptible(), self._job().progress("Teaching a student", 1):
                course.teach(
                    teacher,
                    self.encoder_,
                    self._unweighted(train, self.rows_),
                    self._shapes(),
                    excess,
                    self.tolerance,
                    seconds,
                )
        except KeyboardInterrupt:
            self.interrupted_ = True
            return
        except InputError as error:
            if self.distill == "always":
                raise
            self.notes_.append(f"No student was taught: {error}.")
            return
        found, self._course = answers(course.network), course
        if not (is_quick := math.isfinite(excess(course.network))):
            self.notes_.append(f"The student takes over {self.max_latency:g} µs a row.")
        is_good = is_quick and not falls_short(found, expected, valid, self.tolerance)
        if is_good or self.distill == "always":
            self._take_student()
            self._keep_validation(valid, found)
        self._compare(as_amounts(valid, self._exposure_place), "validation")

    def _teach_on_all_rows(self) -> None:
        teacher = self._take_teacher()
        if self.interrupted_:
            return
        if self._saves_student and self._course is not None:
            seconds = _REVISING_SHARE * self.time_limit if self._winners else math.inf
            self._course.revise(teacher, self.encoder_, self._learned, seconds)
        elif not self._winners and (self.plan is not None or self.distill == "always") and self._shapes():
            # With no rows to judge on, the student is the one that was asked for.
            self._course = Course(self.seed_, self._directions)
            self._course.teach(teacher, self.encoder_, self._learned, self._shapes()[:1], lambda _: 0.0, 0.0)
        else:
            return
        self._take_student()

    def _take_student(self) -> None:
        assert self._course is not None
        self._saves_student, step = True, Step(STUDENT, settings=msgspec.structs.asdict(self._course.shape))
        self.parts_, self.calibrator_ = [(1.0, self._course.network)], None
        self.settings_ = {"plan": [*self.settings_["plan"], msgspec.to_builtins(step)]}

    def _take_teacher(self) -> BlendTeacher:
        self._teacher = BlendTeacher(self.encoder_.features, self.blend_, self.calibrator_, self._n_classes)
        return self._teacher

    def _compare(self, rows: Rows, origin: Any) -> None:
        """`rows` are encoded, and hold amounts and not rates."""
        assert self._course is not None
        rows, saved = replace(rows, power=self.power_), self._saves_student
        both = (
            self._teacher(rows.coded),
            part_answers(self._course.network, self.encoder_.features, rows.coded),
        )
        teacher, student = (exposed(self._head, rows.coded, answers) for answers in both)
        self.distillation_ = Distillation(
            "student" if saved else "teacher",
            mean_loss(teacher, rows),
            mean_loss(student, rows),
            loss_name_of(rows),
            origin,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class AutoClassifier(TableClassifier, _Auto):
    """Blends the DTNs and forests that help on validation rows, and teaches one small DTN to answer alike.

    That student is the model unless it is clearly more than `tolerance` worse, or `distill` says otherwise.
    `time_limit` is in seconds, and `max_latency` in µs a row on one core. After `fit`, `leaderboard_` has
    the standings, and `settings_["plan"]` the winners: pass that as `plan` to rebuild them with no search.
    """

    class_weight: Any = None
    calibrate: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class AutoRegressor(ChoosingLoss, TableRegressor, _Auto):
    """Blends forests, and teaches one small DTN to answer alike. See `AutoClassifier`."""
