"""Refuses an output that would replace its own input, under whatever name."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from urllib.parse import unquote, urlsplit

from glasswood.errors import InputError
from glasswood.tables.output import local_path
from glasswood.tables.sources import InputFile
from glasswood.tables.storage import file_system, is_url, is_web, protocols, shown


def refuse_overlap(out: str, source: str, files: Sequence[InputFile], flag: str = "--out") -> None:
    """Raise if writing `out` would replace one of the source's files, or add to its folder."""
    named = "standard output" if out == "-" else f"{flag} {shown(out)}"
    locations = [file.location for file in files if file.location is not None]
    # A chained URL, such as zip://rows.csv::all.zip, is stored where its last link says.
    if _is_chained(out):
        out = out.rpartition("::")[2]
    if _is_chained(source):
        source = source.rpartition("::")[2]
        locations += [file_system(source)[1]]
    same, inside = (_remote if local_path(out) is None else _local)(out, source, locations)
    if same:
        raise InputError(f"{named} would overwrite the input; choose another name")
    if inside:
        raise InputError(f"{named} is inside the input folder, and would be read as input next time")


def _is_chained(location: str) -> bool:
    return is_url(location) and "::" in location and not (is_web(location) or location.startswith("dir:"))


def _local(out: str, source: str, locations: list[str]) -> tuple[bool, bool]:
    root, path = local_path(source), Path(file_system(out)[1] if is_url(out) else out).resolve()
    if root is None:
        return False, False
    same, existing = False, filter(os.path.exists, locations)
    with suppress(OSError, ValueError):  # the output is new, or a standard stream is no file
        written = os.fstat(sys.stdout.fileno()) if out == "-" else path.stat()
        read = [os.fstat(sys.stdin.fileno())] if source == "-" else map(os.stat, existing)
        same = S_ISREG(written.st_mode) and any(os.path.samestat(written, other) for other in read)
    if out == "-":
        return same, False
    if path.is_dir():
        same = any(path in Path(location).resolve().parents for location in locations)
    # The folders of the files too, since a partition may be a link to elsewhere.
    folders = {root, *(Path(location).parent for location in locations)} if root.is_dir() else set()
    return same, source != "-" and any(folder.resolve() in path.parents for folder in folders)


def _remote(out: str, source: str, locations: list[str]) -> tuple[bool, bool]:
    system, path = file_system(out)
    path = path.rstrip("/")
    if is_web(source):
        # It may be a presigned link to that very object, with its bucket in the path or the host.
        url = urlsplit(source)
        key = unquote(url.path)
        return path == key[1:] or (
            path.partition("/")[2] == key[1:] and url.netloc.startswith(f"{path.partition('/')[0]}.")
        ), False
    if not is_url(source):
        return False, False
    source_system, root = file_system(source)
    hosts = [str(one.storage_options.get("host")).lower() for one in (system, source_system)]
    if not protocols(system) & protocols(source_system) or hosts[0] != hosts[1]:
        return False, False
    same = any(f"{location}/".startswith(f"{path}/") for location in locations)
    return same, path.startswith(f"{root.rstrip('/')}/")
