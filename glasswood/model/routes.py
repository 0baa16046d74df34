"""The `path` explanation: the way that a row took through one member of a model."""

from typing import Literal

import msgspec

from glasswood.columns.kinds import DateField


class Addend(msgspec.Struct, omit_defaults=True):
    """`weight` times a number read from one of the user's columns, in the user's own units.

    The number is by `kind`: the `value`; its `log`, sign(x) · ln(1 + |x|); whether the cell `equals`
    `category`; whether it is one of the pooled `rare` categories; or whether it is `missing`.
    It is `fill` where the cell is missing.
    """

    column: str
    kind: Literal["value", "log", "equals", "rare", "missing"]
    weight: float
    fill: float
    category: str | None = None
    field: DateField | None = None
    offset: float | None = None
    """For a `log`: taken off the cell first."""
    low: float | None = None
    high: float | None = None
    """The number is kept within these. They are given only where this row's lies beyond them."""


class Split(msgspec.Struct):
    """A test that the row passed: the sum of `terms`, compared with `threshold`."""

    terms: list[Addend]
    operator: Literal[">", "<="]
    threshold: float
    margin: float
    """How far the sum lies from the threshold."""
    text: str


class Step(msgspec.Struct, omit_defaults=True):
    """The move into `node` of `layer`, which counts from 1."""

    layer: int
    node: int
    split: Split | None = None
    """In a hard tree, the test that led here."""
    share: float | None = None
    """In a network or soft tree, how much of the previous node's membership moved here."""


class Route(msgspec.Struct):
    member: int
    weight: float
    """The membership that follows this route to its end."""
    steps: list[Step]
