"""Whether a model has learned from the rows that it is about to be judged on."""

import math

from glasswood.store.fingerprints import row_hashes
from glasswood.store.manifest import Manifest
from glasswood.store.paths import Folder
from glasswood.store.stored import read_fingerprints
from glasswood.tables.labelled import Labelled

_LEAST_SHARE = 0.1
"""Fewer may be other people with the same cells."""
_ERRORS = 4


def overlap_words(version: Folder, manifest: Manifest, rows: Labelled, digest: str | None) -> str | None:
    """A phrase to follow the model's name. `rows` are not encoded, and `digest` is their file's."""
    if manifest.lineage is not None and digest is not None and digest == manifest.lineage.data.sha256:
        verb = "was imported with" if manifest.lineage.command == "import" else "learned from"
        return f"{verb} this very file"
    if (known := read_fingerprints(version, manifest)) is None:
        return None
    matches = known.may_hold(row_hashes(manifest.columns, rows.features, rows.texts))
    count, by_chance = len(matches), known.chance_of_match
    share = (matches.mean() - by_chance) / (1 - by_chance)
    if share < max(_LEAST_SHARE, _ERRORS * math.sqrt(by_chance / count)):
        return None
    return f"learned from about {100 * share:.0f} % of these rows"
