"""The values that an estimator's parameters may take."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

Limit = tuple[str, Callable[[Any], bool]]
"""What a parameter must be, in words and as a test."""


def whole(least: int, most: int) -> Limit:
    return f"a whole number from {least} to {most}", partial(_within, Integral, least, most)


def number(least: float, most: float) -> Limit:
    return f"a number from {least:g} to {most:g}", partial(_within, Real, least, most)


def _within(kind: Any, least: float, most: float, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and least <= value <= most


def one_of(*choices: Any) -> Limit:
    return (
        " or ".join(map(repr, choices)),
        lambda value: isinstance(value, str | bool | np.bool_ | None) and value in choices,
    )


def either(first: Limit, second: Limit) -> Limit:
    return f"{first[0]}, or {second[0]}", lambda value: first[1](value) or second[1](value)


def optional(limit: Limit) -> Limit:
    return either(limit, one_of(None))
