"""Where a report may go. It is checked before any work is done."""

import os
from collections.abc import Iterable
from pathlib import Path

from glasswood.errors import InputError
from glasswood.store.paths import Folder
from glasswood.store.versions import MANIFEST_FILE, list_versions
from glasswood.tables.output import is_stream, local_path
from glasswood.tables.overlap import refuse_overlap
from glasswood.tables.sources import list_files
from glasswood.tables.storage import shown


def check_destination(out: str, model_folder: Folder, sources: Iterable[str], flag: str = "--out") -> None:
    """`model_folder` need not exist yet. `sources` are the tables that will be read."""
    for source in sources:
        refuse_overlap(out, source, list_files(source), flag)
    named = f"{flag} {shown(out)}"
    inside = InputError(
        f"{named} is in a model's folder; a report shows rows of your table, "
        "so keep it apart from what you deploy"
    )
    if shown(out).startswith(f"{model_folder}/") and not isinstance(model_folder, Path):
        raise inside
    if (path := local_path(out)) is None or is_stream(out):
        return
    path, own = path.resolve(), model_folder.resolve() if isinstance(model_folder, Path) else None
    if own in (path, *path.parents) or any(map(_holds_model, path.parents)):
        raise inside
    if path.is_dir() or out.endswith(("/", os.sep)) or (own and path in own.parents):
        raise InputError(f"{named} is a folder; name a file")
    existing = next(folder for folder in path.parents if folder.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write {named}: {existing} is a file")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {named}: {existing} is not writable")


def _holds_model(folder: Path) -> bool:
    try:
        return any((folder / str(version) / MANIFEST_FILE).exists() for version in list_versions(folder))
    except OSError:
        return False
