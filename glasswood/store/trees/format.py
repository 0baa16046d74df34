"""The shape of trees.json. docs/tree-format.md explains it, and its JSON Schema is generated from here."""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from glasswood.columns.kinds import DateField, Positive, Single
from glasswood.model.head import Link

FORMAT_VERSION = 2
"""It added `derived` and the link `exp`. A file with neither says 1, so older readers still take it."""

Index = Annotated[int, Meta(ge=0, lt=2**31)]


class TermEntry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A number read from one column: (clip(base, low, high) - center) / scale, with `fill` for no base."""

    column: str
    kind: Literal["value", "log", "equals", "rare", "missing"]
    field: DateField | None = None
    derived: str | None = None
    category: str | None = None
    offset: float = 0.0
    fill: Single = 0.0
    low: Single | None = None
    high: Single | None = None
    center: Single = 0.0
    scale: Positive = 1.0


class NodeEntry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A split sends a row `right` if the weighted sum of its `terms` exceeds `threshold`, else `left`.

    A leaf has a `value` instead; a linear leaf adds the weighted sum to it.
    """

    terms: tuple[Index, ...] = ()
    weights: tuple[Single, ...] = ()
    threshold: Single | None = None
    left: Index | None = None
    right: Index | None = None
    value: tuple[Single, ...] | None = None


class TreeEntry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """The first node is the root. With `output`, each leaf holds one value, for that output alone."""

    weight: Positive = 1.0
    output: Index | None = None
    nodes: Annotated[list[NodeEntry], Meta(min_length=1)]


class ForestEntry(msgspec.Struct, forbid_unknown_fields=True):
    """`link` makes one answer of the leaves that a row reaches. `base` has a number for each output."""

    link: Link
    base: Annotated[tuple[Single, ...], Meta(min_length=1)]
    terms: Annotated[list[TermEntry], Meta(min_length=1)]
    trees: Annotated[list[TreeEntry], Meta(min_length=1)]


class TreesFile(msgspec.Struct, forbid_unknown_fields=True):
    """The forests of a Glasswood model, in the order of its parts."""

    format_version: Annotated[int, Meta(ge=1)]
    forests: Annotated[list[ForestEntry], Meta(min_length=1)]


def schema() -> dict[str, Any]:
    """The content of glasswood/schemas/trees.schema.json."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(TreesFile)}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1, ensure_ascii=False))
