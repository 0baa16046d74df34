"""The labelled rows that a report judges a model on, and how far they can be trusted."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

import numpy as np

from glasswood.columns.coded import Coded
from glasswood.predict.model import Model
from glasswood.predict.result import Result
from glasswood.tables.labelled import Labelled
from glasswood.tables.storage import shown
from training.rows import Rows

if TYPE_CHECKING:
    from training.assessment import Assessment
    from training.columns.dataset import Dataset


@dataclass(frozen=True)
class Evidence:
    origin: Literal["file", "held_out", "validation", "training"]
    """A `file` may or may not hold rows that the model has learned from."""
    source: str
    """The table's name, without the folders, which would mean nothing to a reader."""
    rows: Rows
    answers: np.ndarray
    """[rows, outputs]. For `held_out` rows, from before the model learned from them."""
    by: dict[str, np.ndarray] = field(default_factory=dict)
    """The cells of the columns to group the rows by."""


def evidence_of_file(model: Model, found: Labelled) -> Evidence:
    counted = found.weights > 0
    rows = Rows(found.features, found.targets, found.weights).take(counted)
    by = {name: cells[counted] for name, cells in found.kept.items()}
    return Evidence("file", _short(found.name), rows, model.run(rows.coded)["answer"], by)


def evidence_of_training(
    model: Model, dataset: "Dataset", assessment: "Assessment", valid: str | None
) -> Evidence:
    if assessment.rows is None or assessment.answers is None:
        rows = _encoded(model, dataset.rows.take(dataset.rows.weights > 0))
        return Evidence("training", _short(dataset.name), rows, model.run(rows.coded)["answer"])
    counted = assessment.rows.weights > 0
    rows, answers = _encoded(model, assessment.rows.take(counted)), assessment.answers[counted]
    if valid is None:
        return Evidence("held_out", _short(dataset.name), rows, answers)
    return Evidence("validation", _short(shown(valid)), rows, answers)


def explained(model: Model, rows: Rows, kind: str, label: object = None) -> Result:
    """The saved model's answers, with one kind of explanation in full, about `label` if that is given."""
    coded = Coded(rows.coded, lambda _row, _column: None)
    return model.predict_coded(coded, model.options(explain=[kind], top_nodes=0, explained_class=label))


def _encoded(model: Model, rows: Rows) -> Rows:
    return replace(rows, coded=model.stored.encoder.encode(rows.coded, rows.texts), texts=None)


def _short(name: str) -> str:
    return PurePath(name).name or name
