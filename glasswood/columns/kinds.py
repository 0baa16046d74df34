"""The kinds of column that a model reads, and where each lands in the float32 `features` matrix.

A column is one feature; a date is one for each of its calendar fields. The features of the columns'
encodings follow all those. NaN means missing everywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from glasswood.columns.cells import DateOrder
from glasswood.columns.dates import DateField as DateField
from glasswood.columns.dates import zone_named
from glasswood.columns.encodings import Encoding, Role

Label = bool | int | float | str

FLOAT32_MAX = 3.4028234663852886e38
_ROUNDS_FINITE = 3.4028235677973362e38  # the greatest double that rounds to a finite float32
Single = Annotated[float, Meta(ge=-_ROUNDS_FINITE, le=_ROUNDS_FINITE, description="A finite float32.")]
Positive = Annotated[float, Meta(ge=1e-37, le=_ROUNDS_FINITE, description="A positive, finite float32.")]
_Offset = Annotated[float, Meta(ge=-1e30, le=1e30)]  # too small to carry a coded number out of float32

DEFAULT_MISSING = ("NA", "N/A", "NaN", "null", "?", "#N/A")
"""Text that means missing, besides an empty cell."""

LARGEST = 3e38
"""Finite numbers are clamped to this, just inside float32's range."""

RARE = -1
"""The code of a category that training saw too seldom to learn from."""

UNSEEN = -2
"""The code of a category that training never saw. It counts as rare if the column pools any, else missing."""


class _Encoded(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    encodings: tuple[Encoding, ...] = ()


class _Column(_Encoded, frozen=True):
    name: str


class NumberColumn(_Column, frozen=True, tag="number"):
    """Coded as the number less `offset`, subtracted in float64 so that large values keep their digits.

    A cell may carry `unit`, and no other. If that is not null, a number in brackets is negative.
    `decimal` and `thousands` are the marks that training found in text, if they needed finding.
    """

    offset: _Offset = 0.0
    unit: str | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", "'", " "] | None = None

    def __post_init__(self) -> None:
        if self.thousands and self.decimal in (None, self.thousands):
            raise ValueError("`thousands` needs a `decimal` that differs from it")


class CategoryColumn(_Column, frozen=True, tag="category"):
    """Coded as the place in `categories`; -1 for one in `rare`; -2 for any other.

    With `levels`, a second feature tells the rare ones apart: the place in `categories` and then `rare`.
    With `words`, its cells are also read as text.
    """

    categories: tuple[str, ...]
    rare: tuple[str, ...] = ()
    levels: bool = False
    words: bool = False


class TextColumn(_Column, frozen=True, tag="text"):
    """Free text, coded as its length in characters. Its words count through an encoding."""


class BooleanColumn(_Column, frozen=True, tag="boolean"):
    """Coded as 0 for false and 1 for true; -2 for any other text."""


class DateColumn(_Column, frozen=True, tag="date"):
    """Coded as one feature for each of `fields`.

    `days` since 1970-01-01 with the fraction, less `offset`; `month` 1 to 12; `day` 1 to 31;
    `weekday` 0 (Monday) to 6; `hour` 0 to 24 with the fraction.

    All are by the clock of `time_zone`, an IANA name or an offset such as `+01:00`; null means UTC.
    A cell that names no zone is in that one. `date_order` says how to read `03/04/2025`.
    """

    fields: Annotated[tuple[DateField, ...], Meta(min_length=1)]
    offset: _Offset = 0.0
    date_order: DateOrder | None = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        zone_named(self.time_zone)


class TimeColumn(_Column, frozen=True, tag="time"):
    """A time of day, coded as hours since midnight with the fraction."""


Column = NumberColumn | CategoryColumn | BooleanColumn | DateColumn | TimeColumn | TextColumn


@dataclass(frozen=True)
class Feature:
    """One column of the `features` matrix."""

    column: int
    """The place of its source column."""
    name: str
    """The source column's name; for a date, with the field: `signup.month`."""
    field: DateField | None = None
    offset: float = 0.0
    """Add this to the feature to get the user's own units."""
    categories: tuple[str, ...] | None = None
    """What the codes 0, 1, … stand for; None for a number."""
    pooled: bool = False
    """Whether the code `RARE` occurs."""
    unit: str | None = None
    is_time_of_day: bool = False
    role: Role = "cell"
    derived_from: str | None = None
    """The source column's name, unless the role is `cell`. `name` is then a few words on the feature."""
    others: tuple[int, ...] = ()
    """Further columns that it depends on."""
    is_crossing: bool = False
    """Whether it is a mean or a count by several keys together."""

    @property
    def column_name(self) -> str:
        if self.derived_from is not None:
            return self.derived_from
        return self.name.removesuffix(f".{self.field}") if self.field else self.name

    @property
    def derived(self) -> str | None:
        """Its name, if it is not the cell itself or a date's field."""
        return None if self.role == "cell" else self.name

    @property
    def columns(self) -> tuple[int, ...]:
        return self.column, *self.others

    @property
    def is_encoded(self) -> bool:
        return self.role not in ("cell", "level", "length")

    @property
    def is_input(self) -> bool:
        """Whether terms may read it. A level is only a key for encodings, and a coverage is for warnings."""
        return self.role not in ("level", "coverage")


def worded_columns(columns: Sequence[Column]) -> list[int]:
    """The places of those whose cells are read as text."""
    return [
        place
        for place, column in enumerate(columns)
        if isinstance(column, TextColumn) or (isinstance(column, CategoryColumn) and column.words)
    ]


def features_of(columns: Sequence[Column]) -> tuple[Feature, ...]:
    """The features that these columns are coded into, in order."""
    features: list[Feature] = []
    for place, column in enumerate(columns):
        match column:
            case NumberColumn():
                features.append(Feature(place, column.name, offset=column.offset, unit=column.unit))
            case TimeColumn():
                features.append(Feature(place, column.name, is_time_of_day=True))
            case CategoryColumn():
                features.append(
                    Feature(place, column.name, categories=column.categories, pooled=bool(column.rare))
                )
                if column.levels:
                    features.append(
                        Feature(place, f"level of {column.name}", role="level", derived_from=column.name)
                    )
            case TextColumn():
                features.append(
                    Feature(place, f"length of {column.name}", role="length", derived_from=column.name)
                )
            case BooleanColumn():
                features.append(Feature(place, column.name, categories=("false", "true")))
            case DateColumn():
                features.extend(
                    Feature(place, f"{column.name}.{field}", field, column.offset if field == "days" else 0.0)
                    for field in column.fields
                )
    places = {column.name: place for place, column in enumerate(columns)}
    for place, column in enumerate(columns):
        for encoding in column.encodings:
            others = tuple(dict.fromkeys(places[name] for name in encoding.columns if name != column.name))
            features.extend(
                Feature(
                    place,
                    name,
                    role=role,
                    derived_from=column.name,
                    others=others,
                    is_crossing=len(encoding.columns) > 1,
                )
                for name, role in encoding.features(column.name).items()
            )
    return tuple(features)
