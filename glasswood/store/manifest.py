"""The shape of model.json. Its JSON Schema is generated from these classes.

What decides an answer is required, and takes no unknown field. Elsewhere a reader skips what it does not
know, so a later release can add notes without raising the format version.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from glasswood.columns.kinds import Column, Label
from glasswood.model.head import Calibrator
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
    layers_end_at_answer: bool = False
    """Whether a layer's estimate is the answer so far, from the values in nodes.npz."""
    profiles: Profiles
    held_out: HeldOut | None = msgspec.field(default=None, name="scores")
    distillation: Distillation | None = None
    training: Provenance
    checksums: dict[str, str] = {}
    """SHA-256 of each other file of the version, by name."""

    @property
    def positive_label(self) -> Label | None:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1
