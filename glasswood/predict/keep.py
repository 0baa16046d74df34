"""The cells that a caller asks to have back beside the answers, such as ids."""

from collections.abc import Sequence
from typing import Any

from glasswood.columns.binding import bind, find_column
from glasswood.columns.frames import Cells, as_frame, is_rows


def kept_cells(data: Any, keep: Sequence[str], names: Sequence[str] | None = None) -> dict[str, Cells]:
    """By the name in `keep`. `names` are those of the columns of rows or a table that has none of its own.

    A column that no row has raises. In a row that lacks it, the cell is None.
    """
    if is_rows(data):
        return {name: _of_rows(data, name, names or ()) for name in keep}
    frame = as_frame(data, names)
    return {name: frame.column(find_column(name, frame.names or (), "keep")) for name in keep}


def _of_rows(rows: Sequence[Any], name: str, names: Sequence[str]) -> list[Any]:
    try:
        return [row[name] for row in rows]
    except (KeyError, TypeError, IndexError):
        pass
    places: dict[tuple[Any, ...], int | None] = {}
    cells = []
    for row in rows:
        keys, own = (tuple(row), list(row.values())) if isinstance(row, dict) else (tuple(names), row)
        if keys not in places:
            (places[keys],) = bind([name], list(map(str, keys)))
        place = places[keys]
        is_row = isinstance(own, list | tuple)
        cells.append(own[place] if is_row and place is not None and place < len(own) else None)
    if all(place is None for place in places.values()):
        find_column(name, list(map(str, next(iter(places)))), "keep")
    return cells
