"""The output formats. `encode` may run on many threads at once; `write` is called in order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from glasswood.errors import InputError
from service.scoring.text import csv_header, csv_lines, json_lines

_SYNONYMS = {
    "pq": "parquet",
    "feather": "arrow",
    "ipc": "arrow",
    "ndjson": "jsonl",
    "txt": "csv",
    "tab": "tsv",
}
_CODECS = {"gz": "gzip", "zst": "zstd"}
_ROW_GROUP_BYTES = 16 << 20


@dataclass(frozen=True)
class OutputFormat:
    extension: str
    """Such as `parquet` or `csv.gz`."""
    verbatim: bool = False

    @property
    def is_typed(self) -> bool:
        return self.extension in ("parquet", "arrow")

    def holds(self, kind: pa.DataType) -> bool:
        """Whether it can have a column of this type. Parquet has no unions, for one."""
        if self.extension != "parquet":
            return True
        import pyarrow.parquet as pq

        try:
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema({"column": kind})).close()
        except pa.ArrowException:
            return False
        return True

    def writer(self, file: IO[bytes], metadata: Mapping[str, str]) -> "FileWriter":
        kind, _, packing = self.extension.partition(".")
        if self.is_typed:
            return _ColumnarWriter(file, kind, metadata)
        codec = _CODECS.get(packing)
        if kind in ("csv", "tsv"):
            return _CsvWriter(file, codec, "," if kind == "csv" else "\t", self.verbatim)
        return _JsonWriter(file, codec, as_array=kind == "json")


def known_extension(name: str) -> str | None:
    """The format that a file's name ends in, or that `name` is."""
    found = re.search(r"(?:^|\.)([a-z]+)(\.gz|\.zst)?$", name.lower().replace(".zstd", ".zst"))
    kind, packing = (_SYNONYMS.get(found[1], found[1]), found[2] or "") if found else ("", "")
    is_known = kind in ("csv", "tsv", "jsonl", "json") or (kind in ("parquet", "arrow") and not packing)
    return kind + packing if is_known else None


def unknown_format(name: str) -> InputError:
    return InputError(
        f"cannot tell a format from {name}; use .csv, .tsv, .jsonl or .json (each also with .gz or .zst), "
        ".parquet or .arrow, in --out or as --format"
    )


class FileWriter:
    def encode(self, table: pa.Table) -> tuple[Any, int]:
        """What `write` takes, and the count of cells that were escaped."""
        return table, 0

    def write(self, encoded: Any) -> None:
        raise NotImplementedError

    def start(self, schema: pa.Schema) -> int:
        """Returns the count of names that were escaped."""
        raise NotImplementedError

    def finish(self) -> None:
        """Not called if scoring fails, so that a stream is not given a proper end."""

    def abandon(self) -> None:
        """Called instead."""


class _TextWriter(FileWriter):
    def __init__(self, file: IO[bytes], codec: str | None) -> None:
        self._file, self._codec = file, codec

    def _packed(self, text: Any) -> Any:
        """gzip and zstd both read a run of separately compressed pieces as one."""
        return text if self._codec is None else pa.Codec(self._codec, 3).compress(text)

    def write(self, encoded: Any) -> None:
        self._file.write(memoryview(encoded))


class _CsvWriter(_TextWriter):
    def __init__(self, file: IO[bytes], codec: str | None, separator: str, verbatim: bool) -> None:
        super().__init__(file, codec)
        self._separator, self._verbatim = separator, verbatim

    def start(self, schema: pa.Schema) -> int:
        header, escaped = csv_header(schema.names, self._separator, verbatim=self._verbatim)
        self.write(self._packed(header))
        return escaped

    def encode(self, table: pa.Table) -> tuple[Any, int]:
        lines, escaped = csv_lines(table, self._separator, verbatim=self._verbatim)
        return self._packed(lines), escaped


class _JsonWriter(_TextWriter):
    def __init__(self, file: IO[bytes], codec: str | None, *, as_array: bool) -> None:
        super().__init__(file, codec)
        self._as_array, self._has_rows = as_array, False

    def start(self, schema: pa.Schema) -> int:
        super().write(self._packed(b"[\n" if self._as_array else b""))
        return 0

    def encode(self, table: pa.Table) -> tuple[Any, int]:
        lines = json_lines(table, ",\n", "")[2:] if self._as_array else json_lines(table, "", "\n")
        return self._packed(lines), 0

    def write(self, encoded: Any) -> None:
        if self._as_array and self._has_rows:
            super().write(self._packed(b",\n"))
        super().write(encoded)
        self._has_rows = True

    def finish(self) -> None:
        if self._as_array:
            super().write(self._packed(b"\n]\n"))


class _Sink:
    """A file that can be shut off: Arrow's writers add their footer when dropped, even after a failure."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.file: IO[bytes] | None = file

    def write(self, data: Any) -> None:
        if self.file is not None:
            self.file.write(memoryview(data))


class _ColumnarWriter(FileWriter):
    def __init__(self, file: IO[bytes], kind: str, metadata: Mapping[str, str]) -> None:
        self._sink, self._kind, self._metadata = _Sink(file), kind, metadata
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def start(self, schema: pa.Schema) -> int:
        schema, sink = schema.with_metadata(self._metadata), pa.PythonFile(self._sink, mode="w")
        if self._kind == "arrow":
            self._writer = pa.ipc.new_file(sink, schema)
            return 0

        import pyarrow.parquet as pq

        # Probabilities neither repeat nor compress, and trying costs more than the model does.
        others = [column.name for column in schema if not pa.types.is_floating(column.type)]
        packing = {name: "snappy" if name in others else "none" for name in schema.names}
        self._writer = pq.ParquetWriter(
            sink, schema, use_dictionary=others, compression=packing, write_statistics=others
        )
        return 0

    def write(self, encoded: pa.Table) -> None:
        self._waiting.append(encoded)
        self._waiting_bytes += encoded.nbytes
        if self._waiting_bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._writer.close()

    def abandon(self) -> None:
        self._sink.file = None

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0
