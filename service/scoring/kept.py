"""The input's columns that `--keep` copies to the output. Each cell is copied exactly, or refused by name."""

from collections.abc import Callable, Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from glasswood.columns.arrow_types import is_text
from glasswood.columns.binding import find_column
from glasswood.columns.cells import folded
from glasswood.errors import InputError, quoted
from service.scoring.text import as_text
from service.scoring.writers import OutputFormat

KEEP_ALL = "*"


def kept_names(keep: Sequence[str], names: Sequence[str]) -> list[str]:
    chosen = names if KEEP_ALL in keep else (names[find_column(name, names, "--keep")] for name in keep)
    return list(dict.fromkeys(chosen))


class KeptColumns:
    """`first` is the input's first rows, and `taken` the names of the output's other columns."""

    def __init__(
        self,
        keep: Sequence[str],
        names: Sequence[str],
        first: pa.Table,
        taken: Collection[str],
        out: OutputFormat,
    ) -> None:
        self._names, self._is_all, self._is_typed = names, KEEP_ALL in keep, out.is_typed
        self.notes: list[str] = []
        self.fields: list[pa.Field] = []
        for name in names:
            renamed = name
            while renamed in taken or (renamed != name and renamed in names):
                renamed = f"input_{renamed}"
            if renamed != name:
                self.notes.append(f"the kept column {quoted(name)} is written as {quoted(renamed)}")
            kind = _decoded(first[name], name).type
            if not out.holds(kind):
                raise _refusal(name, f"is {kind}, which Parquet cannot hold; write .arrow, .csv or .jsonl")
            self.fields.append(pa.field(renamed, kind))

    def of(self, cells: pa.Table) -> list[pa.Array]:
        """In a text format each batch keeps its own types. Parquet and Arrow have one for all rows."""
        if self._is_all:
            self._refuse_new_columns(cells)
        columns, names = [], cells.column_names
        for name, field in zip(self._names, self.fields, strict=True):
            column = _decoded(
                cells.column(name if name in names else find_column(name, names, "--keep")), name
            )
            if self._is_typed and column.type != field.type:
                column = self._converted(column, name, field.type)
            columns.append(column)
        return columns

    def _refuse_new_columns(self, cells: pa.Table) -> None:
        known = set(map(folded, self._names))
        for name in cells.column_names:
            if folded(name) not in known and cells[name].null_count < len(cells):
                raise InputError(
                    f"the column {quoted(name)} comes only in later rows, so --keep '*' has no place for it; "
                    "name the columns to keep"
                )

    def _converted(self, column: pa.Array, name: str, kind: pa.DataType) -> pa.Array:
        if column.null_count == len(column):
            return pa.nulls(len(column), kind)
        converted = _exactly(column, name, kind)
        if converted is None:
            raise _refusal(
                name,
                f"is {kind} in the first file and {column.type} in a later one, whose cells would change; "
                "give it one type, or write .csv or .jsonl",
            )
        if not is_text(column.type):
            note = (
                f"the kept column {quoted(name)} is {column.type} in a later file, and is written as {kind}"
            )
            if note not in self.notes:
                self.notes.append(note)
        return converted


def _exactly(column: pa.Array, name: str, kind: pa.DataType) -> pa.Array | None:
    """The same values in another type, or None."""
    try:
        if is_text(kind) and (is_text(column.type) or pa.types.is_integer(column.type)):
            return column.cast(kind)
        # This raises for types of different meanings, which a cast would accept: text and numbers, say.
        types = (_rebuilt(one, _without_views) for one in (kind, column.type))
        pa.unify_schemas([pa.schema({name: one}) for one in types], promote_options="permissive")
        converted = column.cast(kind)
        back = converted.cast(column.type)
        # Arrow's NaN equals nothing, but its text does.
        return converted if back.equals(column) or as_text(back, name).equals(as_text(column, name)) else None
    except pa.ArrowException:
        return None


def _decoded(cells: pa.ChunkedArray, name: str) -> pa.Array:
    """Without dictionaries and runs. Each batch has its own, which Arrow's file format does not allow."""
    column = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    try:
        if pa.types.is_run_end_encoded(column.type):
            column = pc.run_end_decode(column)
        if (plain := _rebuilt(column.type, _without_dictionary)) != column.type:
            # In two steps, since Arrow cannot look up a dictionary of views, which polars writes.
            column = column.cast(_rebuilt(column.type, _without_views)).cast(plain)
    except pa.ArrowException:
        raise _refusal(name, f"is {column.type}, which cannot be copied") from None
    return column


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type), kind.ordered)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def _without_dictionary(kind: pa.DataType) -> pa.DataType:
    return _without_views(kind).value_type if pa.types.is_dictionary(kind) else kind


def _rebuilt(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The type with `change` applied to it, or to the types within its lists, records and maps."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_rebuilt(field.type, change))

    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    return change(kind)


def _refusal(name: str, predicate: str) -> InputError:
    return InputError(f"the kept column {quoted(name)} {predicate}")
