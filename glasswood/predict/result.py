"""What a prediction gives back: arrays with one entry for each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from glasswood.columns.coded import Problem
from glasswood.columns.frames import Cells
from glasswood.columns.kinds import Label
from glasswood.explain.contributions import Contributions
from glasswood.explain.counterfactuals import Counterfactual
from glasswood.explain.path import Route
from glasswood.explain.reasons import Reason
from glasswood.explain.steps import Steps
from glasswood.explain.warnings import CellWarning
from glasswood.predict.classes import label_array

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False)
class Layer:
    nodes: np.ndarray
    """int32 [rows, top_nodes], strongest first; ties go to the lower id. Fewer if fewer can hold the row."""
    membership: np.ndarray
    """float32 [rows, top_nodes]."""
    estimate: np.ndarray
    """float32 [rows]: the answer so far, or in some models the mean outcome of like training rows."""


@dataclass(eq=False, slots=True)  # not frozen, since every request makes one
class Layers:
    """A sequence of `Layer`, from the first after the root to the last before the answer."""

    nodes: np.ndarray
    """[rows, layers, most]."""
    membership: np.ndarray
    """[rows, layers, most]."""
    estimate: np.ndarray
    """[rows, layers]."""
    counts: tuple[int, ...]
    """How many of `most` each layer fills; the rest is padding."""

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, layer: int) -> Layer:
        count = self.counts[layer]
        return Layer(self.nodes[:, layer, :count], self.membership[:, layer, :count], self.estimate[:, layer])

    def __iter__(self) -> Iterator[Layer]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True, eq=False)
class Scores:
    """The DTN paper's Theorem 1: unsigned shares by column, which sum to 1."""

    columns: tuple[str, ...]
    layers: np.ndarray
    """[rows, layers, columns]."""
    answer: np.ndarray
    """[rows, columns], for the explained class."""


@dataclass(eq=False)
class Result:
    """An explanation that was not asked for is None.

    A row in `errors` has NaN for each number, -1 for each node and class number, and None for its label.
    `answer`, the `_numbers`, `find_warnings` and `blank_bad_rows` serve Glasswood's own code, and may change.
    """

    classes: tuple[Label, ...]
    """Empty for a regression."""
    answer: np.ndarray
    """float32 [rows, outputs]: the probabilities, or the value as one column."""
    label_numbers: np.ndarray
    """int [rows]: each label's place in `classes`; 0 for a regression."""
    explained_numbers: np.ndarray
    """int [rows]: the explained class's place."""
    find_warnings: Callable[[], dict[int, list[CellWarning]]] = field(repr=False)
    errors: dict[int, list[Problem]] = field(default_factory=dict)
    """By row; only with `on_error="row"`."""
    layers: Layers | None = None
    contributions: Contributions | None = None
    steps: Steps | None = None
    scores: Scores | None = None
    path: list[list[Route]] | None = None
    """For each row, its route through each member."""
    reasons: list[list[Reason]] | None = None
    """For each row, up to four that push toward the explained class, strongest first."""
    counterfactual: list[Counterfactual | None] | None = None
    """For each row; None where none was found."""
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    """float32 [rows]: the bounds of the interval."""
    keep: dict[str, Cells] | None = None
    """The kept columns, each as a list, a NumPy array or an Arrow array."""

    def __len__(self) -> int:
        return len(self.answer)

    def __getstate__(self) -> dict[str, object]:
        """For pickling: the warnings are worded now, since the model and the cells stay behind."""
        return vars(self) | {"warnings": self.warnings, "find_warnings": dict}

    @property
    def probabilities(self) -> np.ndarray | None:
        """[rows, classes]; None for a regression."""
        return self.answer if self.classes else None

    @property
    def values(self) -> np.ndarray | None:
        """[rows]; None for a classification."""
        return None if self.classes else self.answer[:, 0]

    @cached_property
    def labels(self) -> np.ndarray | None:
        """[rows], with the type that the labels had in training; None for a regression."""
        return self._named(self.label_numbers)

    @cached_property
    def explained(self) -> np.ndarray | None:
        """[rows]: the class that the explanations are about."""
        return self._named(self.explained_numbers)

    @cached_property
    def warnings(self) -> dict[int, list[CellWarning]]:
        """By row, for the rows that have any."""
        found = self.find_warnings()
        return {row: own for row, own in found.items() if row not in self.errors} if self.errors else found

    def to_arrow(self, reasons: int = 3) -> "pa.Table":
        """The columns of `glasswood score`, whose `--reasons` this one is: how many contributions to name."""
        from glasswood.predict.arrow import result_table

        return result_table(self, reasons)

    def to_pandas(self, reasons: int = 3) -> Any:
        """Like `to_arrow`, as a pandas frame whose rows are numbered from 0."""
        return self.to_arrow(reasons).to_pandas()

    def _named(self, numbers: np.ndarray) -> np.ndarray | None:
        if not self.classes:
            return None
        names = np.array([*self.classes, None], dtype=object) if self.errors else label_array(self.classes)
        return names[numbers]

    def blank_bad_rows(self, problems: list[Problem]) -> None:
        """The graph answered these rows as if their bad cells were missing, which must not be passed on."""
        for problem in problems:
            self.errors.setdefault(problem.row, []).append(problem)
        good = np.ones(len(self), dtype=bool)
        good[list(self.errors)] = False

        def blanked(array: np.ndarray) -> np.ndarray:
            nothing = np.array(np.nan if array.dtype.kind == "f" else -1, array.dtype)
            return np.where(good.reshape(-1, *[1] * (array.ndim - 1)), array, nothing)

        self.answer = blanked(self.answer)
        self.label_numbers = blanked(self.label_numbers)
        self.explained_numbers = blanked(self.explained_numbers)
        if (layers := self.layers) is not None:
            arrays = blanked(layers.nodes), blanked(layers.membership), blanked(layers.estimate)
            self.layers = Layers(*arrays, layers.counts)
        if (shares := self.contributions) is not None:
            self.contributions = Contributions(shares.columns, blanked(shares.base), blanked(shares.values))
        if (steps := self.steps) is not None:
            self.steps = Steps(steps.columns, blanked(steps.values))
        if (scores := self.scores) is not None:
            self.scores = Scores(scores.columns, blanked(scores.layers), blanked(scores.answer))
        if self.lower is not None and self.upper is not None:
            self.lower, self.upper = blanked(self.lower), blanked(self.upper)
        if self.reasons is not None:
            self.reasons = [found if fine else [] for found, fine in zip(self.reasons, good, strict=True)]
        if self.path is not None:
            self.path = [routes if fine else [] for routes, fine in zip(self.path, good, strict=True)]
