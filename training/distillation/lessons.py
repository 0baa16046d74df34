"""The rows that a student learns from: the training rows and altered copies, with the teacher's answers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.columns.encoder import Encoder
from training.distillation.curves import Curve
from training.rows import Rows

Teacher = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives [rows, outputs], given some rows in two forms: the student's features, and their donors.

Donors are int [rows, columns]: for each source column, the training row that its cell comes from.
"""

_SWAPPED_SHARE = 0.15
_MOST_ROWS = 200_000
_MOST_CELLS = 30_000_000
_COPIES, _COPIES_PER_ROW = 100_000, 200
_ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Answered:
    """The training rows come first."""

    coded: np.ndarray
    answers: np.ndarray
    n_real: int
    power: float


@dataclass(frozen=True)
class Lessons:
    """Rows as places on the curves."""

    slots: np.ndarray
    """uint8 [rows, curves]."""
    fractions: np.ndarray
    """float32 [rows, curves]."""
    wanted: np.ndarray
    """float32 [rows, outputs]: probabilities, or the standardised value."""
    power: float = 0.0
    """The variance power of a value's loss. Unless it is 0, the value is scaled but not centred."""

    @classmethod
    def of(
        cls, curves: Sequence[Curve], coded: np.ndarray, wanted: np.ndarray, power: float = 0.0
    ) -> "Lessons":
        shape = len(coded), len(curves)
        slots, fractions = np.empty(shape, np.uint8), np.empty(shape, np.float32)
        for place, curve in enumerate(curves):
            slots[:, place], fractions[:, place] = curve.locate(coded[:, curve.feature])
        return cls(slots, fractions, np.ascontiguousarray(wanted, np.float32), power)


def ask(teacher: Teacher, encoder: Encoder, rows: Rows, seed: int, deadline: float) -> Answered:
    """In a copy, each column is swapped now and then for another row's. It stops at `deadline`."""
    rng, n_columns = np.random.default_rng(seed), len(encoder.columns)
    most = min(_MOST_ROWS, _MOST_CELLS // rows.coded.shape[1])
    real = rng.permutation(len(rows))[: most // 2]
    n_copies = min(_COPIES, _COPIES_PER_ROW * len(rows), most - len(real))
    own = np.concatenate([real, rng.choice(len(rows), n_copies, p=rows.weights / rows.weights.sum())])
    coded, answers = [], []
    for first in range(0, len(own), _ROWS_AT_ONCE):
        bases = own[first : first + _ROWS_AT_ONCE, None]
        swapped = rng.random((len(bases), n_columns)) < _SWAPPED_SHARE
        swapped[: max(len(real) - first, 0)] = False
        donors = np.where(swapped, rng.integers(len(rows), size=swapped.shape), bases)
        coded.append(_copies(encoder, rows.coded, donors, rows.coded[bases[:, 0]]))
        answers.append(teacher(coded[-1], donors))
        if time.monotonic() > deadline:
            break
    n_real = min(len(real), sum(map(len, coded)))
    return Answered(np.concatenate(coded), np.concatenate(answers), n_real, rows.power)


def mixed(encoder: Encoder, coded: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Each feature from its column's donor, but one of several columns computed anew."""
    features = encoder.features
    taken = coded[donors[:, [feature.column for feature in features]], np.arange(len(features))]
    if joint := [place for place, feature in enumerate(features) if feature.others]:
        taken[:, joint] = encoder.recompute(taken.copy())[:, joint]
    return taken


def _copies(encoder: Encoder, coded: np.ndarray, donors: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """A crossing that the swaps did not change stays cross-fitted. Anew, it would know the row's label."""
    copies = mixed(encoder, coded, donors)
    if joint := [place for place, feature in enumerate(encoder.features) if feature.others]:
        is_unchanged = copies[:, joint] == encoder.recompute(originals.copy())[:, joint]
        copies[:, joint] = np.where(is_unchanged, originals[:, joint], copies[:, joint])
    return copies
