"""Paths and URLs: their file systems, how messages show them, and their errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from glasswood.errors import InputError

Source = str | os.PathLike[str] | bytes

# Libraries under fsspec whose errors are not OSErrors.
DRIVERS = ("aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "ftplib", "gcsfs", "google", "paramiko")

# A password may hold a slash, as a cloud's secret keys do. What follows a host's colon is a port or a path.
_SECRETS = re.compile(r"(?<=://)(?:[^/]*|[^/:\[]*:(?!\d*/|:)[^@?]*)@|\?.*")


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][\w+.-]+://", source) is not None


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def shown(source: Source) -> str:
    """For messages: a URL's password and query are left out."""
    if isinstance(source, bytes):
        return "the body"
    if source == "-":
        return "standard input"
    text = os.fspath(source)
    return _SECRETS.sub("", text) if is_url(text) else text


def without_secrets(complaint: object) -> str:
    """A library's own words, with every URL in them as `shown` gives it."""
    return re.sub(r"[A-Za-z][\w+.-]{1,30}://\S+", lambda url: shown(url[0]), str(complaint))


def file_system(location: str) -> tuple[Any, str]:
    """An fsspec file system and the path within it, which has forward slashes on Windows too.

    Arrow's file systems stand in for a driver that is not installed.
    """
    import fsspec
    from fsspec.implementations.arrow import ArrowFSWrapper
    from fsspec.implementations.dirfs import DirFileSystem
    from fsspec.implementations.local import make_path_posix
    from pyarrow.fs import FileSystem

    if not is_url(location):
        absolute = os.path.abspath(location)  # noqa: PTH100 (links stay as given)
        return fsspec.filesystem("file"), make_path_posix(absolute)
    try:
        system, path = fsspec.core.url_to_fs(location)
    except (ImportError, ValueError) as absent:
        try:
            system, path = FileSystem.from_uri(location)
        except (pa.ArrowException, OSError):
            raise InputError(f"cannot reach {shown(location)}: {without_secrets(absent)}") from None
        return ArrowFSWrapper(system), path
    if isinstance(system, DirFileSystem):  # or one file would have two names
        system, path = system.fs, f"{system.path}/{path}"
    return system, path


def protocols(system: Any) -> set[str]:
    return {system.protocol} if isinstance(system.protocol, str) else set(system.protocol)


def is_local(system: Any) -> bool:
    return "local" in protocols(system)


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    """Turns a file system's error into the sentence 'cannot `action`: why'."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, OSError) or type(error).__module__.partition(".")[0] in DRIVERS):
            raise
        why = getattr(error, "strerror", None) or without_secrets(error)
        if isinstance(error, FileNotFoundError) and " " not in why:  # fsspec gives only the path
            why = "it is not there, or cannot be reached"
        raise InputError(f"cannot {action}: {why}") from None
