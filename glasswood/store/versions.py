"""A model's folder: numbered versions that never change, and `current`, which names one."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from glasswood.atomic import clear_leftovers, staging_folder, write_atomically
from glasswood.errors import ModelError, quoted

MANIFEST_FILE = "model.json"
CURRENT_FILE = "current"
_HIGHEST_FILE = ".highest"  # outlives a deleted version, so that its number is not given out again
_NUMBER = re.compile(r"[1-9][0-9]{0,8}")


def list_versions(folder: Path) -> list[int]:
    if not folder.is_dir():
        return []
    return sorted(
        int(path.name) for path in folder.iterdir() if _NUMBER.fullmatch(path.name) and path.is_dir()
    )


def current_version(folder: Path) -> int:
    try:
        with (folder / CURRENT_FILE).open("rb") as file:
            text = file.read(100).decode("utf-8-sig", "replace").strip()
    except FileNotFoundError:
        versions = list_versions(folder)
        if not versions:
            raise ModelError(f"{folder} holds no model: it has no {MANIFEST_FILE} and no versions") from None
        advice = f"glasswood promote {folder} {versions[-1]}"
        raise ModelError(f"{folder} has no current version; choose one, as in `{advice}`") from None
    except OSError as error:
        raise ModelError(f"cannot read {folder / CURRENT_FILE}: {error.strerror}") from None
    if not _NUMBER.fullmatch(text):
        raise ModelError(f"{folder / CURRENT_FILE} should hold a version number, and holds {quoted(text)}")
    return int(text)


def locate(path: Path, version: int | None = None) -> Path:
    """The version's own folder, given that or its model's folder."""
    if not path.is_dir():
        refuse_url(path)
        raise ModelError(f"there is no model folder at {path}")
    if (path / MANIFEST_FILE).exists():
        if version is not None:
            raise ModelError(
                f"{path} is one version of a model; to choose a version, give the model's folder"
            )
        return path
    version = current_version(path) if version is None else version
    versions = list_versions(path)
    if version not in versions:
        listed = ", ".join(map(str, versions)) or "none"
        raise ModelError(f"{path} has no version {quoted(version)}; it has {listed}")
    return path / str(int(version))


def identify(version_folder: Path) -> tuple[str, int]:
    """The model's name and the version's number, which is 0 if the folder was given another name."""
    # Not `resolve`: a linked folder goes by the name of the link.
    folder = Path(os.path.abspath(version_folder))  # noqa: PTH100
    return (folder.parent.name, int(folder.name)) if _NUMBER.fullmatch(folder.name) else (folder.name, 0)


def refuse_url(folder: Path) -> None:
    """Raise if it was made from a URL, whose `://` a `Path` turns into `:/`."""
    if found := re.fullmatch(r"([A-Za-z][\w+.:-]+):(?:/(?:[^/]*@)?([^?]*).*)?", folder.as_posix()):
        url = f"{found[1]}://{'/' * (found[1] in ('file', 'local'))}{found[2] or ''}"
        raise ModelError(f"{url} is a URL, and a model's folder must be a path on a local or mounted disk")


def check_writable(folder: Path) -> None:
    """Refuse, before any work is done, a place where `add_version` would fail."""
    refuse_url(folder)
    if (folder / MANIFEST_FILE).exists():
        raise ModelError(f"{folder} is one version of a model; give the model's folder, {folder.parent}")
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise ModelError(f"cannot write a model to {folder}: {existing} is a file")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ModelError(f"cannot write a model to {folder}: {existing} is not writable")


def add_version(folder: Path, files: Mapping[str, bytes]) -> int:
    """Write the next version, which appears whole or not at all."""
    check_writable(folder)
    clear_leftovers(folder)
    try:
        with staging_folder(folder) as staging:
            for name, content in files.items():
                write_atomically(staging / "version" / name, content)
            version = _claim_number(folder, staging / "version")
        write_atomically(folder / _HIGHEST_FILE, b"%d\n" % version)
    except OSError as error:
        raise ModelError(f"cannot write a model to {folder}: {error.strerror}") from None
    return version


def set_current(folder: Path, version: int) -> None:
    clear_leftovers(folder)
    try:
        write_atomically(folder / CURRENT_FILE, b"%d\n" % version)
    except OSError as error:
        raise ModelError(f"cannot write {folder / CURRENT_FILE}: {error.strerror}") from None


def _claim_number(folder: Path, staging: Path) -> int:
    used = [0, *list_versions(folder)]
    for name in (_HIGHEST_FILE, CURRENT_FILE):
        with suppress(OSError, ValueError):
            used.append(int((folder / name).read_text()))
    version = max(used) + 1
    while True:
        try:
            staging.rename(folder / str(version))
        except OSError:
            if not (folder / str(version)).exists():
                raise
            version += 1  # another writer was quicker
        else:
            return version
