"""A saved model of another library, and the file of rows that goes with it."""

import multiprocessing
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from glasswood.columns.arrow_types import filtered
from glasswood.columns.binding import find_column
from glasswood.columns.cells import Missing
from glasswood.columns.frames import as_frame
from glasswood.errors import InputError, quoted
from glasswood.predict.classes import find_class
from glasswood.tables import Batch, Table
from glasswood.tables.labelled import unlabelled_note
from glasswood.tables.storage import file_system, shown, storage_errors
from training.columns.survey import Survey
from training.columns.target import read_target
from training.importing.foreign import ForeignForest
from training.importing.takeover import Labels, Takeover
from training.saving.trained import Trained

_ADVICE = "save it with `save_model`, as LightGBM's text or XGBoost's .json or .ubj"
_LEAST_SECONDS, _BYTES_A_SECOND = 60, 500_000


def read_foreign(location: str) -> ForeignForest:
    """By the file's content, whatever its name."""
    system, path = file_system(location)
    with storage_errors(f"read {shown(location)}"):
        content = system.cat_file(path).removeprefix(BOM_UTF8).lstrip()
    if content.startswith(b"\x80"):
        raise InputError(
            f"{shown(location)} is a pickle, which can run code and so is never loaded; load it yourself "
            f"and pass it to training.export, or {_ADVICE}"
        )
    if content.startswith((b"tree\n", b"tree\r")):
        from training.importing.from_lightgbm import LightGBMForest

        read: Callable[[bytes], ForeignForest] = LightGBMForest.of_file
    elif content.startswith(b"{") and b"learner" in content[:200]:
        from training.importing.from_xgboost import XGBoostForest

        read = XGBoostForest.of_file
    else:
        raise InputError(f"{shown(location)} is not a LightGBM or XGBoost model; {_ADVICE}")
    try:
        _try_in_a_worker(read, content)
        return read(content)
    except InputError as error:
        raise InputError(f"{shown(location)}: {error}") from None


def _try_in_a_worker(read: Callable[[bytes], object], content: bytes) -> None:
    """The libraries' C++ trusts its input: a damaged file can end the process, or never finish."""
    seconds = _LEAST_SECONDS + len(content) // _BYTES_A_SECOND
    try:
        Parallel(2, backend="loky", timeout=seconds)([delayed(lambda: bool(read(content)))()])
    except BrokenExecutor:
        raise InputError("the model is damaged: its library crashed on reading it") from None
    except multiprocessing.TimeoutError:
        raise InputError(f"the model seems damaged: reading it had not ended after {seconds} s") from None


def take_over(
    takeover: Takeover, table: Table, target: str | None, classes: Sequence[str], missing: tuple[str, ...]
) -> Trained:
    """`classes` are in the model's order. By default they are the target's, sorted, or else 0, 1, …"""
    count = takeover.n_classes
    if classes and (len(classes) != count or len(set(classes)) != count):
        wanted = f"{count} classes" if count else "a number"
        raise InputError(f"the model predicts {wanted}, and --class names {quoted(list(classes))}")
    batch, labels = table.read_all(), Labels(None, tuple(classes or range(count)))
    try:
        batch.raise_first()
        if target is not None and len(batch):
            name = table.names[find_column(target, table.names, "--target")]
            if takeover.reads(name):
                raise InputError(f"--target names {quoted(name)}, which the model reads")
            batch, labels = _labelled(batch, name, Missing(missing), table, count)
            labels = _in_order(labels, classes) if count else labels
            if len(labels.classes) != count:
                raise InputError(
                    f"the model predicts {count} classes, and {quoted(name)} has {len(labels.classes)}; "
                    "name the model's classes in its order, each with --class"
                )
        return takeover.trained(as_frame(batch.cells), labels, missing, batch.style)
    except InputError as error:
        raise InputError(f"{table.name}: {error}", error.details) from None


def _labelled(
    batch: Batch, name: str, markers: Missing, table: Table, n_classes: int
) -> tuple[Batch, Labels]:
    """The rows that have a label, without its column."""
    has_label = Survey(name, batch.cells[name], markers, batch.style).present
    if not has_label.any():
        raise InputError(f"the target {quoted(name)} is missing in every row")
    if not has_label.all():
        table.notes.append(unlabelled_note(int((~has_label).sum()), name))
    cells = filtered(batch.cells, has_label)
    survey = Survey(name, cells[name], markers, batch.style)
    found = read_target(survey, "classification" if n_classes else "regression", typed=name in table.typed)
    return replace(batch, cells=cells.drop_columns(name)), Labels(name, found.classes, found.targets)


def _in_order(labels: Labels, named: Sequence[str]) -> Labels:
    """A class that the table has keeps its type there."""
    if not named:
        return labels
    places = [find_class(named, label) for label in labels.classes]
    typed = dict(zip(places, labels.classes, strict=True))
    classes = tuple(typed.get(place, name) for place, name in enumerate(named))
    return Labels(labels.name, classes, np.array(places)[labels.targets])
