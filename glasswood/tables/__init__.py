"""One reader for every table that comes as a file, a stream or a request's body."""

from glasswood.tables.batch import Batch
from glasswood.tables.options import ReadOptions
from glasswood.tables.table import Table, open_table

__all__ = ["Batch", "ReadOptions", "Table", "open_table"]
