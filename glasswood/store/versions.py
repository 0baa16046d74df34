"""A model's folder: numbered versions that never change, and `current`, which names one."""

import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from glasswood.atomic import clear_leftovers, staging_folder, write_atomically
from glasswood.errors import ModelError, quoted
from glasswood.store.claims import CLAIMS_FOLDER, claim_number
from glasswood.store.paths import Folder, StoreError, StorePath, forget_listings, listing_once

MANIFEST_FILE = "model.json"
CURRENT_FILE = "current"
_HIGHEST_FILE = ".highest"  # outlives a deleted version, so that its number is not given out again
_NUMBER = re.compile(r"[1-9][0-9]{0,8}")


@listing_once()
def list_versions(folder: Folder) -> list[int]:
    if not folder.is_dir():
        return []
    return sorted(
        int(path.name) for path in folder.iterdir() if _NUMBER.fullmatch(path.name) and _is_whole(path)
    )


def _is_whole(version: Folder) -> bool:
    """On a disk it came by one rename. In a store its manifest is written last."""
    return version.is_dir() if isinstance(version, Path) else version.has_held(MANIFEST_FILE)


def current_version(folder: Folder) -> int:
    try:
        text = _first_bytes(folder / CURRENT_FILE).decode("utf-8-sig", "replace").strip()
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


def _first_bytes(path: Folder) -> bytes:
    if isinstance(path, StorePath):
        return path.read_bytes()[:100]
    with path.open("rb") as file:
        return file.read(100)


@listing_once()
def locate(path: Folder, version: int | None = None) -> Folder:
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
    if version not in list_versions(path):
        forget_listings()  # `current` may be newer than they are
    if version not in (versions := list_versions(path)):
        listed = ", ".join(map(str, versions)) or "none"
        raise ModelError(f"{path} has no version {quoted(version)}; it has {listed}")
    return path / str(int(version))


def identify(version_folder: Folder) -> tuple[str, int]:
    """The model's name and the version's number, which is 0 if the folder was given another name."""
    folder = absolute(version_folder)
    return (folder.parent.name, int(folder.name)) if _NUMBER.fullmatch(folder.name) else (folder.name, 0)


def absolute(folder: Folder) -> Folder:
    # Not `resolve`: a linked folder goes by the name of the link.
    return Path(os.path.abspath(folder)) if isinstance(folder, Path) else folder  # noqa: PTH100


def refuse_url(folder: Folder) -> None:
    """Raise if it is a `Path` that was made from a URL, whose `://` has turned into `:/`."""
    if isinstance(folder, StorePath):
        return
    if found := re.fullmatch(r"([A-Za-z][\w+.:-]+):(?:/(?:[^/]*@)?([^?]*).*)?", folder.as_posix()):
        url = f"{found[1]}://{'/' * (found[1] in ('file', 'local'))}{found[2] or ''}"
        raise ModelError(f"{url} is a URL; give it whole, as text with one protocol, and not as a Path")


def check_writable(folder: Folder) -> None:
    """Refuse, before any work is done, a place where `add_version` would fail."""
    refuse_url(folder)
    if (folder / MANIFEST_FILE).exists():
        raise ModelError(f"{folder} is one version of a model; give the model's folder, {folder.parent}")
    if isinstance(folder, StorePath):
        probe = folder / CLAIMS_FOLDER / f"probe.{uuid.uuid4().hex}"
        try:
            probe.write_bytes(b"\n")
        except StoreError as error:
            raise StoreError(str(error).replace(str(probe), f"a model to {folder}", 1)) from None
        with suppress(StoreError):  # a writer need not have the right to remove
            probe.unlink()
        return
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise ModelError(f"cannot write a model to {folder}: {existing} is a file")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ModelError(f"cannot write a model to {folder}: {existing} is not writable")


def add_version(folder: Folder, files: Mapping[str, bytes]) -> int:
    """Write the next version, which appears whole or not at all."""
    check_writable(folder)
    if isinstance(folder, StorePath):
        return _upload_version(folder, files)
    clear_leftovers(folder)
    try:
        with staging_folder(folder) as staging:
            for name, content in files.items():
                write_atomically(staging / "version" / name, content)
            version = _rename_to_next(folder, staging / "version")
        write_atomically(folder / _HIGHEST_FILE, b"%d\n" % version)
    except OSError as error:
        raise ModelError(f"cannot write a model to {folder}: {error.strerror}") from None
    return version


def set_current(folder: Folder, version: int) -> None:
    if isinstance(folder, StorePath):
        (folder / CURRENT_FILE).write_bytes(b"%d\n" % version)
        return
    clear_leftovers(folder)
    try:
        write_atomically(folder / CURRENT_FILE, b"%d\n" % version)
    except OSError as error:
        raise ModelError(f"cannot write {folder / CURRENT_FILE}: {error.strerror}") from None


def _upload_version(folder: StorePath, files: Mapping[str, bytes]) -> int:
    unfinished = [int(name) for name in folder.listing() if _NUMBER.fullmatch(name)]
    version = claim_number(folder, max([_highest_number(folder), *unfinished]) + 1)
    for name in sorted(files, key=MANIFEST_FILE.__eq__):
        (folder / str(version) / name).write_bytes(files[name])
    return version


def _highest_number(folder: Folder) -> int:
    used = [0, *list_versions(folder)]
    for name in (_HIGHEST_FILE, CURRENT_FILE):
        with suppress(OSError, ValueError):
            used.append(int(_first_bytes(folder / name)))
    return max(used)


def _rename_to_next(folder: Path, staging: Path) -> int:
    version = _highest_number(folder) + 1
    while True:
        try:
            staging.rename(folder / str(version))
        except OSError:
            if not (folder / str(version)).exists():
                raise
            version += 1  # another writer was quicker
        else:
            return version
