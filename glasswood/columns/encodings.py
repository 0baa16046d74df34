"""Encodings: numbers that a model derives from its columns, as model.json lists them.

What they learned from the training rows is in encodings.npz.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from glasswood.columns.dates import DateField

MOST_KEYS = 3

Role = Literal["cell", "level", "length", "mean", "count", "score", "coverage", "interval"]
"""What a feature is."""


class Key(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A column that rows are grouped by. A coded number counts by how many of `edges` lie below it."""

    column: str
    field: DateField | None = None
    edges: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.column}.{self.field}" if self.field else self.column


class _Encoding(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """Each kind names its `features`, given its own column's name, and any `columns` that it reads.

    trees.json finds a feature by that name, so rewording one would stop saved models from opening.
    """


class TargetMean(_Encoding, frozen=True, tag="target_mean"):
    """Of the training rows that agree with a row in `by`: their smoothed mean target, and their count.

    With `classes`, there is a share for each of those in place of the mean.
    """

    by: Annotated[tuple[Key, ...], Meta(min_length=1, max_length=MOST_KEYS)]
    classes: tuple[str, ...] = ()

    def features(self, column: str) -> dict[str, Role]:
        by = " × ".join(key.name for key in self.by)
        means = [f"share of {label} by {by}" for label in self.classes] or [f"mean target by {by}"]
        return {**dict.fromkeys(means, "mean"), f"rows by {by}": "count"}

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(key.column for key in self.by)


class TextScore(_Encoding, frozen=True, tag="text_score"):
    """A linear model's estimate of the target, or of each of `classes`, from the cell's n-grams.

    Last comes the coverage: the share of the cell's different words of which the model knows any n-gram.
    """

    classes: tuple[str, ...] = ()

    def features(self, column: str) -> dict[str, Role]:
        scores = [f"text score of {column} for {label}" for label in self.classes] or [
            f"text score of {column}"
        ]
        return {**dict.fromkeys(scores, "score"), f"known words in {column}": "coverage"}

    @property
    def columns(self) -> tuple[str, ...]:
        return ()


class DaysSince(_Encoding, frozen=True, tag="days_since"):
    """The days from the date in the column `start` to this one."""

    start: str

    def features(self, column: str) -> dict[str, Role]:
        return {f"days from {self.start} to {column}": "interval"}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.start,)


Encoding = TargetMean | TextScore | DaysSince
