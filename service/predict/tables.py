"""CSV and Arrow, in and out. Imported on first use, so that a server of JSON never loads Arrow."""

from collections.abc import Sequence

import pyarrow as pa

from glasswood.columns.coded import Coded
from glasswood.predict.arrow import kept_column, result_table, schema_metadata
from glasswood.predict.model import Model
from glasswood.predict.options import Options
from glasswood.predict.result import Result
from glasswood.tables.coding import code_batch, read_body
from glasswood.tables.options import QueryOptions
from service.predict.request import TableRequest
from service.sent import Sent


def read_options(asked: TableRequest) -> QueryOptions:
    return QueryOptions(
        header=asked.header,
        separator=asked.separator,
        quotes=asked.quotes,
        encoding=asked.encoding,
        columns=None if asked.columns is None else tuple(asked.columns.split(",")),
        decimal=asked.decimal,
        thousands=asked.thousands,
        date_order=asked.date_order,
    )


def code_table(
    body: bytes, asked: TableRequest, model: Model, most_bytes: int, most_rows: int
) -> tuple[Sent, Coded]:
    batch = read_body(
        body,
        model.coder,
        read_options(asked),
        allow_absent=asked.allow_absent,
        most_bytes=most_bytes,
        most_rows=most_rows,
    )
    return Sent(batch.cells, (), batch.style), code_batch(batch, model.coder, allow_absent=asked.allow_absent)


class ArrowWriter:
    """Writes the columns of `glasswood score` as an Arrow IPC stream."""

    def __init__(self, model: Model, sent: Sent, keep: Sequence[str]) -> None:
        self._metadata = schema_metadata(model)
        # From all rows at once, so that every slice has the same types.
        self._kept = {name: kept_column(cells) for name, cells in sent.kept(keep).items()} if keep else {}

    def piece(self, result: Result, options: Options, first_row: int) -> pa.Table:
        result.keep = {name: cells.slice(first_row, len(result)) for name, cells in self._kept.items()}
        return result_table(result)

    def size(self, piece: pa.Table) -> int:
        return piece.nbytes

    def body(self, pieces: list[pa.Table]) -> list[bytes]:
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, pieces[0].schema.with_metadata(self._metadata)) as writer:
            for piece in pieces:
                writer.write_table(piece)
        return [stream.getvalue().to_pybytes()]
