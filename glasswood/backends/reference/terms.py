"""Computes terms."""

from collections.abc import Iterator, Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.terms import Term, term_field, unseen_stand_ins

_TERM_CELLS = 2_000_000
_WORKING_CELLS = 500_000


def compute_terms(terms: Sequence[Term], features: Sequence[Feature], coded: np.ndarray) -> np.ndarray:
    """float32 [rows, features] to C-contiguous float32 [rows, terms], with no NaN."""
    unseen, stand_in = unseen_stand_ins(features)
    values = np.where(coded == unseen, stand_in, coded).take([term.feature for term in terms], axis=1)
    missing = np.isnan(values)
    kinds = np.array([term.kind for term in terms])
    logs, equals, flags = kinds == "log", kinds == "equals", kinds == "missing"
    values[:, logs] = np.sign(values[:, logs]) * np.log(np.abs(values[:, logs]) + np.float32(1))
    values[:, equals] = values[:, equals] == term_field(terms, "category")[equals]
    values[:, flags] = 0
    np.copyto(values, np.where(flags, np.float32(1), term_field(terms, "fill")), where=missing)
    np.clip(values, term_field(terms, "low"), term_field(terms, "high"), out=values)
    values -= term_field(terms, "center")
    values /= term_field(terms, "scale")
    return np.ascontiguousarray(values)


def term_slices(
    terms: Sequence[Term], features: Sequence[Feature], coded: np.ndarray, cells_per_row: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Which rows, and their terms: as many at a time as bound the memory. No rows give one empty slice."""
    many, few = max(_TERM_CELLS // len(terms), 1), max(_WORKING_CELLS // cells_per_row, 1)
    for first in range(0, max(len(coded), 1), many):
        values = compute_terms(terms, features, coded[first : first + many])
        for start in range(0, max(len(values), 1), few):
            some = values[start : start + few]
            yield slice(first + start, first + start + len(some)), some
