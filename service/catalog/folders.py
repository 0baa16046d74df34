"""What the models' folder holds at this moment."""

from dataclasses import dataclass
from pathlib import Path

from glasswood.errors import ModelError
from glasswood.store.versions import MANIFEST_FILE, identify, locate


@dataclass(frozen=True)
class Sighting:
    """Two are equal if loading them would give the same model, or the same error."""

    folder: Path
    version: int
    files: tuple[tuple[str, int, int, int], ...]


def sight(folder: Path, version: int | None = None) -> Sighting:
    """A model's current version, or the one given."""
    try:
        own = locate(folder, None if (folder / MANIFEST_FILE).exists() else version)
        stats = sorted((path.name, path.stat()) for path in own.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot read {folder}: {error.strerror}") from None
    files = tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats)
    return Sighting(own, identify(own)[1], files)
