"""From the reader's batches to a model's coded rows."""

from dataclasses import replace

from glasswood.columns.coded import Coded, Problem
from glasswood.columns.coder import Coder
from glasswood.errors import InputError, quoted
from glasswood.tables.batch import Batch
from glasswood.tables.options import ReadOptions
from glasswood.tables.table import Table, open_table


def code_batch(batch: Batch, coder: Coder, *, allow_absent: bool) -> Coded:
    """A row that could not be split into its cells becomes a problem of that row."""
    coded = coder.code(batch.cells, allow_absent=allow_absent, style=batch.style)
    coded.reject(Problem("malformed_row", row, None, fault) for row, fault in batch.faults.items())
    return coded


def read_body(
    body: bytes,
    coder: Coder,
    options: ReadOptions,
    *,
    allow_absent: bool = False,
    most_bytes: int,
    most_rows: int | None = None,
) -> Batch:
    """A request's table. No row is skipped as empty or as totals, since a caller matches answers by place."""
    options = replace(options, keep_empty_rows=True, totals_row=bool(options.totals_row))
    with open_table(body, options, coder.columns, most_bytes=most_bytes) as table:
        check_columns(table, coder, None, allow_absent=allow_absent)
        return table.read_all(most_rows=most_rows, by_cell=True)


def check_columns(table: Table, coder: Coder, target: str | None, *, allow_absent: bool) -> None:
    """Raise if the table lacks a column of the model's, or with `allow_absent` all of them."""
    try:
        places = coder.bind(table.names, allow_absent=True)
        coder.bind(table.names, allow_absent=allow_absent and any(place is not None for place in places))
    except InputError as error:
        advice = f"; it has no header, so name its columns with {table.options.named('columns')}"
        raise InputError(
            f"{table.name}: {error}{'' if table.has_header else advice}", error.details
        ) from None
    if absent := [name for name, place in zip(coder.names, places, strict=True) if place is None]:
        table.notes.append(f"absent, and so missing in every row: {', '.join(map(quoted, absent[:20]))}")
    if not table.has_header and target in table.names[:-1]:
        table.notes.append(
            f"{target} is taken to hold the target, as in training{table.options.override('columns')}"
        )
