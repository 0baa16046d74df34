"""Counts and amounts: the losses with a log link, and exposure.

A deviance of power p has d(y, e·r) = e^(2-p) · d(y/e, r). So rows with exposures e are learned exactly as
rates y/e under weights e^(2-p), and no family needs to know of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from glasswood.columns.binding import find_column
from glasswood.columns.kinds import Column, NumberColumn, features_of
from glasswood.errors import InputError, quoted
from glasswood.evaluate.metric_names import loss_name
from glasswood.evaluate.metrics import outside_deviance
from training.rows import Rows


@dataclass(kw_only=True, eq=False, repr=False)
class ChoosingLoss:
    """The parameters of a regressor that can learn under a log link."""

    loss: str = "squared"
    tweedie_power: float = 1.5


def exposure_column(columns: Sequence[Column], name: str) -> NumberColumn:
    column = columns[find_column(name, [column.name for column in columns], "exposure")]
    if not isinstance(column, NumberColumn):
        raise InputError(f"exposure: {quoted(column.name)} must be a column of numbers")
    return column


def feature_place(columns: Sequence[Column], name: str) -> int:
    """That of a column of numbers."""
    return [feature.column_name for feature in features_of(columns)].index(name)


def unshifted(
    columns: Sequence[Column], coded: np.ndarray, name: str
) -> tuple[tuple[Column, ...], np.ndarray]:
    """With the exposure coded as itself, with no offset, since the head multiplies by the feature."""
    column = exposure_column(columns, name)
    if not column.offset:
        return tuple(columns), coded
    coded, plain = coded.copy(), msgspec.structs.replace(column, offset=0.0)
    coded[:, feature_place(columns, column.name)] += column.offset
    return tuple(plain if each is column else each for each in columns), coded


def exposure_values(given: Any, n_rows: int) -> np.ndarray:
    values = np.asarray(given)
    if values.dtype.kind not in "fiu" or values.shape != (n_rows,):
        raise InputError(f"exposure must name a column of X, or be one number for each of the {n_rows} rows")
    return values.astype(np.float64)


def column_holding(columns: Sequence[Column], coded: np.ndarray, values: np.ndarray) -> str | None:
    for feature, cells in zip(features_of(columns), coded.T, strict=True):
        is_number = isinstance(columns[feature.column], NumberColumn)
        if is_number and np.array_equal(cells, (values - feature.offset).astype(np.float32), equal_nan=True):
            return feature.name
    return None


def check_targets(targets: np.ndarray, power: float) -> None:
    loss = loss_name(power)
    if len(bad := targets[outside_deviance(targets, power)]):
        raise InputError(
            f"the {loss} loss needs targets {'above 0' if power == 2 else 'of 0 or more'}, and "
            f"{len(bad):,} of {len(targets):,} are not, such as {bad[0]:g}"
            + ("; tweedie allows 0" if bad.min() == 0 else "")
        )


def check_exposures(exposures: np.ndarray) -> None:
    if len(bad := exposures[~(np.isfinite(exposures) & (exposures > 0))]):
        example = "an empty cell" if np.isnan(bad[0]) else f"{bad[0]:g}"
        raise InputError(
            f"the exposure must be above 0 in every row, and in {len(bad):,} of {len(exposures):,} "
            f"it is not, such as {example}; drop those rows"
        )


def per_exposure(rows: Rows, exposures: np.ndarray, power: float) -> Rows:
    check_exposures(exposures)
    return replace(
        rows,
        targets=rows.targets / exposures,
        weights=rows.weights * exposures ** (2 - power),
        taught=None if rows.taught is None else rows.taught / exposures[:, None],
    )


def as_rates(rows: Rows, place: int, power: float) -> Rows:
    """The exposure's feature, at `place`, is blanked: the answer must stay in proportion to it."""
    coded, exposures = rows.coded.copy(), rows.coded[:, place].astype(np.float64)
    coded[:, place] = np.nan
    return replace(per_exposure(rows, exposures, power), coded=coded, exposures=exposures)


def as_amounts(rows: Rows, place: int | None) -> Rows:
    """Undoes `as_rates`."""
    if rows.exposures is None or place is None:
        return rows
    coded = rows.coded.copy()
    coded[:, place] = rows.exposures
    return replace(rows.amounts(), coded=coded)
