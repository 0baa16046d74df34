"""Finds the models in a folder."""

import os
from contextlib import suppress
from pathlib import Path

from glasswood.errors import ModelError
from glasswood.store.versions import CURRENT_FILE, MANIFEST_FILE, identify, list_versions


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


def _is_model(path: Path) -> bool:
    if path.name.startswith(".") or not path.name.isprintable() or path.name == "lost+found":
        return False
    try:
        return (path / CURRENT_FILE).exists() or bool(versions_in(path))
    except OSError:
        return True  # so that the reason is reported
