"""Finds the models in a folder."""

from contextlib import suppress

from glasswood.errors import ModelError
from glasswood.store.paths import Folder, StoreError, StorePath, listing_once
from glasswood.store.versions import (
    CURRENT_FILE,
    MANIFEST_FILE,
    absolute,
    identify,
    list_versions,
    refuse_url,
)


@listing_once()
def model_folders(root: Folder) -> dict[str, Folder]:
    """By name: the models in `root`, or `root` itself if it is one."""
    try:
        if isinstance(root, StorePath) and not (root.is_dir() or root.has_bucket()):
            raise ModelError(f"there is no bucket for {root}")
        if (root / MANIFEST_FILE).is_file():
            return {identify(root)[0]: root}
        itself = {absolute(root).name: root}
        if (root / CURRENT_FILE).is_file():
            return itself
        names = sorted(path.name for path in root.iterdir())
        found = {name: root / name for name in names if _is_model(root / name)}
    except (FileNotFoundError, NotADirectoryError):
        refuse_url(root)
        raise ModelError(f"there is no folder {root}") from None
    except OSError as error:
        raise ModelError(f"cannot read {root}: {error.strerror}") from None
    only_versions = found and all(name.isdigit() and (root / name / MANIFEST_FILE).exists() for name in found)
    return itself if only_versions else found


def versions_in(folder: Folder) -> list[int]:
    with suppress(OSError):
        return [identify(folder)[1]] if (folder / MANIFEST_FILE).exists() else list_versions(folder)
    return []


def _is_model(path: Folder) -> bool:
    if path.name.startswith(".") or not path.name.isprintable() or path.name == "lost+found":
        return False
    try:
        return (path / CURRENT_FILE).exists() or bool(versions_in(path))
    except (OSError, StoreError):
        return True  # so that the reason is reported
