"""A source of any format, opened."""

import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Self

import pyarrow as pa

from glasswood.columns.arrow_types import is_number, plain_column
from glasswood.columns.cells import folded
from glasswood.columns.kinds import Column
from glasswood.errors import GlasswoodError, InputError, quoted
from glasswood.tables.batch import Batch, Content, Reading, text_table
from glasswood.tables.columnar import open_arrow, open_parquet
from glasswood.tables.delimited import open_delimited
from glasswood.tables.encodings import utf8_chunks
from glasswood.tables.json_rows import is_json, open_json
from glasswood.tables.options import ReadOptions
from glasswood.tables.sheets import open_workbook
from glasswood.tables.sources import ByteStream, InputFile, list_files
from glasswood.tables.storage import DRIVERS, Source, shown, without_secrets
from glasswood.tables.styles import find_style, stated_style, styled
from glasswood.tables.tidy import tidied

_BINARY_FORMATS = {
    b"PAR1": open_parquet,
    b"ARROW1": open_arrow,
    b"\xff\xff\xff\xff": open_arrow,
    b"PK\x03\x04": open_workbook,
    b"\xd0\xcf\x11\xe0": open_workbook,
}
_OTHER_FORMATS = {
    b"SQLite f": "a SQLite database",
    b"Obj\x01": "an Avro file",
    **dict.fromkeys((b"ORC\n", b"ORC\x11", b"ORC\x00"), "an ORC file"),
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    **dict.fromkeys((b"\x80\x04\x95", b"\x80\x05\x95"), "a Python pickle"),
    **dict.fromkeys((b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"), "an R data file"),
    b"<stata_d": "a Stata file",
    **dict.fromkeys((b"$FL2@(#)", b"$FL3@(#)"), "an SPSS file"),
    b"\0\x01\0\0Stan": "an Access database",
    b"FEA1\0": "a Feather file of version 1",
    b"%PDF-": "a PDF document",
}


def open_table(
    source: Source,
    options: ReadOptions | None = None,
    expected: Sequence[Column | str] = (),
    *,
    most_bytes: int | None = None,
) -> "Table":
    """Open a path, a folder, a pattern with `*`, a URL, `-` (standard input) or bytes, by its content.

    `expected` holds a model's columns, or names: they help to find the header, and only they decide how
    numbers and dates are written. `most_bytes` bounds what the source may inflate to.
    """
    return Table(list_files(source), shown(source), options or ReadOptions(), expected, most_bytes)


class Table:
    """A table that can be read once, by `batches` or `read_all`. Use it in a `with`."""

    def __init__(
        self,
        parts: Sequence[InputFile],
        name: str,
        options: ReadOptions,
        expected: Sequence[Column | str] = (),
        most_bytes: int | None = None,
        optional: Sequence[pa.Field] = (),
    ) -> None:
        """The `optional` columns come first in `names`, and are null in a file that lacks them."""
        self._optional = optional
        self.parts, self.name, self.options = parts, name, options
        self.notes: list[str] = []
        """What was detected. Reading may add to it."""
        self._reading = Reading(name, options, expected, self.notes, most_bytes)
        self._closing = ExitStack()
        self._bytes_done = self._rows_done = 0
        if len(parts) > 1:
            self.notes.append(f"{len(parts):,} files")
        self._open(parts[0])
        self.names = list(
            dict.fromkeys([*(each.name for each in optional), *self._content.names, *parts[0].keys])
        )
        self.schema = self._content.schema
        """The first file's, if it has types."""
        self.typed = set(self.schema.names if self.schema else ())
        """The columns that have a type of their own in every file read. In the others every cell is text."""
        self._separator = self._content.separator
        if self._content.omits_missing:
            self._find_names_in_later_files()
        self.has_header = self._content.has_header or options.columns is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def share_read(self) -> float | None:
        """From 0 to 1, if the source's size is known."""
        total = sum(part.size or 0 for part in self.parts)
        if not total:
            return None
        rows = self._content.rows
        within = (self._part.size or 0) * self._rows_done / rows if rows else self._stream.position
        return min(1.0, (self._bytes_done + within) / total)

    def batches(self, needed: Collection[str] | None = None) -> Iterator[Batch]:
        """The rows in order. Naming the `needed` columns can spare reading the others."""
        for part_reading, batches in self._by_part(needed):
            yield from styled(batches, part_reading, self._content.separator)

    def read_all(
        self, leave_out: Collection[str] = (), most_rows: int | None = None, *, by_cell: bool = False
    ) -> Batch:
        """All rows as one batch, whose style is judged from all of them, or with `by_cell` from none."""
        self._reading.most_rows = self._part_reading.most_rows = most_rows
        tables, faults, rows = [], {}, 0
        for _, batches in self._by_part(None):
            for batch in batches:
                faults.update({rows + row: fault for row, fault in batch.faults.items()})
                cells = batch.cells
                if leave_out:
                    cells = cells.select([name for name in cells.column_names if name not in leave_out])
                tables.append(cells)
                rows += len(batch)
                self._reading.check_rows(rows)
        if not by_cell:  # a request's body is decoded only in the model's columns
            tables = [_plain(table) for table in tables]
        cells = _joined(tables) if tables else text_table([n for n in self.names if n not in leave_out], [])
        if by_cell:
            return Batch(cells, faults, stated_style(self._reading, self._content.separator))
        return Batch(cells, faults, find_style(cells, self._reading, self._separator))

    def _by_part(self, needed: Collection[str] | None) -> Iterator[tuple[Reading, Iterator[Batch]]]:
        for place, part in enumerate(self.parts):
            if place:
                self._bytes_done += self._part.size or 0
                self._closing.close()
                self._open(part)
                self._check_like_first()
                self.typed &= set(self._content.names if self._content.schema else ())
                if self._separator is None or self._content.separator == ";":
                    self._separator = self._content.separator
            yield self._part_reading, self._read_part(needed)

    def _open(self, part: InputFile) -> None:
        self._part, self._rows_done = part, 0
        self._part_reading = reading = replace(self._reading, name=part.name)
        try:
            with _as_input_errors(reading):
                self._stream = ByteStream(part, reading, self._closing)
                self._content = _open_content(self._stream, reading, self._closing)
            _check_names(self._content.names, reading)
        except BaseException:
            self._closing.close()
            raise

    def _find_names_in_later_files(self) -> None:
        for part in self.parts[1:]:
            absent = set(map(folded, self._reading.expected_names)) - set(map(folded, self.names))
            if not absent:
                return
            with Table([part], part.name, self.options, self._reading.expected) as later:
                self.names += [name for name in later.names if folded(name) in absent]

    def _check_like_first(self) -> None:
        """Or a column that one file lacks would pass as missing cells."""
        if self._content.omits_missing:
            return
        here = {folded(name) for name in (*self._content.names, *self._part.keys)}
        here |= {folded(each.name) for each in self._optional}
        wanted = {folded(name) for name in self._reading.expected_names}
        typed = any(not isinstance(column, str) for column in self._reading.expected)
        for name in self.names:
            if folded(name) not in here and (folded(name) in wanted or not typed):
                raise self._part_reading.error(
                    f"lacks the column {quoted(name)}, which {self.parts[0].name} has"
                )

    def _read_part(self, needed: Collection[str] | None) -> Iterator[Batch]:
        content, part, reading = self._content, self._part, self._part_reading
        if needed is not None:
            wanted = set(map(folded, needed))
            needed = {name for name in content.names if folded(name) in wanted}
        batches = content.read(needed)
        with _as_input_errors(reading):
            for batch in tidied(batches, reading) if content.made_by_hand else batches:
                self._rows_done += len(batch)
                cells, faults = batch.cells, batch.faults
                for key, value in part.keys.items():
                    if key not in content.names:
                        cells = cells.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
                if content.omits_missing:
                    cells = _with_nulls(cells, [pa.field(name, pa.string()) for name in self.names])
                elif self._optional:
                    cells = _with_nulls(cells, self._optional)
                if len(self.parts) > 1:
                    faults = {row: f"{part.name}: {fault}" for row, fault in faults.items()}
                if len(batch):
                    yield Batch(cells, faults)


def _with_nulls(cells: pa.Table, fields: Sequence[pa.Field]) -> pa.Table:
    """With a column of nulls for each of these that it lacks."""
    here = set(map(folded, cells.column_names))
    for field in fields:
        if folded(field.name) not in here:
            cells = cells.append_column(field.name, pa.nulls(len(cells), field.type))
    return cells


def _open_content(stream: ByteStream, reading: Reading, closing: ExitStack) -> Content:
    for magic, opener in _BINARY_FORMATS.items():
        # A column may be called PAR1, but then printable text follows.
        if stream.head.startswith(magic) and re.search(rb"[\x00-\x08\x0e-\x1f]", stream.head):
            return opener(stream, reading)
    for magic, name in _OTHER_FORMATS.items():
        if stream.head.startswith(magic):
            raise reading.error(f"is {name}, which is not read; export the table as Parquet or CSV")
    chunks = filter(None, utf8_chunks(stream.chunks(), reading))
    start = next(chunks, b"")
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start[:4096])) > len(start[:4096]) / 50:
        raise reading.unknown_format()
    if start.lstrip()[:15].lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise reading.error("is a web page or XML, not a table")
    text = chain([start], chunks)
    return open_json(text, reading, closing) if is_json(start) else open_delimited(text, reading)


def _check_names(names: list[str], reading: Reading) -> None:
    reading.check_width(len(names))
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{reading.name} has {count} columns named {quoted(name)}; rename one, or for a text file or "
                f"a workbook name all columns with {reading.options.named('columns')}",
                [{"code": "ambiguous_column", "column": name}],
            )


@contextmanager
def _as_input_errors(reading: Reading) -> Iterator[None]:
    try:
        yield
    except GlasswoodError:
        raise
    except FileNotFoundError:
        raise InputError(f"there is no file {reading.name}, or it cannot be reached") from None
    except Exception as error:
        from_library = type(error).__module__.partition(".")[0] in (*DRIVERS, "_csv", "pyarrow")
        known = (
            OSError
            | EOFError
            | UnicodeError
            | RecursionError
            | lzma.LZMAError
            | zipfile.BadZipFile
            | zlib.error
        )
        if not (from_library or isinstance(error, known)):
            raise
        why = getattr(error, "strerror", None) or getattr(error, "message", None) or str(error)
        first_line = without_secrets(why).strip().partition("\n")[0]
        raise reading.error(f"cannot be read: {first_line[:200]}") from None


def _plain(table: pa.Table) -> pa.Table:
    return pa.table([plain_column(column) for column in table.columns], names=table.column_names)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """One table from those of several files, whose columns may differ in order, letter case or type."""
    if len(tables) == 1:
        return tables[0]
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    first = {folded(name): name for name in tables[0].column_names}
    exact = set(tables[0].column_names)
    tables = [
        table.rename_columns(
            [name if name in exact else first.get(folded(name), name) for name in table.column_names]
        )
        for table in tables
    ]
    types: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for column in table.schema:
            types.setdefault(column.name, set()).update({column.type} - {pa.null()})
    mixed = {name: _common_type(found) for name, found in types.items() if len(found) > 1}
    try:
        tables = [
            table.cast(pa.schema(f.with_type(mixed.get(f.name) or f.type) for f in table.schema))
            for table in tables
        ]
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the files' columns have types that cannot be joined: {error}") from None


def _common_type(kinds: set[pa.DataType]) -> pa.DataType | None:
    """None where Arrow finds it: it widens numbers, and decimals among themselves."""
    if all(map(is_number, kinds)) or all(map(pa.types.is_decimal, kinds)):
        return None
    return (
        pa.float64() if all(is_number(kind) or pa.types.is_decimal(kind) for kind in kinds) else pa.string()
    )
