"""Ways in which held-out scores could flatter a model."""

from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import Column, DateColumn, features_of
from glasswood.errors import quoted
from training.rows import Rows

_FEWEST_ROWS = 30
_SAMPLED_ROWS = 5000
_LEAST_DISORDER = 10
_MANY_COPIES = 0.05


def telltale_warnings(columns: Sequence[Column], rows: Rows) -> list[str]:
    features = features_of(columns)
    places = _telltale_features(rows.coded, rows.targets)
    return [
        f"column {quoted(name)} alone gives the target away; if it is not known when a prediction is "
        "needed, it is a leak: leave it out with --drop"
        for name in dict.fromkeys(columns[features[place].column].name for place in places)
    ]


def split_warnings(columns: Sequence[Column], rows: Rows) -> list[str]:
    """Why rows held out at random may be easier than new ones."""
    if rows.groups is not None or rows.times is not None or len(rows) < _FEWEST_ROWS:
        return []
    warnings = []
    if dates := [column.name for column in columns if isinstance(column, DateColumn)]:
        warnings.append(
            f"column {quoted(dates[0])} holds dates, and rows are held out at random; if the model is to "
            "predict later rows, --time gives truer scores"
        )
    if (share := _copied_share(rows)) >= _MANY_COPIES:
        warnings.append(
            f"{share:.0%} of the rows repeat an earlier row in every column that is used, so the model will "
            "have seen some held-out rows; if they are copies, remove them or use --group"
        )
    return warnings


def _copied_share(rows: Rows) -> float:
    """0 if the columns have so few values that rows could be equal by chance."""
    chance, keys = 1.0, rows.targets.astype(np.float64).view(np.uint64)
    for values in rows.coded.T:
        _, counts = np.unique(values[:: len(values) // _SAMPLED_ROWS + 1], return_counts=True)
        chance *= float(np.square(counts / counts.sum()).sum())
        keys = (keys ^ (keys >> np.uint64(29)) ^ values.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
    # The chance is for independent columns, and related ones make equal rows far likelier.
    return 1 - len(np.unique(keys)) / len(keys) if chance * len(keys) < 1e-6 else 0.0


def _telltale_features(features: np.ndarray, targets: np.ndarray) -> list[int]:
    """The features that alone give the target away: sorted by one, neighbouring rows have the same target."""
    if len(targets) < _FEWEST_ROWS:
        return []
    # The shuffle breaks ties at random; a file is often sorted by its target.
    rows = np.random.default_rng(0).permutation(len(targets))[:_SAMPLED_ROWS]
    _, levels, counts = np.unique(targets[rows], return_inverse=True, return_counts=True)
    has_classes = targets.dtype.kind == "i"
    ranks = (counts.cumsum() - counts / 2)[levels]

    def disorder(order: np.ndarray) -> float:
        if has_classes:  # even a perfect order changes class between one class and the next
            return int(np.count_nonzero(np.diff(levels[order]))) - (len(counts) - 1)
        return float(np.square(np.diff(ranks[order])).sum())

    by_chance = disorder(np.arange(len(rows)))
    if by_chance < _LEAST_DISORDER:
        return []
    limit = by_chance * (0.02 if has_classes else 0.005)
    telltales = []
    for place, feature in enumerate(features[rows].T):
        values, codes = np.unique(feature, return_inverse=True)
        # Each change of value may change the target too, which matters where values are few.
        allowed = len(values) if has_classes and len(values) < by_chance / 10 else 0
        if disorder(np.argsort(codes, kind="stable")) <= limit + allowed:
            telltales.append(place)
    return telltales
