"""Delta Lake, Iceberg and Hudi tables. Their folders also hold deleted rows; a log says which are live."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import pyarrow as pa

from glasswood.errors import InputError
from glasswood.lazy import naming_extras

DELTA = "Delta Lake"

Opener = Callable[[], IO[bytes]]


def find_table(system: Any, folders: Iterable[str]) -> tuple[str, str] | None:
    """The format and folder of a table that one of `folders` is, or is a partition of."""
    unpartitioned = {re.sub(r"(/[^/]*=[^/]*)+$", "", folder) for folder in folders}
    for folder in sorted(unpartitioned | {folder.removesuffix("/data") for folder in unpartitioned}):
        try:
            if system.isdir(f"{folder}/_delta_log"):
                return DELTA, folder
            if system.isdir(f"{folder}/.hoodie"):
                return "Apache Hudi", folder
            metadata = f"{folder}/metadata"
            if system.isdir(metadata) and any(".metadata.json" in n for n in system.ls(metadata, False)):
                return "Apache Iceberg", folder
        except OSError:  # the right to read a table need not reach the folder above it
            continue
    return None


def delta_files(location: str, name: str, only: Collection[str] | None) -> list[tuple[str, Opener, str]]:
    """The live files of a Delta table: each one's path within it, its rows as an Arrow stream, and a stamp.

    `only` narrows them to these paths.
    """
    with naming_extras(f"{name} is a {DELTA} table, and reading it"):
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaProtocolError
    from pyarrow.dataset import ParquetReadOptions
    from pyarrow.fs import FileSystem, LocalFileSystem, SubTreeFileSystem

    with _delta_errors(name):
        table = DeltaTable(location)
        system, root = FileSystem.from_uri(location) if "://" in location else (LocalFileSystem(), location)
        try:
            # Spark writes INT96 timestamps, and as nanoseconds those past 2262 would wrap round.
            dataset = table.to_pyarrow_dataset(
                filesystem=SubTreeFileSystem(root, system),
                parquet_read_options=ParquetReadOptions(coerce_int96_timestamp_unit="us"),
            )
        except DeltaProtocolError:
            if only is not None:
                raise
            # Deletion vectors and mapped columns take the library's own engine, which reads no single files.
            version = table.version()
            return [("", partial(_whole_table, location, name, version), f"{table.metadata().id} {version}")]
        schema = dataset.schema
        live = [file for file in dataset.get_fragments() if only is None or file.path in only]
    # A data file never changes, but the table's columns may.
    files = [(file.path, partial(_one_file, file, schema), str(schema)) for file in live]
    return [*files] or [("", partial(_as_stream, schema, ()), "no rows")]


def _one_file(fragment: Any, schema: pa.Schema) -> IO[bytes]:
    return _as_stream(schema, fragment.to_batches(schema, batch_readahead=1, use_threads=False))


def _whole_table(location: str, name: str, version: int) -> IO[bytes]:
    from deltalake import DeltaTable

    with _delta_errors(name):
        reader = pa.RecordBatchReader.from_stream(DeltaTable(location, version).scan())
        return _as_stream(reader.schema, reader)


def _as_stream(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with pa.ipc.new_stream(file, schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        for batch in batches:
            writer.write_batch(batch)
    file.seek(0)
    return file


@contextmanager
def _delta_errors(name: str) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, pa.ArrowException, OSError) as error:
        why = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read the {DELTA} table {name}: {why}") from None
