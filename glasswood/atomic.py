"""Writes files and folders that appear whole or not at all.

Each is written under a hidden name and then renamed. Its writer holds a lock on it, which the system releases
however the process ends, so a later run can tell a leftover from work in progress.
"""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_STAGING_NAME = re.compile(r"\..+\.[0-9a-f]+\.unfinished|\.writing-[0-9a-f]+", re.DOTALL)
"""The second form is that of release 0.1.0."""
_LOCK_FILE = ".lock"  # in a staging folder, since NFS cannot lock a folder itself


def staging_name(name: str) -> str:
    """A new, hidden name for `name` to have while it is written."""
    # Not from `tempfile`, whose private permissions would shut out a server running as another user.
    return f".{name[:40]}.{uuid.uuid4().hex[:12]}.unfinished"


def is_staging_name(name: str) -> bool:
    return _STAGING_NAME.fullmatch(name) is not None


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends without an error."""
    with _staging(path, is_folder=False) as (staging, file):
        if path.exists():
            shutil.copymode(path, staging)  # a file that was private stays so
        yield file
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "win32":  # which renames no open file
            file.close()
        staging.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`. Whatever has not been renamed out of it is removed with it at the end."""
    with _staging(parent / "new", is_folder=True) as (staging, _):
        yield staging


def clear_leftovers(folder: Path) -> None:
    """Remove what writers that have died left in `folder`. What cannot be locked or removed stays."""
    with suppress(OSError):
        for name in filter(is_staging_name, os.listdir(folder)):  # noqa: PTH208
            with suppress(OSError):
                _remove_if_abandoned(folder / name)


def _remove_if_abandoned(staging: Path) -> None:
    if staging.is_symlink():
        return
    lock = staging / _LOCK_FILE if staging.is_dir() else staging
    if sys.platform == "win32":  # which deletes no open file, and so needs no lock
        lock.unlink(missing_ok=True)
        _remove(staging)
        return
    with lock.open("r+b" if lock == staging else "ab", buffering=0) as file:
        _lock(file, wait=False)
        _remove(staging)


@contextmanager
def _staging(path: Path, *, is_folder: bool) -> Iterator[tuple[Path, IO[bytes]]]:
    """A new file or folder beside `path`, and the open file that locks it."""
    created = [folder for folder in path.parents if not folder.exists()]
    try:
        while True:  # again if another run took it for a leftover, in the moment before it was locked
            staging = path.with_name(staging_name(path.name))
            lock = staging / _LOCK_FILE if is_folder else staging
            lock.parent.mkdir(parents=True, exist_ok=True)
            try:
                if (file := _open_locked(lock)) is not None:
                    with file:
                        yield staging, file
                    return
            finally:
                _remove(staging)
    except BaseException:
        with suppress(OSError):
            for folder in created:
                folder.rmdir()
        raise


def _open_locked(path: Path) -> IO[bytes] | None:
    """None if it was removed meanwhile."""
    try:
        file = path.open("wb")
    except FileNotFoundError:
        if path.parent.exists():
            raise
        return None
    with suppress(OSError):  # where there are no locks, nothing is cleared either
        _lock(file, wait=True)
    if path.exists():
        return file
    file.close()
    return None


def _lock(file: IO[bytes], *, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _remove(staging: Path) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    with suppress(OSError):
        staging.unlink()
