"""The prediction log's files. Rows are gathered by version and day, and each file appears whole."""

import logging
import time
import uuid
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glasswood.atomic import atomic_file, clear_leftovers
from glasswood.columns.cells import folded
from glasswood.predict.arrow import schema_metadata
from glasswood.predict.model import Model
from glasswood.predict.result import Result
from service.logs import log
from service.monitoring.meters import LogMeters
from service.recording.blocks import Block
from service.recording.columns import LogColumns

_DAY_SECONDS = 86_400
_FILE_BYTES = 64 << 20
_MOST_FURTHER_COLUMNS = 200


class VersionFiles:
    """The files of one version, for one thread."""

    def __init__(self, root: Path, model: Model, meters: LogMeters) -> None:
        self._columns, self._meters, self._metadata = LogColumns(model), meters, schema_metadata(model)
        self._folder = root / f"{self._columns.own_name('model')}={quote(model.name, '', errors='replace')}"
        self._name, self._version = model.name, model.version
        self._day, self._tables, self._bytes = -1, list[pa.Table](), 0
        self._schema: pa.Schema | None = None
        """With every column that has been kept so far, since readers take a folder's from its first file."""
        self._most_columns = len(model.columns) + len(model.classes) + _MOST_FURTHER_COLUMNS
        self._cleared: Path | None = None
        self._is_failing = False

    def add(self, block: Block, result: Result, *, is_shadow: bool) -> None:
        table, days = self._columns.table(block, result, is_shadow=is_shadow), block.times // _DAY_SECONDS
        if self._schema is None or len({*self._schema.names, *table.column_names}) > self._most_columns:
            self.flush()
            self._schema = table.schema
        elif self._schema != table.schema:
            table = _respelled(table, self._schema.names)
            self._schema = pa.unify_schemas([table.schema, self._schema])
        for day in np.unique(days).astype(int).tolist():
            if day != self._day or self._bytes > _FILE_BYTES:
                self.flush()
            self._tables.append(table if (days == day).all() else table.filter(days == day))
            self._day, self._bytes = day, self._bytes + self._tables[-1].get_total_buffer_size()

    def flush(self) -> None:
        """Rows that cannot be written are dropped, since keeping them would fill the memory too."""
        if not self._tables or self._schema is None:
            return
        tables, self._tables, self._bytes = self._tables, [], 0
        table = pa.concat_tables([self._schema.empty_table(), *tables], promote_options="default")
        try:
            self._write(table.replace_schema_metadata(self._metadata))
        except OSError as error:
            self._meters.unwritten += len(table)
            if not self._is_failing:
                message = f"cannot write to {self._folder}: {error.strerror or error}; its rows are dropped"
                log(logging.ERROR, "log_failed", message, model=self._name)
            self._is_failing = True
        else:
            self._meters.written += len(table)
            self._is_failing = False

    def _write(self, table: pa.Table) -> None:
        day = time.strftime("%Y-%m-%d", time.gmtime(self._day * _DAY_SECONDS))
        folder = self._folder / f"{self._columns.own_name('day')}={day}"
        if folder != self._cleared:
            clear_leftovers(folder)
            self._cleared = folder
        # In memory first: writing to a Python file would take the interpreter from the loop again and again.
        content = pa.BufferOutputStream()
        pq.write_table(table, content)
        name = f"{time.strftime('%H%M%S', time.gmtime())}-v{self._version}-{uuid.uuid4().hex[:12]}.parquet"
        with atomic_file(folder / name) as file:
            file.write(content.getvalue())


def _respelled(table: pa.Table, known: list[str]) -> pa.Table:
    """So that one caller's kept `id` and another's `ID` are one column."""
    spellings = {folded(name): name for name in known}
    return table.rename_columns(
        [name if name in known else spellings.get(folded(name), name) for name in table.column_names]
    )
