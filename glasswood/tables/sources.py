"""From a path, a folder, a URL, standard input or bytes to streams of uncompressed bytes."""

import io
import lzma
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from glasswood.errors import InputError
from glasswood.tables.batch import Reading

Source = str | os.PathLike[str] | bytes

CHUNK = 1 << 20

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\x00": "xz"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_MAGIC_LENGTH = 8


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


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][\w+.-]+://", source) is not None


def shown(source: Source) -> str:
    if isinstance(source, bytes):
        return "the body"
    if source == "-":
        return "standard input"
    text = os.fspath(source)
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", text) if is_url(text) else text


def file_system(location: str) -> tuple[Any, str]:
    """An fsspec file system and the path within it. Arrow's stand in for a driver that is not installed."""
    import fsspec
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import FileSystem

    if not is_url(location):
        return fsspec.filesystem("file"), os.path.abspath(location)  # noqa: PTH100 (links stay as given)
    try:
        return fsspec.core.url_to_fs(location)
    except (ImportError, ValueError) as absent:
        try:
            system, path = FileSystem.from_uri(location)
        except (pa.ArrowException, OSError):
            raise InputError(f"cannot reach {shown(location)}: {absent}") from None
        return ArrowFSWrapper(system), path


def list_files(source: Source) -> list[InputFile]:
    """The source itself, or the files of a folder or a pattern, in natural order."""
    name = shown(source)
    if isinstance(source, bytes):
        return [InputFile(name, partial(io.BytesIO, source), len(source))]
    if source == "-":
        return [InputFile(name, lambda: sys.stdin.buffer)]
    location = os.fspath(source)
    system, root = file_system(location)
    try:
        if location.startswith(("http://", "https://")):
            # Not every server gives ranges or a length, so it is read as a stream.
            return [InputFile(name, partial(system.open, root, "rb", block_size=0), location=name)]
        if system.isdir(root):
            found = system.find(root, detail=True)
        elif "*" in root and not system.exists(root):
            found, root = system.glob(root, detail=True), root[: root.index("*")].rpartition("/")[0]
            name = name[: name.index("*")].rpartition("/")[0] or "."
        else:
            return [_input_file(system, root, name, system.info(root), "")]
    except FileNotFoundError:
        raise InputError(f"there is no file {name}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    files = []
    for path in sorted(found, key=_natural):
        inner = path.removeprefix(root).lstrip("/")
        if found[path]["type"] != "directory" and not re.search(r"(^|/)(\.|_[^/=]*(/|$))", inner):
            files.append(_input_file(system, path, f"{name.rstrip('/')}/{inner}", found[path], inner))
    if not files:
        raise InputError(f"there are no data files in {shown(source)}")
    return files


def _natural(path: str) -> list[Any]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split("([0-9]+)", path))]


def _input_file(system: Any, path: str, name: str, info: dict[str, Any], inner: str) -> InputFile:
    pairs = (folder.partition("=") for folder in inner.split("/")[:-1])
    keys = {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if equals
    }
    marks = ("size", "mtime", "ETag", "etag", "LastModified", "last_modified", "generation", "created")
    stamp = " ".join(
        str(info[mark]) for mark in marks if mark in info and (mark != "created" or "mtime" not in info)
    )
    # fsspec's local files must be seekable, which a pipe such as <(zcat …) is not.
    opener: Any = open if "local" in system.protocol else system.open
    return InputFile(name, partial(opener, path, "rb"), info.get("size") or None, path, stamp, keys)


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

    def in_order(self) -> Any:
        """A file that can only be read onwards."""
        return self._plain

    def seekable(self) -> IO[bytes]:
        """The whole file; a pipe or a compressed one is first copied to a temporary file."""
        if self._seekable:
            self._file.seek(0)
            return self._file
        if self._reading.most_bytes is not None:
            return io.BytesIO(b"".join(self.chunks()))
        copy = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(self._plain, copy, CHUNK)
        copy.seek(0)
        return copy
