"""What the models' folder holds at this moment."""

from dataclasses import dataclass
from typing import Any

from glasswood.errors import ModelError
from glasswood.store.paths import Folder, file_stamps
from glasswood.store.versions import MANIFEST_FILE, identify, locate


@dataclass(frozen=True)
class Sighting:
    """Two are equal if loading them would give the same model, or the same error."""

    folder: Folder
    version: int
    files: dict[str, tuple[Any, ...]]


def sight(folder: Folder, version: int | None = None) -> Sighting:
    """A model's current version, or the one given."""
    try:
        own = locate(folder, None if (folder / MANIFEST_FILE).exists() else version)
        files = file_stamps(own)
    except OSError as error:
        raise ModelError(f"cannot read {folder}: {error.strerror}") from None
    return Sighting(own, identify(own)[1], files)
