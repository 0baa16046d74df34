"""Finds the monotone columns whose direction runs against the table."""

import numpy as np
from scipy.stats import spearmanr

from glasswood.columns.kinds import features_of
from glasswood.errors import quoted
from training.columns.dataset import Dataset

_SAMPLED_ROWS = 20_000
_FEWEST_ROWS = 30
_LEAST_CORRELATION, _CHANCE = 0.15, 1e-4


def contrary_warnings(dataset: Dataset, positive: int | None) -> list[str]:
    """The usual cause is that the positive class is not the one that the user has in mind."""
    if not dataset.directions or len(dataset.classes) > 2:
        return []
    rows, warnings = dataset.rows.sample(_SAMPLED_ROWS, seed=0), []
    outcomes = rows.targets if positive is None else rows.targets == positive
    subject = (
        "the target" if positive is None else f"the positive class, {quoted(dataset.classes[positive])},"
    )
    for feature, cells in zip(features_of(dataset.columns), rows.coded.T, strict=False):
        direction, known = dataset.directions.get(feature.name), ~np.isnan(cells)
        if not direction or known.sum() < _FEWEST_ROWS:
            continue
        if len(np.unique(cells[known])) < 2 or len(np.unique(outcomes[known])) < 2:
            continue
        correlation, chance = spearmanr(cells[known], outcomes[known])
        if direction * correlation < -_LEAST_CORRELATION and chance < _CHANCE:
            flag, way = ("--increasing", "falls") if direction > 0 else ("--decreasing", "rises")
            warnings.append(
                f"{quoted(feature.name)} is {flag}, but in these rows {subject} {way} with it; "
                f"check the direction{'' if positive is None else ' and --positive'}"
            )
    return warnings
