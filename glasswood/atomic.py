"""Writes files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

UNFINISHED = ".unfinished"


def staging_name(name: str) -> str:
    """A new, hidden name for `name` to have while it is written."""
    return f".{name[:40]}.{uuid.uuid4().hex[:12]}{UNFINISHED}"


@contextmanager
def staging_path(path: Path) -> Iterator[Path]:
    """A place beside `path`, to fill and then rename. A failure removes it and the folders made for it."""
    created = [folder for folder in path.parents if not folder.exists()]
    # Not `tempfile`, whose private permissions would shut out a server running as another user.
    staging = path.with_name(staging_name(path.name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield staging
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink(missing_ok=True)
            for folder in created:
                folder.rmdir()
        raise


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends without an error."""
    with staging_path(path) as staging:
        with staging.open("xb") as file:
            if path.exists():
                shutil.copymode(path, staging)  # a file that was private stays so
            yield file
            file.flush()
            os.fsync(file.fileno())
        staging.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)
