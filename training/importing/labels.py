"""The file of rows that goes with a saved model, and the labels in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasswood.columns.arrow_types import filtered
from glasswood.columns.binding import find_column
from glasswood.columns.cells import Missing
from glasswood.columns.frames import as_frame
from glasswood.errors import InputError, quoted
from glasswood.predict.classes import find_class
from glasswood.tables import Batch, Table
from glasswood.tables.labelled import unlabelled_note
from training.columns.survey import Survey
from training.columns.target import read_target
from training.importing.files import BoosterFile
from training.importing.takeover import Labels
from training.saving.trained import Trained


def take_over(
    booster: BoosterFile, table: Table, target: str | None, classes: Sequence[str], missing: tuple[str, ...]
) -> tuple[Trained, list[str]]:
    """With its warnings. `classes` are in the model's order: by default the target's, sorted, or 0, 1, …"""
    count = booster.n_classes
    if classes and (len(classes) != count or len(set(classes)) != count):
        wanted = f"{count} classes" if count else "a number"
        raise InputError(f"the model predicts {wanted}, and --class names {quoted(list(classes))}")
    batch, labels = table.read_all(), Labels(None, tuple(classes or range(count)))
    try:
        batch.raise_first()
        if target is not None and len(batch):
            name = table.names[find_column(target, table.names, "--target")]
            if booster.reads(name):
                raise InputError(f"--target names {quoted(name)}, which the model reads")
            batch, labels = _labelled(batch, name, Missing(missing), table, count)
            labels = _in_order(labels, classes) if count else labels
            if len(labels.classes) != count:
                raise InputError(
                    f"the model predicts {count} classes, and {quoted(name)} has {len(labels.classes)}; "
                    "name the model's classes in its order, each with --class"
                )
        return booster.trained(as_frame(batch.cells), labels, missing, batch.style)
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
