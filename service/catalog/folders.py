"""What the models' folder holds at this moment."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from glasswood.errors import ModelError
from glasswood.store.versions import CURRENT_FILE, MANIFEST_FILE, identify, list_versions, locate


@dataclass(frozen=True)
class Sighting:
    """Two are equal if loading them would give the same model, or the same error."""

    folder: Path
    version: int
    files: tuple[tuple[str, int, int, int], ...]


def model_folders(root: Path) -> dict[str, Path]:
    """By name: the models in `root`, or `root` itself if it is one."""
    try:
        if (root / MANIFEST_FILE).is_file():
            return {identify(root)[0]: root}
        itself = {Path(os.path.abspath(root)).name: root}  # noqa: PTH100 (a link goes by its own name)
        if (root / CURRENT_FILE).is_file():
            return itself
        found = {path.name: path for path in sorted(root.iterdir()) if _is_model(path)}
    except (FileNotFoundError, NotADirectoryError):
        raise ModelError(f"there is no folder {root}") from None
    except OSError as error:
        raise ModelError(f"cannot read {root}: {error.strerror}") from None
    only_versions = found and all(name.isdigit() and (root / name / MANIFEST_FILE).exists() for name in found)
    return itself if only_versions else found


def versions_in(folder: Path) -> list[int]:
    with suppress(OSError):
        return [identify(folder)[1]] if (folder / MANIFEST_FILE).exists() else list_versions(folder)
    return []


def sight(folder: Path, version: int | None = None) -> Sighting:
    """A model's current version, or the one given."""
    try:
        own = locate(folder, None if (folder / MANIFEST_FILE).exists() else version)
        stats = sorted((path.name, path.stat()) for path in own.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot read {folder}: {error.strerror}") from None
    files = tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats)
    return Sighting(own, identify(own)[1], files)


def _is_model(path: Path) -> bool:
    if path.name.startswith(".") or not path.name.isprintable() or path.name == "lost+found":
        return False
    try:
        return (path / CURRENT_FILE).exists() or bool(versions_in(path))
    except OSError:
        return True  # so that the reason is reported
