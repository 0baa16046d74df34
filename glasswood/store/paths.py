"""Where models are kept: a `Path` on a disk, or a `StorePath` behind an fsspec URL.

A `StorePath` answers every question from its folder's listing, and never takes a store that is down for one
that is empty.
"""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from glasswood.errors import InputError, ModelError

_Listing = dict[str, dict[str, Any]]
"""fsspec's details of a folder's entries, by name."""

_listings: ContextVar[dict["StorePath", _Listing] | None] = ContextVar("listings", default=None)


class StoreError(ModelError):
    """An object store did not answer, or refused. What it holds is not known."""


class _Connection:
    """Made on first use, and again in each process."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.seen_files: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Connection, (self._url,)

    @cached_property
    def system(self) -> Any:
        from glasswood.tables.storage import file_system

        return file_system(self._url)[0]


@dataclass(frozen=True)
class StorePath:
    """As much of `Path` as a model's folder needs. As text it has no password and no query."""

    _shown: str
    url: str = field(repr=False)
    """Whole, with its password and its query."""
    _path: str = field(repr=False)
    _connection: _Connection = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._shown

    def __truediv__(self, name: str) -> "StorePath":
        base, mark, query = self.url.partition("?")
        url, path = f"{base}/{name}{mark}{query}", f"{self._path}/{name}"
        return replace(self, _shown=f"{self._shown}/{name}", url=url, _path=path)

    @property
    def parent(self) -> "StorePath":
        base, mark, query = self.url.partition("?")
        shown, base, path = (text.rpartition("/")[0] for text in (self._shown, base, self._path))
        return replace(self, _shown=shown, url=base + mark + query, _path=path)

    @property
    def name(self) -> str:
        return self._shown.rpartition("/")[2]

    def exists(self) -> bool:
        return self.name in self.parent.listing()

    def is_file(self) -> bool:
        return self.parent.listing().get(self.name, {}).get("type") == "file"

    def is_dir(self) -> bool:
        return bool(self.listing())

    def iterdir(self) -> Iterator["StorePath"]:
        return (self / name for name in self.listing())

    def listing(self) -> _Listing:
        """Empty where nothing is: a store has no empty folders."""
        known = _listings.get()
        if known is not None and self in known:
            return known[self]
        try:
            with self._reaching("read") as system:
                system.invalidate_cache()
                entries = system.ls(self._path, detail=True)
        except FileNotFoundError:
            entries = []
        paths = ((entry["name"].strip("/"), entry) for entry in entries)
        found = {path.rpartition("/")[2]: entry for path, entry in paths if path != self._path.strip("/")}
        if known is not None:
            known[self] = found
        return found

    def has_held(self, name: str) -> bool:
        """Whether this folder has ever been seen with the file. Once it has, the store is not asked."""
        seen = self._connection.seen_files
        if (self / name)._path not in seen and (self / name).exists():
            seen.add((self / name)._path)
        return (self / name)._path in seen

    def has_bucket(self) -> bool:
        try:
            with self._reaching("read") as system:
                system.info(re.sub(r"(?<=.)/.*", "", self._path))
        except FileNotFoundError:
            return False
        return True

    def read_bytes(self) -> bytes:
        with self._reaching("read") as system:
            return system.cat_file(self._path)

    def write_bytes(self, content: bytes) -> None:
        """The file appears whole."""
        from glasswood.tables.output import open_atomically

        with self._reaching("write") as system, open_atomically(system, self._path) as file:
            file.write(content)

    def unlink(self) -> None:
        with self._reaching("remove") as system:
            system.rm_file(self._path)

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[Any]:
        from glasswood.tables.storage import storage_errors

        try:
            with storage_errors(f"{verb} {self}"):
                yield self._connection.system
        except InputError as error:
            if verb == "read" and isinstance(error.__context__, FileNotFoundError | NotADirectoryError):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None
            raise StoreError(str(error)) from None


Folder = Path | StorePath


def folder_at(location: "str | os.PathLike[str] | StorePath") -> Folder:
    """A path or an fsspec URL, as the functions of this package take it."""
    if isinstance(location, StorePath):
        return location
    if not (isinstance(location, str) and "://" in location):
        return Path(location)

    from glasswood.tables.storage import file_system, is_local, is_url, shown

    if not is_url(location):
        return Path(location)
    base, mark, query = location.partition("?")
    url = base.rstrip("/") + mark + query
    try:
        system, path = file_system(location)
    except InputError as error:
        raise StoreError(str(error)) from None
    return Path(path) if is_local(system) else StorePath(shown(url), url, path.rstrip("/"), _Connection(url))


def file_stamps(folder: Folder) -> dict[str, tuple[Any, ...]]:
    """For each file, its size and then marks that change when it does."""
    if isinstance(folder, StorePath):
        marks = ("size", "mtime", "ETag", "etag", "generation", "created")
        return {name: tuple(map(entry.get, marks)) for name, entry in folder.listing().items()}
    stats = {path.name: path.stat() for path in folder.iterdir() if not path.name.startswith(".")}
    return {name: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()}


def file_size(path: Folder) -> int:
    return path.stat().st_size if isinstance(path, Path) else path.parent.listing()[path.name]["size"]


@contextmanager
def listing_once() -> Iterator[None]:
    """Within it each folder of a store is listed once, since every request costs time and money."""
    token = _listings.set({} if (known := _listings.get()) is None else known)
    try:
        yield
    finally:
        _listings.reset(token)


def forget_listings() -> None:
    if known := _listings.get():
        known.clear()
