"""Any table in memory, seen as columns. pandas and polars are recognised without being imported."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswood.errors import InputError

Cells = Any
"""One column: a list of Python values, a NumPy array of numbers, truth values or times, or an Arrow array."""


@dataclass(frozen=True)
class Frame:
    names: list[str] | None
    """None if the columns are known only by their places."""
    width: int
    rows: int
    column: Callable[[int], Cells]
    matrix: np.ndarray | None = None
    """The whole table, if it is one array of numbers."""


def numbered_names(count: int) -> list[str]:
    """The names of columns that came without any."""
    return [f"x{place}" for place in range(1, count + 1)]


def is_rows(data: object) -> bool:
    """Whether `data` is a list of dicts or of lists, as parsed JSON is."""
    return isinstance(data, list | tuple) and (not data or isinstance(data[0], dict | list | tuple))


def as_frame(data: Any, names: Sequence[str] | None = None, wanted: Sequence[str] = ()) -> Frame:
    """`names` name the columns of a table that has none of its own. `wanted` are a model's."""
    frame = _frame(data)
    # pandas' default labels are names after all, to a model that learned from a selection of them.
    if names is None and hasattr(data, "iloc") and wanted and all(name.isdecimal() for name in wanted):
        names = [str(label) for label in data.columns]
    if names is None or frame.names is not None:
        return frame
    if len(names) != frame.width:
        raise InputError(f"{len(names)} column names were given for {frame.width} columns")
    return Frame([str(name) for name in names], frame.width, frame.rows, frame.column, frame.matrix)


def _frame(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping):
        return _of_columns(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _of_columns({key: [row.get(key) for row in data] for key in keys})
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return _of_pandas(data)
    if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", (0, 0))) == 2:
        return _of_arrow(data)
    if hasattr(data, "toarray"):
        raise InputError("sparse matrices are not supported; pass a dense array, from .toarray()")
    return _of_array(np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asanyarray(data))


def _of_pandas(data: Any) -> Frame:
    labels = data.columns.tolist()
    # Like scikit-learn, take pandas' default labels 0, 1, … as no names.
    names = None if labels == list(range(len(labels))) else [str(label) for label in labels]
    by_name = names == labels and len(set(labels)) == len(labels)  # which takes half the time

    def column(place: int) -> Cells:
        series = data[labels[place]] if by_name else data.iloc[:, place]
        if isinstance(series.dtype, np.dtype):
            return as_cells(series.to_numpy())
        return as_cells(series.array if hasattr(series.array, "__arrow_array__") else series)

    return Frame(names, len(labels), len(data), column)


def _of_arrow(data: Any) -> Frame:
    import pyarrow as pa

    from glasswood.columns.arrow_types import with_pandas_types

    table = with_pandas_types(data if isinstance(data, pa.Table) else pa.table(data))
    return Frame(table.schema.names, table.num_columns, table.num_rows, table.column)


def _of_columns(data: Mapping[Any, Any]) -> Frame:
    for name, cells in data.items():
        if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
            raise InputError(f"column {name!r} is not a list of cells; for one row, pass a list of one dict")
    columns = [as_cells(cells) for cells in data.values()]
    lengths = sorted({len(cells) for cells in columns})
    if len(lengths) > 1:
        raise InputError(f"the columns differ in length, from {lengths[0]} to {lengths[-1]} cells")
    return Frame(
        [str(name) for name in data], len(columns), lengths[0] if lengths else 0, columns.__getitem__
    )


def _of_array(array: np.ndarray) -> Frame:
    if array.dtype.names and array.ndim == 1:
        return _of_columns({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(
            f"expected a table of rows and columns, all of one length, got an array of shape {array.shape}. "
            "Reshape your data, with .reshape(1, -1) for one row or .reshape(-1, 1) for one column"
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    table = np.asarray(array)
    matrix = table if table.dtype.kind in "fiu" else None
    return Frame(None, table.shape[1], len(table), lambda place: as_cells(table[:, place]), matrix)


def as_cells(column: Any) -> Cells:
    """A series, an array or a list, as one of the forms of `Cells`."""
    if isinstance(column, list | tuple | range):
        return list(column)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        array = np.asarray(column)
        if array.ndim != 1:
            raise InputError(f"expected one column of cells, got an array of shape {array.shape}")
        return array if array.dtype.kind in "fiubmM" and array.itemsize <= 8 else array.tolist()

    import pyarrow as pa

    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    try:
        return column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    except (pa.ArrowException, TypeError):  # such as pandas categories of mixed types
        return list(column)
