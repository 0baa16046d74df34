"""A request's rows as they came, for `keep`, the prediction log and a shadow version."""

from collections.abc import Sequence
from typing import Any

from glasswood.columns.cells import PLAIN, CellStyle
from glasswood.columns.frames import Cells
from glasswood.predict.keep import kept_cells


class Sent:
    """Parsed JSON rows or an Arrow table. A form that is not yet parsed overrides both methods."""

    __slots__ = ("_data", "names", "style")

    def __init__(self, data: Any, names: Sequence[str], style: CellStyle = PLAIN) -> None:
        self._data, self.style = data, style
        self.names = names
        """Those of the cells of rows that are arrays."""

    def rows(self, start: int, stop: int) -> Any:
        """A list of rows, or an Arrow table."""
        return self._data[start:stop]

    def kept(self, keep: Sequence[str]) -> dict[str, Cells]:
        return kept_cells(self._data, keep, self.names)
