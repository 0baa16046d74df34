"""The marks with which one column's numbers are read: from its source, from training, or from each cell."""

import re
from dataclasses import dataclass
from functools import cache

from glasswood.columns.cells import CellStyle, plain_number

STYLES = tuple(
    CellStyle(decimal, mark) for mark in (None, ",", ".", " ", "'") for decimal in ".," if decimal != mark
)
"""Every way of writing numbers, the plainest first."""

TWO_WAYS = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:[eE][-+]?[0-9]+)?$"
"""The only numbers that two styles read differently, such as `1,234`."""

reads_two_ways = re.compile(TWO_WAYS).match


@dataclass(frozen=True)
class Notation:
    trusted: tuple[CellStyle, ...]
    """Tried first, in order."""
    others: tuple[CellStyle, ...]
    """Tried only on a number that cannot be read two ways."""

    def plain(self, text: str) -> str | None:
        """Trimmed `text` as Python writes numbers, or None if it cannot be read as one."""
        for style in self.trusted:
            if number := plain_number(text, style):
                return number
        if not self.others or reads_two_ways(text):
            return None
        return next(filter(None, (plain_number(text, style) for style in self.others)), None)


@cache
def notation(source: CellStyle, trained: CellStyle | None = None, *, by_cell: bool = False) -> Notation:
    """`trained` is the style that the column had in training, if that was not plain."""
    by_cell = by_cell or source.by_cell
    if source.basis == "known":
        others = (style for style in STYLES if by_cell and style.decimal == source.decimal)
        return Notation((source,), tuple(others))
    trusted = filter(None, [trained, STYLES[0] if source.basis == "assumed" else None])
    return Notation(tuple(trusted), STYLES if by_cell or source.basis == "unknown" else ())
