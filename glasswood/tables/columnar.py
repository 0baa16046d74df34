"""Parquet and Arrow IPC, whose columns have types of their own."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from glasswood.columns.arrow_types import with_pandas_types
from glasswood.tables.batch import Batch, Content, Reading, batch_rows
from glasswood.tables.inflation import inflated_size
from glasswood.tables.sources import CHUNK, ByteStream

_FLAT = pa.NumericArray, pa.StringArray, pa.LargeStringArray


def open_parquet(stream: ByteStream, reading: Reading) -> Content:
    import pyarrow.parquet as pq

    source = stream.seekable()
    # In nanoseconds, Spark's timestamps after 2262, such as 9999-12-31, would wrap round.
    opened = partial(pq.ParquetFile, source, coerce_int96_timestamp_unit="us")
    file = opened(buffer_size=CHUNK // 4, pre_buffer=False)
    metadata, names = file.metadata, file.schema_arrow.names
    if reading.most_bytes is not None:
        groups = (metadata.row_group(place) for place in range(metadata.num_row_groups))
        reading.check_size(sum(group.total_byte_size for group in groups))
        # Not by each column's own metadata: Arrow aborts the process if that is damaged.
        reading.check_size(metadata.num_rows * metadata.num_columns)
        if any(file.schema.column(place).max_repetition_level for place in range(metadata.num_columns)):
            raise reading.error("has a column of lists, whose size cannot be known before it is read")
        # A long text that is stored once and used often must not be spelled out for every row.
        file = opened(metadata=metadata, read_dictionary=names)

    def read(needed: Collection[str] | None) -> Iterator[Batch]:
        columns = None if needed is None else [name for name in names if name in needed] or names[:1]
        size = batch_rows(len(columns or names))
        # Group by group, since Arrow's reader holds on to all that it has read.
        for group in range(metadata.num_row_groups):
            batches = file.iter_batches(size, row_groups=[group], columns=columns, use_threads=False)
            yield from (_batch(batch) for batch in batches)

    return Content(names, read, rows=metadata.num_rows, schema=file.schema_arrow)


def open_arrow(stream: ByteStream, reading: Reading) -> Content:
    is_file = stream.head.startswith(b"ARROW1")
    if reading.most_bytes is not None:
        body = stream.whole()
        reading.check_size(inflated_size(body))
        source = pa.BufferReader(body)
    else:
        source = stream.seekable() if is_file else stream.in_order()
    options = pa.ipc.IpcReadOptions(use_threads=False)
    reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options)
    schema = reader.schema
    names = schema.names

    def read(_needed: object) -> Iterator[Batch]:
        size, inflated = batch_rows(len(names)), 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            if reading.most_bytes is not None:
                batch.validate()
                inflated += max(sum(map(_spelled_out, batch.columns)), batch.num_rows)
                reading.check_size(inflated)
            batch.validate(full=True)  # Arrow trusts a file's offsets, and would read past its buffers
            for start in range(0, batch.num_rows, size):
                yield _batch(batch if batch.num_rows <= size else batch.slice(start, size))

    return Content(names, read, schema=schema)


def _batch(cells: pa.RecordBatch) -> Batch:
    return Batch(with_pandas_types(pa.Table.from_batches([cells])))


def _spelled_out(cells: pa.Array, *, is_inner: bool = False) -> int:
    """About how many bytes the cells hold, at most. In a file a null takes none, and cells can share them."""
    if isinstance(cells, _FLAT):
        return cells.get_total_buffer_size()
    if isinstance(cells, pa.ExtensionArray):
        return _spelled_out(cells.storage, is_inner=is_inner)
    if isinstance(cells, pa.StringViewArray | pa.BinaryViewArray):
        return len(cells) + int(
            np.frombuffer(cells.buffers()[1] or b"", np.uint32, 4 * len(cells))[::4].sum()
        )
    if isinstance(cells, pa.DictionaryArray):  # a whole column of them is read through its dictionary
        return len(cells) + _spelled_out(cells.dictionary, is_inner=True) * (len(cells) if is_inner else 1)
    if isinstance(cells, pa.StructArray | pa.UnionArray):
        inner = [cells.field(place) for place in range(cells.type.num_fields)]
    elif hasattr(cells, "values"):
        inner = [cells.values]
    else:
        return max(len(cells), cells.get_total_buffer_size())
    shares = isinstance(
        cells, pa.UnionArray | pa.RunEndEncodedArray | pa.ListViewArray | pa.LargeListViewArray
    )
    return len(cells) + sum(_spelled_out(own, is_inner=True) for own in inner) * (len(cells) if shares else 1)
