"""Labelled rows, read as a saved model reads them."""

from collections.abc import Sequence

from glasswood.errors import InputError
from glasswood.store.manifest import Manifest
from glasswood.store.stored import StoredModel
from glasswood.tables.labelled import Labelled, read_labelled
from glasswood.tables.options import ReadOptions
from glasswood.tables.storage import Source


def read_for_model(
    source: Source,
    options: ReadOptions,
    model: StoredModel,
    target: str | None,
    weight: str | None,
    *,
    allow_absent: bool,
    keep: Sequence[str] = (),
    encode: bool = True,
) -> Labelled:
    """`read_labelled` for a saved model. The target is the one of training unless another is named."""
    manifest = model.manifest
    return read_labelled(
        source,
        options,
        columns=manifest.columns,
        missing=manifest.missing,
        target=target_name(manifest, target),
        classes=manifest.classes,
        weight=weight,
        allow_absent=allow_absent,
        encoder=model.encoder if encode else None,
        keep=keep,
    )


def target_name(manifest: Manifest, given: str | None) -> str:
    if (name := given or manifest.target) is None:
        raise InputError("this model does not record its target's name; give --target")
    return name
