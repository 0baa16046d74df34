"""From a path, a folder, a URL, standard input or bytes to streams of uncompressed bytes."""

import codecs
import io
import lzma
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any
from urllib.parse import quote

import pyarrow as pa

from glasswood.errors import InputError
from glasswood.tables.batch import Reading
from glasswood.tables.lakes import DELTA, delta_files, find_table
from glasswood.tables.listing import (
    Listing,
    is_folder,
    list_folder,
    list_pattern,
    natural_order,
    partition_keys,
)
from glasswood.tables.options import ReadOptions
from glasswood.tables.storage import Source, file_system, is_local, is_web, shown, storage_errors

CHUNK = 1 << 20

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\x00": "xz"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_MAGIC_LENGTH = 8
_LARGEST_EMPTY_FILE = 64  # when compressed


@dataclass(frozen=True)
class InputFile:
    """One file of a source."""

    name: str
    """For messages: a URL's password and query are left out."""
    open: Callable[[], IO[bytes]]
    size: int | None = None
    location: str | None = None
    """The absolute path, or the path within its file system."""
    stamp: str = ""
    """Changes when the file does, as far as its file system tells."""
    keys: dict[str, str | None] = field(default_factory=dict)
    """Columns that a partitioned folder states in the path: `year=2025/`."""


def list_files(source: Source) -> list[InputFile]:
    """The source itself, or the files of a folder or a pattern, in natural order."""
    name = shown(source)
    if isinstance(source, bytes):
        return [InputFile(name, partial(io.BytesIO, source), len(source))]
    if source == "-":
        return [InputFile(name, lambda: sys.stdin.buffer)]
    location = os.fspath(source)
    if is_web(location):
        return [InputFile(name, partial(_open_web, location), location=name)]
    with storage_errors(f"read {name}"):
        system, root = file_system(location)
        system.invalidate_cache()
        try:
            if is_folder(system, root):
                found, is_whole = list_folder(system, root), True
            elif "*" in root and not system.exists(root):
                pattern, root = root, root[: root.index("*")].rpartition("/")[0]
                found, is_whole = list_pattern(system, root, pattern), False
                name = os.path.dirname(name.partition("*")[0]) or "."  # noqa: PTH120 (it may be a URL)
            else:
                return [_input_file(system, name, system.info(root) | {"name": root})]
        except FileNotFoundError:
            raise InputError(f"there is no file {name}") from None
        name = name.rstrip("/")
        if table := find_table(system, {root, *(info["name"].rpartition("/")[0] for info in found.values())}):
            if not is_local(system) and table[0] == DELTA and location != shown(location):
                # Its library would ignore them, and ask another server or as another user.
                raise InputError(
                    f"{name} is a {DELTA} table, whose settings go in the environment, not in the URL"
                )
            return _live_files(system, *table, root, name, None if is_whole and table[1] == root else found)
        files = []
        for inner in sorted(found, key=natural_order):
            file = _input_file(system, f"{name}/{inner}", found[inner], inner)
            if not _is_empty(file, found[inner]):
                files.append(file)
    if not files:
        raise InputError(
            f"there are no data files in {shown(source)}" + (", only empty ones" if found else "")
        )
    return files


def _open_web(url: str) -> IO[bytes]:
    system, _ = file_system(url.partition("?")[0])
    # A signature covers the URL as it is spelled, so what is already escaped must stay so.
    exact = type(system)(encoded=True)
    # Not every server gives ranges or a length, so it is read as a stream.
    return exact.open(quote(url, safe="%/:?#[]@!$&'()*+,;="), "rb", block_size=0)


def _input_file(system: Any, name: str, info: dict[str, Any], inner: str = "") -> InputFile:
    marks = ("size", "mtime", "ETag", "etag", "LastModified", "last_modified", "generation", "created")
    stamp = " ".join(
        str(info[mark]) for mark in marks if mark in info and (mark != "created" or "mtime" not in info)
    )
    # fsspec's local files must be seekable, which a pipe such as <(zcat …) is not.
    opener: Any = open if is_local(system) else system.open
    path = info["name"]
    return InputFile(
        name, partial(opener, path, "rb"), info.get("size") or None, path, stamp, partition_keys(inner)
    )


def _is_empty(file: InputFile, info: dict[str, Any]) -> bool:
    """Whether it is a folder's marker in an object store, or what Spark writes for a partition of no rows."""
    if info["type"] != "file" or info.get("size") is None or info["size"] > _LARGEST_EMPTY_FILE:
        return False
    if not info["size"]:
        return True
    with suppress(OSError, EOFError, lzma.LZMAError), ExitStack() as closing:  # the reader will say why
        stream = ByteStream(file, Reading(file.name, ReadOptions(), (), [], None), closing)
        return stream.in_order().read().removeprefix(codecs.BOM_UTF8).strip() in (b"", b"[]")
    return False


def _live_files(
    system: Any, kind: str, table: str, root: str, name: str, only: Listing | None
) -> list[InputFile]:
    """Those of a table with a log. `root`, shown as `name`, is its folder or one of its partitions."""
    is_within = f"{root}/".startswith(f"{table}/")
    if kind != DELTA or not is_within:
        advice = "give that folder alone" if kind == DELTA else "export its current rows, as Parquet or CSV"
        raise InputError(
            f"{name if table == root else table} is a table of {kind}, "
            f"whose files also hold deleted rows; {advice}"
        )
    name = name.removesuffix(root.removeprefix(table))
    paths = None if only is None else {info["name"].removeprefix(f"{table}/") for info in only.values()}
    files = delta_files(table if is_local(system) else system.unstrip_protocol(table), name, paths)
    return [
        InputFile(f"{name}/{inner}".rstrip("/"), opener, location=f"{table}/{inner}", stamp=stamp)
        for inner, opener, stamp in sorted(files, key=lambda file: natural_order(file[0]))
    ]


class _Resumed(io.RawIOBase):
    """A stream whose first bytes were read to see what it is."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.head = b""
        while len(self.head) < _MAGIC_LENGTH and (more := stream.read(_MAGIC_LENGTH - len(self.head))):
            self.head += more
        self._unread = self.head
        self.position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        size = CHUNK if size < 0 else size
        data, self._unread = self._unread[:size], self._unread[size:]
        while len(data) < size and (more := self._stream.read(size - len(data))):
            data += more
        self.position += len(data)
        return data


class ByteStream:
    """A file's bytes, uncompressed."""

    def __init__(self, file: InputFile, reading: Reading, closing: ExitStack) -> None:
        self._reading, self._closing = reading, closing
        self._file = file.open()
        if file.location is not None:
            closing.callback(self._file.close)
        self._stored = self._plain = _Resumed(self._file)
        codec = next((name for magic, name in _CODECS.items() if self._stored.head.startswith(magic)), None)
        if codec:
            reading.note(f"compressed with {codec}")
            packed: Any = self._stored
            opener = lzma.LZMAFile if codec == "xz" else partial(pa.CompressedInputStream, compression=codec)
            self._plain = _Resumed(opener(packed))
        self._seekable = not codec and file.size is not None and self._file.seekable()
        self.head = self._plain.head

    @property
    def position(self) -> int:
        """Bytes of the stored file that were read in order."""
        return self._stored.position

    def chunks(self) -> Iterator[bytes]:
        while chunk := self._plain.read(CHUNK):
            self._reading.check_size(self._plain.position)
            yield chunk

    def whole(self) -> bytes:
        """For a source of bounded size. A request's body that is not compressed is not copied."""
        if self._seekable and isinstance(self._file, io.BytesIO):
            content = self._file.getvalue()
            self._reading.check_size(len(content))
            return content
        return b"".join(self.chunks())

    def in_order(self) -> Any:
        """A file that can only be read onwards."""
        return self._plain

    def seekable(self) -> IO[bytes]:
        """The whole file; a pipe or a compressed one is first copied to a temporary file."""
        if self._seekable:
            self._file.seek(0)
            return self._file
        if self._reading.most_bytes is not None:
            return io.BytesIO(self.whole())
        copy = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(self._plain, copy, CHUNK)
        copy.seek(0)
        return copy
