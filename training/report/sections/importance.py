"""Which columns move the answers most: the mean size of their contributions."""

import time
from dataclasses import dataclass

import numpy as np

from glasswood.predict.model import Model
from training.report.evidence import explained
from training.rows import Rows

_MOST_ROWS = 500
_ROWS_AT_ONCE = 20
_SECONDS = 10


@dataclass(frozen=True)
class Importance:
    n_rows: int
    columns: list[tuple[str, float]]
    """The greatest first."""


def importance(model: Model, rows: Rows) -> Importance:
    """Over a random sample, which is smaller if the model is slow to explain."""
    sample = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    deadline, pieces = time.monotonic() + _SECONDS, []
    for start in range(0, len(sample), _ROWS_AT_ONCE):
        result = explained(model, rows.take(sample[start : start + _ROWS_AT_ONCE]), "contributions")
        assert result.contributions is not None
        pieces.append(np.abs(result.contributions.values))
        if time.monotonic() > deadline:
            break
    sizes = np.concatenate(pieces)
    means = np.average(sizes, axis=0, weights=rows.weights[sample[: len(sizes)]]).tolist()
    return Importance(len(sizes), sorted(zip(model.columns, means, strict=True), key=lambda pair: -pair[1]))
