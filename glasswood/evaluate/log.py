"""Reads the answers in a prediction log, whose files may differ in their columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.columns.binding import bind, find_column
from glasswood.columns.cells import Missing, folded
from glasswood.columns.coder import decode_cells
from glasswood.columns.decoders import NumberDecoder
from glasswood.columns.kinds import FLOAT32_MAX, Label
from glasswood.errors import InputError, quoted
from glasswood.evaluate.scoring import Scoring
from glasswood.predict.classes import label_text
from glasswood.tables import Batch, ReadOptions, Table
from glasswood.tables.labelled import spelled_cells
from glasswood.tables.sources import InputFile, list_files
from glasswood.tables.storage import Source, shown

_OWN = ("version", "shadow", "time", "request_id", "row")
_OTHERS = ("model", "day", "prediction", "lower", "upper", "warning", "error")
_EMPTY = Missing(())


@dataclass(frozen=True)
class Logged:
    """The rows that one version answered, for callers or in the shadow."""

    version: int
    shadow: bool
    scoring: Scoring
    answers: np.ndarray
    """[rows, outputs], with NaN in a row that had an error."""
    calls: np.ndarray
    """Text that is the same for a caller's row and for its shadow, and for no other."""
    cells: dict[str, np.ndarray]
    """As text. None where a cell is missing, or was not kept."""


def read_log(
    source: Source,
    model: str,
    scoring_of: Callable[[int], Scoring | None],
    needed: Sequence[str],
    optional: Sequence[str],
) -> list[Logged]:
    """The versions that have a scoring, in order. An `optional` column is given if any file has it."""
    wanted, names = list(dict.fromkeys([*needed, *optional])), dict[str, None]()
    pieces = defaultdict(list)
    for file in _files_of(model, source):
        with Table([file], file.name, ReadOptions()) as table:
            names |= dict.fromkeys(table.names)
            for key, arrays in _pieces(table, scoring_of, wanted):
                pieces[key].append(arrays)
    if not pieces:
        raise InputError(f"{shown(source)} holds no answers of this version of {quoted(model)}")
    for name in needed:
        find_column(name, list(names), "--on needs a column that requests named in `keep`")
    given = [name for name, place in zip(wanted, bind(wanted, list(names)), strict=True) if place is not None]
    logs = []
    for version, shadow, scoring in sorted(pieces, key=lambda key: key[:2]):
        answers, calls, *cells = map(np.concatenate, zip(*pieces[version, shadow, scoring], strict=True))
        by_name = {name: cells[wanted.index(name)] for name in given}
        logs.append(Logged(version, shadow, scoring, answers, calls, by_name))
    return logs


def logged_model(file: InputFile) -> str | None:
    """A server logs each model in a folder `model=NAME`. None for a file listed from inside that folder."""
    return file.keys.get("glasswood_model", file.keys.get("model"))


def _files_of(model: str, source: Source) -> list[InputFile]:
    files = list_files(source)
    owners = [logged_model(file) or model for file in files]
    if model not in owners:
        others = quoted(list(dict.fromkeys(owners)))
        raise InputError(f"{shown(source)} has no log of the model {quoted(model)}, only of {others}")
    return [file for file, owner in zip(files, owners, strict=True) if owner == model]


def _pieces(
    table: Table, scoring_of: Callable[[int], Scoring | None], wanted: Sequence[str]
) -> Iterator[tuple[tuple[int, bool, Scoring], list[np.ndarray]]]:
    own = [_own_name(name, table) for name in _OWN]
    # A kept column has a prefix where the log has one of that name.
    prefixed = {folded(name) for name in table.names} & {f"input_{name}" for name in (*own, *_OTHERS)}
    wanted = [f"input_{name}" if f"input_{folded(name)}" in prefixed else name for name in wanted]
    answers = [name for name in table.names if "probability_" in name or name.endswith("prediction")]
    for batch in table.batches([*own, *answers, *wanted]):
        batch.raise_first()
        versions, shadows, *call = (_text(batch, name) for name in own)
        calls = np.array(list(map(repr, zip(*call, strict=True))), object)
        cells = [_text(batch, name) for name in wanted]
        for version, shadow in set(zip(versions, shadows, strict=True)):
            if not (version and version.isdecimal() and len(version) < 10):
                raise InputError(f"{table.name} is not a prediction log: a version is {quoted(version)}")
            if scoring := scoring_of(int(version)):
                rows = (versions == version) & (shadows == shadow)
                arrays = _answers(batch, table, scoring.classes), calls, *cells
                yield (int(version), shadow in ("true", "True"), scoring), [each[rows] for each in arrays]


def _own_name(name: str, table: Table) -> str:
    """A column of the log's own has a prefix where the model has an input of that name."""
    for spelled in (f"glasswood_{name}", name):
        if spelled in table.names:
            return spelled
    raise InputError(f"{table.name} is not a prediction log of this model: it has no column {quoted(name)}")


def _text(batch: Batch, name: str) -> np.ndarray:
    (place,) = bind([name], batch.cells.column_names)
    return np.full(len(batch), None) if place is None else spelled_cells(batch.cells.column(place), _EMPTY)


def _answers(batch: Batch, table: Table, classes: Sequence[Label]) -> np.ndarray:
    names = [f"probability_{label_text(label)}" for label in classes] or ["prediction"]
    columns = (batch.cells[_own_name(name, table)] for name in names)
    answers = np.column_stack([decode_cells(NumberDecoder(_EMPTY), own, batch.style) for own in columns])
    least, most = (0, 1) if classes else (-FLOAT32_MAX, FLOAT32_MAX)
    if ((answers < least) | (answers > most)).any():
        raise InputError(f"{table.name} is not a prediction log of this model: its answers are out of range")
    return answers
