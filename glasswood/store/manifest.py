"""The shape of model.json. Its JSON Schema is generated from these classes.

What decides an answer is required, and takes no unknown field. Elsewhere a reader skips what it does not
know, so a later release can add notes without raising the format version.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from glasswood.columns.kinds import Column, Label, features_of
from glasswood.model.head import Calibrator
from glasswood.model.intervals import Intervals
from glasswood.model.profiles import Profiles, Share

FORMAT_VERSION = 2

Task = Literal["classification", "regression"]


class PartEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The next part in the file of its kind: network.npz or trees.json. The weights sum to 1."""

    kind: Literal["network", "forest"]
    weight: Annotated[float, Meta(gt=0, le=1)]


class Provenance(msgspec.Struct, frozen=True):
    """How the model was made. Nothing here changes an answer."""

    estimator: str
    created: str
    glasswood_version: str
    settings: dict[str, Any] = {}
    """The estimator's parameters, with whatever was chosen on validation rows filled in."""
    curves: dict[str, list[float]] = {}
    """Objectives by iteration, by name."""


class DataSource(msgspec.Struct, frozen=True):
    """A table that was read."""

    path: str | None
    """As it was given, less a URL's password and query. Null for rows in memory."""
    sha256: str | None
    """Of the file's bytes; of several files, that of their digests, a line each. Null if not known."""
    rows: int


class Lineage(msgspec.Struct, frozen=True, kw_only=True):
    """What is needed to make the model again."""

    command: str
    data: DataSource
    valid: DataSource | None = None
    options: dict[str, Any] = {}
    """Those that were given, by their flags' names."""
    libraries: dict[str, str] = {}
    """The versions of Python and of the libraries that took part."""


class HeldOut(msgspec.Struct, frozen=True):
    """Scores on rows that had no part in fitting or choosing."""

    method: str
    rows: int
    metrics: Annotated[dict[str, float], Meta(min_length=1)]


class Distillation(msgspec.Struct, frozen=True):
    """How a student compared with its teacher."""

    saved: Literal["student", "teacher"]
    teacher: float
    student: float
    metric: str
    """The name of the loss that `teacher` and `student` are in."""
    rows: Literal["held_out", "validation", "training"] = "held_out"
    """Neither learned from validation rows, but those did the choosing."""
    against: Literal["labels", "teacher"] = "labels"
    """Where there were no labels, the teacher's answers stood in for them."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """A Glasswood model: its columns, its weighted parts and its calibrator."""

    format_version: Annotated[int, Meta(ge=1)] = FORMAT_VERSION
    task: Task
    target: str | None = None
    columns: Annotated[tuple[Column, ...], Meta(min_length=1)]
    missing: tuple[str, ...]
    """Text that means missing, besides an empty cell."""
    classes: tuple[Label, ...]
    positive: int | None = msgspec.field(name="positive_index")
    """With two classes, the place of the positive one."""
    threshold: Share | None
    """With two classes, the label is the positive class where its probability is at least this."""
    parts: Annotated[tuple[PartEntry, ...], Meta(min_length=1)]
    calibrator: Calibrator | None
    variance_power: Annotated[float, Meta(ge=0, le=2)] = 0.0
    """Of a regression's loss: 0 is squared error, 1 Poisson, 2 gamma, and between the last two Tweedie."""
    exposure: str | None = None
    """The column that a regression's answer is multiplied by."""
    increasing: tuple[str, ...] = ()
    """The value, or the positive class's probability, never falls as one of these columns grows."""
    decreasing: tuple[str, ...] = ()
    intervals: Intervals | None = None
    layers_end_at_answer: bool = False
    """Whether a layer's estimate is the answer so far, from the values in nodes.npz."""
    profiles: Profiles
    held_out: HeldOut | None = msgspec.field(default=None, name="scores")
    distillation: Distillation | None = None
    training: Provenance
    lineage: Lineage | None = None
    checksums: dict[str, str] = {}
    """SHA-256 of each other file of the version, by name."""

    @property
    def positive_label(self) -> Label | None:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def directions(self) -> dict[str, int]:
        """1 or -1 by column, for the last output, as `monotonic_cst` has them."""
        sign = -1 if self.positive == 0 else 1
        return dict.fromkeys(self.increasing, sign) | dict.fromkeys(self.decreasing, -sign)

    @property
    def exposure_place(self) -> int | None:
        """Among the features."""
        if self.exposure is None:
            return None
        column = [column.name for column in self.columns].index(self.exposure)
        return [feature.column for feature in features_of(self.columns)].index(column)

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1
