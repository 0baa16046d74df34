"""How to mend a column whose kind is unclear. The command has flags for that, and Python has not."""

from typing import NamedTuple


class Advice(NamedTuple):
    date_order: str
    marks: str
    missing: str
    categories: str


BY_FLAGS = Advice(
    date_order="give --date-order dmy or mdy",
    marks="give --decimal or --thousands",
    missing="name it with --na",
    categories="make the column --categorical",
)
IN_PYTHON = Advice(
    date_order="give the column a date type",
    marks="convert them to numbers",
    missing="replace it with None",
    categories="give the column a categorical type",
)
