"""Where output goes: a file that appears whole or not at all, on a disk or at a URL."""

import errno
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from glasswood.atomic import atomic_file, clear_leftovers, is_staging_name, staging_name
from glasswood.errors import InputError
from glasswood.tables.storage import file_system, is_local, is_url, protocols, shown, storage_errors

_OBJECT_STORES = {"s3", "gcs", "abfs"}
"""An upload to these appears only when it is complete, so it needs no rename, which there is a copy."""
_LARGEST_COPY = 5 * 10**9  # in one request to S3
_UPLOAD_BYTES = 40 << 20
_ABANDONED_SECONDS = 24 * 3600


def local_path(location: str) -> Path | None:
    """None unless it is a path, or a URL such as `file://` of one."""
    if not is_url(location):
        return Path(location)
    system, path = file_system(location)
    return Path(path) if is_local(system) else None


def is_stream(out: str) -> bool:
    """Whether it is standard output, a pipe or a device, none of which can be replaced by a rename."""
    path = local_path(out)
    return out == "-" or (path is not None and path.exists() and not (path.is_file() or path.is_dir()))


@contextmanager
def open_output(out: str) -> Iterator[IO[bytes]]:
    """A user's `--out`. Only standard output's broken pipe, as under `| head`, stays a `BrokenPipeError`."""
    stopped = None
    with storage_errors(f"write {'standard output' if out == '-' else shown(out)}"):
        try:
            with _opened(out) as file:
                yield file
        except BrokenPipeError as error:
            if out not in ("-", "/dev/stdout", "/dev/fd/1"):
                raise
            stopped = error
    if stopped:
        raise stopped


@contextmanager
def _opened(out: str) -> Iterator[IO[bytes]]:
    if out == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    local = local_path(out)
    if local is not None and is_stream(out):
        with local.open("wb") as file:
            yield file
        return
    system, path = file_system(out if local is None else str(local.resolve()))
    if "http" in protocols(system):
        raise _read_only()
    system.invalidate_cache()
    if shown(out).endswith("/") or system.isdir(path):
        raise InputError(f"{shown(out)} is a folder; name a file")
    clear_abandoned(system, path.rpartition("/")[0])
    with open_atomically(system, path) as file:
        yield file


@contextmanager
def open_atomically(system: Any, path: str) -> Iterator[IO[bytes]]:
    """A file of an fsspec file system that appears when the block ends without an error."""
    from fsspec.implementations.arrow import ArrowFSWrapper

    if is_local(system):
        opened = atomic_file(Path(path))
    elif not protocols(system) & _OBJECT_STORES:
        opened = _renamed(system, path)
    elif isinstance(system, ArrowFSWrapper):
        opened = _uploaded_by_arrow(system, path)
    else:
        opened = _committed(system, path)
    try:
        with opened as file:
            yield file
    except NotImplementedError:
        if is_local(system):
            raise
        raise _read_only() from None


def _read_only() -> OSError:
    return OSError(errno.EROFS, "that kind of address is read-only")


def move(system: Any, source: str, target: str) -> None:
    """One file, whatever its size, and though its name looks like a pattern."""
    from fsspec import AbstractFileSystem
    from fsspec.implementations.arrow import ArrowFSWrapper

    if type(system).mv is AbstractFileSystem.mv:  # which would expand patterns, and then do this
        system.cp_file(source, target)
    elif (
        isinstance(system, ArrowFSWrapper) and system.protocol == "s3" and system.size(source) > _LARGEST_COPY
    ):
        with system.open(source, "rb") as original, open_atomically(system, target) as copy:
            shutil.copyfileobj(original, copy, 1 << 24)
    else:
        system.mv(source, target)
        return
    system.rm_file(source)


def clear_abandoned(system: Any, folder: str) -> None:
    """Remove what dead writers left. A remote store has no locks, so there a day without a write tells."""
    if is_local(system):
        clear_leftovers(Path(folder))
        return
    with suppress(InputError, NotImplementedError), storage_errors("clear"):
        for path in system.ls(folder, detail=False):
            is_ours = is_staging_name(path.rpartition("/")[2])
            if is_ours and time.time() - system.modified(path).timestamp() > _ABANDONED_SECONDS:
                system.rm_file(path)


@contextmanager
def _renamed(system: Any, path: str) -> Iterator[IO[bytes]]:
    folder, slash, name = path.rpartition("/")
    staging = folder + slash + staging_name(name)
    if folder:
        system.makedirs(folder, exist_ok=True)
    try:
        with system.open(staging, "wb") as file:
            yield file
        move(system, staging, path)
    except BaseException:
        with suppress(Exception):  # the first error is the one to report
            system.rm_file(staging)
        raise


@contextmanager
def _committed(system: Any, path: str) -> Iterator[IO[bytes]]:
    file = system.open(path, "wb", autocommit=False)
    try:
        with file:
            yield file
        file.commit()
    except BaseException:
        with suppress(Exception):
            file.discard()
        raise


@contextmanager
def _uploaded_by_arrow(system: Any, path: str) -> Iterator[IO[bytes]]:
    """Arrow completes an upload even when its writer gives up, so the file is first finished on the disk."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        with ThreadPoolExecutor(1) as thread:  # where Ctrl-C cannot cut the upload short
            thread.submit(_upload, file, system.fs, path).result()


def _upload(file: IO[bytes], arrow_system: Any, path: str) -> None:
    # Not `pyarrow.fs.copy_files`, which reports no error when the store refuses the upload.
    with arrow_system.open_output_stream(path, compression=None) as stream:
        while chunk := file.read(_UPLOAD_BYTES):
            stream.write(chunk)
            stream.flush()  # or all that is waiting to be sent would be held in memory
