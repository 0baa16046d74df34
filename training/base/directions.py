"""Reads `monotonic_cst`: the columns in which the answer may only rise, or only fall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from glasswood.columns.binding import find_column
from glasswood.columns.kinds import BooleanColumn, Column, NumberColumn, TimeColumn
from glasswood.errors import InputError, quoted
from training.base.limits import Limit


@dataclass(kw_only=True, eq=False, repr=False)
class KeepingOrder:
    """The parameter of an estimator that can be monotone."""

    monotonic_cst: Any = None


def _are_directions(setting: Any) -> bool:
    if not isinstance(setting, Mapping | list | tuple | np.ndarray) or getattr(setting, "ndim", 1) != 1:
        return False
    return all(
        isinstance(sign, Real) and not isinstance(sign, bool) and sign in (-1, 0, 1)
        for sign in _signs(setting)
    )


def _signs(setting: Any) -> Any:
    return setting.values() if isinstance(setting, Mapping) else setting


def has_directions(setting: Any) -> bool:
    return setting is not None and any(_signs(setting))


DIRECTIONS: Limit = "a dict of 1, 0 or -1 by column, or a list with one for each column", _are_directions


def read_directions(setting: Any, columns: Sequence[Column], n_classes: int) -> dict[int, int]:
    """1 or -1 by the column's place. A key is a name or a place."""
    if setting is None:
        return {}
    if not isinstance(setting, Mapping):
        if len(setting) != len(columns):
            raise InputError(
                f"monotonic_cst has {len(setting)} entries, and there are {len(columns)} columns"
            )
        setting = dict(enumerate(setting))
    names, directions = [column.name for column in columns], {}
    for key, sign in setting.items():
        is_place = isinstance(key, Integral) and 0 <= int(key) < len(names)
        place = int(key) if is_place else find_column(str(key), names, "monotonic_cst")
        if place in directions:
            raise InputError(f"monotonic_cst names {quoted(names[place])} twice")
        if sign and not isinstance(columns[place], NumberColumn | BooleanColumn | TimeColumn):
            raise InputError(
                f"the answer can be monotone only in a number, a boolean or a time of day, and "
                f"{quoted(names[place])} is a {columns[place].__struct_config__.tag} column"
            )
        directions[place] = int(sign)
    if n_classes > 2 and any(directions.values()):
        raise InputError(
            f"a monotone model needs two classes or a regression, and there are {n_classes} classes"
        )
    return {place: sign for place, sign in directions.items() if sign}
