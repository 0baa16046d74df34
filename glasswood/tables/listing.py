"""The files of a folder or a pattern."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from glasswood.errors import InputError
from glasswood.tables.storage import is_local

Listing = dict[str, dict[str, Any]]
"""fsspec's details of each file, by its path within the folder."""

_HIDDEN = re.compile(r"(^|/)(\.|_[^/=]*(/|$))")


def is_folder(system: Any, path: str) -> bool:
    if is_local(system) or not system.exists(path) or system.info(path)["size"]:
        return system.isdir(path)
    # In an object store, an empty object can mark the folder of the same name.
    return system.isdir(path) or any(
        name.startswith(f"{path}/") for name in system.ls(f"{path}/", detail=False)
    )


def list_folder(system: Any, root: str) -> Listing:
    if is_local(system):
        return _details(system, root, _walk(root, set()))
    return _data_files(root, system.find(root, detail=True))


def list_pattern(system: Any, root: str, pattern: str) -> Listing:
    """`root` is the folder before the pattern's first `*`."""
    if not is_local(system):
        return _data_files(root, system.glob(pattern, detail=True))
    # Unlike fsspec's, Python's patterns go into linked folders.
    paths = glob.glob(pattern, recursive=True, include_hidden=True)  # noqa: PTH207
    return _details(system, root, (path.replace(os.sep, "/") for path in paths))


def partition_keys(inner: str) -> dict[str, str | None]:
    """The columns that a path such as `year=2025/part-0.csv` states."""
    pairs = (folder.partition("=") for folder in inner.split("/")[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if equals
    }


def natural_order(path: str) -> list[Any]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split("([0-9]+)", path))]


def _walk(folder: str, above: set[str]) -> Iterator[str]:
    """The paths under a local folder, through links."""
    real = os.path.realpath(folder)
    if real in above:
        raise InputError(f"{folder} is a link to a folder that holds it, so its files have no end")
    with os.scandir(folder) as entries:
        found = [(entry.name, entry.is_dir()) for entry in entries if not _HIDDEN.match(entry.name)]
    for name, is_dir in found:
        path = f"{folder.rstrip('/')}/{name}"
        yield from _walk(path, above | {real}) if is_dir else [path]


def _details(system: Any, root: str, paths: Iterator[str]) -> Listing:
    found = {}
    for path in paths:
        if not _HIDDEN.search(path.removeprefix(root)):
            try:
                found[path] = system.info(path)
            except FileNotFoundError:
                raise InputError(f"{path} is a link to nothing, or has just been removed") from None
    files = _data_files(root, found)
    _refuse_second_names(root, files)
    return files


def _refuse_second_names(root: str, files: Listing) -> None:
    """A link such as `latest` beside its target would double the rows. Two partitions may share a folder."""
    names: dict[str, str] = {}
    for inner in sorted({inner.rpartition("/")[0] for inner in files}):
        first = names.setdefault(os.path.realpath(f"{root}/{inner}"), inner)
        keys, first_keys = partition_keys(f"{inner}/"), partition_keys(f"{first}/")
        if first != inner and (keys == first_keys or keys.keys() != first_keys.keys()):
            raise InputError(
                f"{Path(root, first)} and {Path(root, inner)} are the same folder, through a link, "
                "and its rows would be read twice"
            )


def _data_files(root: str, found: Listing) -> Listing:
    files = {}
    for path, info in found.items():
        inner = path.removeprefix(root).lstrip("/")
        if info["type"] != "directory" and not _HIDDEN.search(inner):
            files[inner] = info | {"name": path}
    return files
