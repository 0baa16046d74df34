"""A server's prediction log as the input. It may hold several models, and its files differ in columns."""

import re
from collections.abc import Sequence

import pyarrow as pa

from glasswood.columns.cells import folded
from glasswood.evaluate.log import logged_model
from glasswood.tables import ReadOptions, Table
from glasswood.tables.sources import InputFile

_LOG_FILE = re.compile(r"(?:^|/)\d{6}-v\d+-[0-9a-f]{12}\.parquet$")


def is_log(files: Sequence[InputFile]) -> bool:
    return all(_LOG_FILE.search(file.name) for file in files)


def own_files(files: list[InputFile], model: str) -> list[InputFile]:
    """Those of this model. A model that has none, such as a challenger under a new name, gets all."""
    return [file for file in files if logged_model(file) == model] or files


def optional_columns(files: Sequence[InputFile], inputs: Sequence[str]) -> tuple[pa.Field, ...]:
    """All that any file has, but the model's `inputs`, which a file must not lack unnoticed."""
    fields: dict[str, pa.Field] = {}
    for file in files:
        with Table([file], file.name, ReadOptions()) as table:
            for field in table.schema or ():
                fields.setdefault(folded(field.name), field)
    needed = set(map(folded, inputs))
    return tuple(field for name, field in fields.items() if name not in needed)
