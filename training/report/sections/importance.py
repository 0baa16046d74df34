"""Which columns move the answers most: the mean size of their contributions."""

from dataclasses import dataclass

import numpy as np

from glasswood.model import Model
from training.base.rows import Rows
from training.report.evidence import explained

_GRAPH_RUNS = 500_000
_FEWEST_ROWS, _MOST_ROWS = 30, 500


@dataclass(frozen=True)
class Importance:
    n_rows: int
    columns: list[tuple[str, float]]
    """The greatest first."""


def importance(model: Model, rows: Rows) -> Importance:
    affordable = _GRAPH_RUNS // model.runs_per_row(model.options(explain=["contributions"]))
    rows = rows.sample(min(max(affordable, _FEWEST_ROWS), _MOST_ROWS), seed=0)
    contributions = explained(model, rows, "contributions").contributions
    assert contributions is not None
    sizes = np.average(np.abs(contributions.values), axis=0, weights=rows.weights).tolist()
    return Importance(len(rows), sorted(zip(model.columns, sizes, strict=True), key=lambda pair: -pair[1]))
