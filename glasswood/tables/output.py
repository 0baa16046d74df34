"""Where output goes: a file that appears whole or not at all, and is never one of the inputs."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from glasswood.atomic import atomic_file, staging_name
from glasswood.errors import InputError
from glasswood.tables.sources import InputFile, file_system, is_url, shown


def is_stream(out: str) -> bool:
    """Whether it is standard output, a pipe or a device, none of which can be replaced by a rename."""
    path = Path(out)
    return out == "-" or (not is_url(out) and path.exists() and not (path.is_file() or path.is_dir()))


def refuse_overlap(out: str, source: str, parts: Iterable[InputFile], flag: str = "--out") -> None:
    """Raise if writing `out` would replace one of the source's files, or add to them."""
    if is_stream(out):
        return
    if is_url(out):
        place, root = out.rstrip("/"), source.rstrip("/")
        same, inside = place == root, place.startswith(root + "/")
        if out.startswith("file://"):
            refuse_overlap(file_system(out)[1], source, parts, flag)
    else:
        path = Path(out).resolve()
        inside = not is_url(source) and Path(source).is_dir() and Path(source).resolve() in path.parents
        same = path.exists() and any(_is_within(part, path) for part in parts)
    if same:
        raise InputError(f"{flag} {shown(out)} would overwrite the input; choose another name")
    if inside:
        raise InputError(
            f"{flag} {shown(out)} is inside the input folder, and would be read as input next time"
        )


def _is_within(part: InputFile, path: Path) -> bool:
    try:
        if part.location is None:
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
        return path.samefile(part.location) or path in Path(part.location).resolve().parents
    except (OSError, ValueError):  # remote, or standard input is no file
        return False


@contextmanager
def open_output(out: str) -> Iterator[IO[bytes]]:
    try:
        if out == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(out):
            with Path(out).open("wb") as file:
                yield file
        elif Path(out).is_dir():
            raise InputError(f"{out} is a folder; name a file")
        else:
            with _remote_file(out) if is_url(out) else atomic_file(Path(out).resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:  # the reader words its own
        where = "standard output" if out == "-" else shown(out)
        raise InputError(f"cannot write {where}: {error.strerror or error}") from None


@contextmanager
def _remote_file(url: str) -> Iterator[IO[bytes]]:
    system, path = file_system(url)
    folder, _, name = path.rpartition("/")
    staging = f"{folder}/{staging_name(name)}"
    try:
        with system.open(staging, "wb") as file:
            yield file
        system.mv(staging, path)
    except BaseException as error:
        with suppress(OSError, NotImplementedError):
            system.rm_file(staging)
        if isinstance(error, NotImplementedError):
            raise InputError(f"cannot write {shown(url)}: that kind of address is read-only") from None
        raise
