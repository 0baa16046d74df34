"""Refuses the rows whose exposure would make nonsense of their answer."""

import numpy as np

from glasswood.columns.coded import Coded, Problem
from glasswood.columns.kinds import Feature
from glasswood.errors import quoted


def reject_bad_exposures(place: int, feature: Feature, coded: Coded) -> None:
    """A missing one is refused too: taking it for 1 would give a wrong price with no word."""
    is_bad = ~(coded.features[:, place] >= -feature.offset)
    if is_bad.any():
        rows = np.flatnonzero(is_bad & ~coded.bad_row_mask()).tolist()
        coded.reject([_problem(feature, row, coded) for row in rows])


def _problem(feature: Feature, row: int, coded: Coded) -> Problem:
    cell = coded.cell(row, feature.column)
    got = "a missing cell" if cell is None or cell != cell else quoted(cell)
    message = (
        f"column {quoted(feature.name)}: expected an exposure of 0 or more (1 gives the rate), got {got}"
    )
    return Problem("bad_exposure", row, feature.name, message)
