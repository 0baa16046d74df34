"""What every ensemble method is given, and what it returns."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from glasswood.model.head import Link
from training.threads import one_blas_thread
from training.trees.engine.losses import (
    LinearSquaredError,
    Misclassification,
    Quadratic,
    ShareError,
    TreeLoss,
)
from training.trees.engine.tao import TreeSettings
from training.trees.engine.tree import Tree

Member = TypeVar("Member")


@dataclass(frozen=True)
class TreeData:
    x: np.ndarray
    """`padded` float32 [rows, terms], standardised, with no NaN."""
    targets: np.ndarray
    """int64 class numbers, or standardised float64 values."""
    weights: np.ndarray
    n_classes: int
    """0 for regression."""
    power: float = 0.0
    """A regression's variance power. Unless it is 0, the targets are scaled but not centred."""

    def take(self, rows: np.ndarray) -> "TreeData":
        return TreeData(self.x[rows], self.targets[rows], self.weights[rows], self.n_classes, self.power)


@dataclass(frozen=True)
class Recipe:
    """Each method reads the fields that apply to it."""

    tree: TreeSettings
    n_estimators: int = 1
    """Trees, or rounds of boosting."""
    leaf_penalty: float = 1.0
    """μ, on the squares of summed leaves and of linear leaves' slopes."""
    linear_leaves: bool = False
    fit_shares: bool = False
    """Minimise the squared error of the leaves' class shares, not their misclassification."""
    subsample: float = 1.0
    learning_rate: float = 1.0
    tree_per_class: bool = False
    n_forests: int = 1
    passes: int = 0

    def loss(self, data: TreeData) -> TreeLoss:
        """The loss of a tree that predicts the target by itself."""
        if data.n_classes:
            loss = ShareError if self.fit_shares else Misclassification
            return loss(data.targets, data.weights, data.n_classes)
        if self.linear_leaves:
            return LinearSquaredError(data.x, data.targets, data.weights, self.leaf_penalty)
        return Quadratic.squared_error(data.targets, data.weights)


@dataclass
class Ensemble:
    link: Link
    trees: list[Tree] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    outputs: list[int | None] = field(default_factory=list)
    """For each tree, the one class that it scores, or None for all outputs."""
    base: np.ndarray | None = None
    """What summed leaves are added to."""
    curve: list[float] = field(default_factory=list)
    """The method's objective per training row, by iteration."""

    def add(self, tree: Tree, weight: float = 1.0, output: int | None = None) -> None:
        self.trees.append(tree)
        self.weights.append(weight)
        self.outputs.append(output)


@dataclass
class Run:
    """How one fit is carried out. Only `seed`, and a deadline that passes, change the model."""

    seed: int
    n_jobs: int | None = None
    deadline: float | None = None
    """On `time.monotonic`'s clock."""
    advance: Callable[[str], None] | None = None
    """Counts one step of a progress bar."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine's clock differs, so it is told how long it has, not when to stop.
        seconds = None if self.deadline is None else self.deadline - time.monotonic()
        return _run_with_time_left, (self.seed, self.n_jobs, seconds)

    def seeds(self, count: int) -> list[int]:
        return np.random.default_rng(self.seed).integers(2**31 - 1, size=count).tolist()

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def report(self, objective: float) -> None:
        if self.advance:
            self.advance(f"objective {objective:.4g}")

    def each(self, fit: Callable[..., Member], tasks: Sequence[tuple[Any, ...]]) -> Iterator[Member]:
        """`fit(*task, run)` for each task, in order, each with a seed of its own.

        Threads do the work unless an outer `joblib.parallel_config` names another backend.
        """
        members = [Run(seed, 1, self.deadline) for seed in self.seeds(len(tasks))]
        workers = Parallel(self.n_jobs, prefer="threads", return_as="generator", pre_dispatch="n_jobs")
        try:
            with one_blas_thread:
                yield from workers(map(delayed(_fit_member), repeat(fit), tasks, members))
        finally:
            # Ctrl-C reaches only this thread; the others stop after the sweep that they are in.
            for member in members:
                member.deadline = -math.inf

    def some(self, fit: Callable[..., Member], task: tuple[Any, ...], most: int) -> Iterator[Member]:
        """Like `each` with one task over and over; past the deadline, only the first is carried out."""
        tasks = [(fit, task, place == 0) for place in range(most)]
        return (member for member in self.each(_fit_in_time, tasks) if member is not None)


def _run_with_time_left(seed: int, n_jobs: int | None, seconds: float | None) -> Run:
    return Run(seed, n_jobs, None if seconds is None else time.monotonic() + seconds)


def _fit_member(fit: Callable[..., Member], task: tuple[Any, ...], run: Run) -> Member:
    with one_blas_thread:
        return fit(*task, run)


def _fit_in_time(fit: Callable[..., Member], task: tuple[Any, ...], needed: bool, run: Run) -> Member | None:
    return fit(*task, run) if needed or not run.out_of_time() else None
