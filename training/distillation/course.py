"""Teaches students of rising size, and keeps the first that is good enough."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from glasswood.backends.slices import usable_cores
from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import NumberColumn
from glasswood.model.monotone import term_signs
from glasswood.model.network import Network
from training.distillation.curves import Curve
from training.distillation.freezing import freeze
from training.distillation.ladder import LadderStudent
from training.distillation.lessons import Answered, Lessons, Teacher, ask
from training.distillation.selection import choose_curves
from training.distillation.student import Shape, Student
from training.rows import Rows
from training.threads import one_blas_thread

MOST_CLASSES = 32

_ASKING_SHARE = 0.2
_FREEZING_SHARE = 0.08
_REVISION_STEPS, _REVISION_RATE = 0.4, 0.4  # of the first lessons'
_FEW_ROWS = 1000
_HOPELESS = 0.3
_MOST_ORDERING_ROWS = 50_000

Excess = Callable[[Network], float]
"""How much more a student loses than its teacher, as a share of the teacher's loss."""


def shapes(n_classes: int, n_rows: int) -> list[Shape]:
    """The most readable first. Every class needs nodes of its own, and few rows bear no large student."""
    steps = 2500 if n_rows < _FEW_ROWS else 4000
    small = [Shape(6, max(12, 2 * n_classes), 5, steps), Shape(8, max(16, 2 * n_classes), 8, steps)]
    return small if n_rows < _FEW_ROWS else [*small, Shape(12, max(16, 3 * n_classes), 8, 2 * steps)]


@dataclass(frozen=True)
class _Units:
    center: float = 0.0
    scale: float = 1.0


class Course:
    """After `teach`, `network` is the chosen student, and `shape` what it was trained as."""

    def __init__(self, seed: int, monotone: Mapping[int, int] | None = None) -> None:
        """With directions, by the column's place, every student is a ladder."""
        self._seed, self._monotone = seed, monotone or {}

    @one_blas_thread
    def teach(
        self,
        teacher: Teacher,
        encoder: Encoder,
        rows: Rows,
        tried: Sequence[Shape],
        excess: Excess,
        tolerance: float,
        seconds: float = math.inf,
    ) -> None:
        """Chooses the first of `tried` whose excess is within `tolerance`, else the best."""
        start, features = time.monotonic(), encoder.features
        answered = ask(teacher, encoder, rows, self._seed, start + _ASKING_SHARE * seconds)
        if rows.power:
            self._units = _Units(0.0, float(answered.answers.mean()) or 1.0)
        elif answered.answers.shape[1] == 1:
            self._units = _Units(
                float(answered.answers.mean()), float(answered.answers.std(dtype=float)) or 1.0
            )
        else:
            self._units = _Units()
        curves = choose_curves(features, answered)
        reads = [frozenset(features[curve.feature].columns) for curve in curves]
        signs = [term_signs(curve.terms, features, self._monotone) for curve in curves]
        lessons, stop = self._lessons(curves, answered), Event()
        end = start + (1 - _FREEZING_SHARE) * seconds
        # With two cores, the largest has one to itself.
        n_threads = min(usable_cores(), len(tried))
        in_turn = tried[: len(tried) - n_threads + 1]

        def learn(shape: Shape) -> tuple[float, Student, Network] | None:
            if stop.is_set():
                return None
            waiting = in_turn[in_turn.index(shape) :] if shape in in_turn else [shape]
            share = shape.work / sum(each.work for each in waiting)
            given = shape, curves, reads, lessons, self._seed
            student = LadderStudent(*given, signs) if self._monotone else Student(*given)
            student.learn(lessons, shape.steps, share * (end - time.monotonic()), stop)
            if stop.is_set():
                return None
            network = self._frozen(student, encoder, answered, rows)
            return excess(network), student, network

        results = []
        with ThreadPoolExecutor(n_threads) as pool:
            try:
                aside = {shape: pool.submit(learn, shape) for shape in tried[len(in_turn) :]}
                for shape in tried:
                    result = aside[shape].result() if shape in aside else learn(shape)
                    assert result is not None
                    results.append(result)
                    if result[0] <= tolerance or (
                        len(results) > 1 and min(each[0] for each in results) > _HOPELESS
                    ):
                        break
            finally:
                stop.set()
        _, self._student, self.network = min(results, key=lambda result: result[0])

    @property
    def shape(self) -> Shape:
        return self._student.shape

    @property
    def loss_curve(self) -> list[float]:
        return self._student.loss_curve

    @one_blas_thread
    def revise(self, teacher: Teacher, encoder: Encoder, rows: Rows, seconds: float = math.inf) -> None:
        """The chosen student goes on, with the columns that it has, under a teacher that knows more rows."""
        start, student = time.monotonic(), self._student
        answered = ask(teacher, encoder, rows, self._seed, start + 2 * _ASKING_SHARE * seconds)
        lessons = self._lessons(student.curves, answered)
        left = start + (1 - 2 * _FREEZING_SHARE) * seconds - time.monotonic()
        student.learn(lessons, round(_REVISION_STEPS * student.shape.steps), left, Event(), _REVISION_RATE)
        self.network = self._frozen(student, encoder, answered, rows)

    def _lessons(self, curves: Sequence[Curve], answered: Answered) -> Lessons:
        wanted = (answered.answers - self._units.center) / self._units.scale
        return Lessons.of(curves, answered.coded, wanted, answered.power)

    def _frozen(self, student: Student, encoder: Encoder, answered: Answered, rows: Rows) -> Network:
        leaves = self._units.center + self._units.scale * student.leaves.astype(np.float64)
        return freeze(student, encoder.features, answered, rows.sample(_MOST_ORDERING_ROWS, 0), leaves)


def warm_up() -> None:
    """Compiles the kernels, which would otherwise be charged to the first student."""
    values = np.linspace(0, 1, 20)
    rows = Rows(values.astype(np.float32)[:, None], values, np.ones(20))
    encoder, shape = Encoder([NumberColumn("x")], ()), Shape(2, 2, 1, steps=1)
    Course(0).teach(lambda coded, _: coded, encoder, rows, [shape], lambda _: 0, 0)
