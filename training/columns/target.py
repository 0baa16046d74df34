"""What is to be predicted: the task, and the labels with their type and spelling."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from glasswood.columns.arrow_types import is_text
from glasswood.columns.cells import exact_number
from glasswood.columns.coder import decode_cells
from glasswood.columns.decoders import category_decoder
from glasswood.columns.kinds import Label
from glasswood.errors import InputError, quoted
from glasswood.store.manifest import Task
from training.columns.detection import kind_of
from training.columns.inputs import LARGEST_TARGET
from training.columns.summary import span
from training.columns.survey import Survey

MOST_CLASSES = 1000

FEW_GRADES = 20
"""A target with no more whole numbers than this is taken for classes."""


@dataclass(frozen=True)
class Target:
    task: Task
    classes: tuple[Label, ...]
    """Sorted. Empty for regression."""
    targets: np.ndarray
    """int64 places among the classes, or float64 values."""
    statement: str
    """The task in words, and why."""


def read_target(survey: Survey, task: Task | None, *, typed: bool) -> Target:
    """`survey` has no missing cell. `typed`: whether the file has types, and so means its text as text."""
    name = quoted(survey.name)
    is_stated_text = typed and (is_text(survey.cells.type) or pa.types.is_dictionary(survey.cells.type))
    is_guess = task is None
    if task is None:
        task = "classification" if is_stated_text else _task(survey)
    if task == "regression":
        values = survey.numbers
        if len(bad := np.flatnonzero(~np.isfinite(values) | (np.abs(values) > LARGEST_TARGET))):
            got = quoted(survey.cells[bad[0]].as_py())
            raise InputError(f"the target {name} must be finite numbers for regression, but it has {got}")
        if values.min() == values.max():
            raise InputError(f"the target {name} is {values[0]:g} in every row, so there is nothing to learn")
        hint = " (--task overrides)" if is_guess else ""
        return Target(task, (), values, f"regression of {name}, from {span(values)}{hint}")

    counts = survey.merged_counts
    if len(counts) > MOST_CLASSES or (len(counts) > FEW_GRADES and len(counts) > len(survey.cells) / 2):
        raise InputError(
            f"the target {name} has {len(counts):,} different values in {len(survey.cells):,} rows, too many "
            f"for classes (the limit is {MOST_CLASSES:,}); if they are amounts, give --task regression"
        )
    labels = list(counts) if is_stated_text else _typed(list(counts), survey)
    places = decode_cells(category_decoder(list(counts), survey.missing), survey.cells, survey.style)
    if not (np.isfinite(places) & (places >= 0)).all():
        raise InputError(f"the target {name} holds lists or records, which cannot be labels")
    classes: list[Label] = sorted(set(labels))
    targets = np.array([classes.index(label) for label in labels])[places.astype(np.int64)]
    if len(classes) == 1:
        raise InputError(
            f"the target {name} has only one class, {quoted(classes[0])}; training needs two or more"
        )
    shares = ", ".join(
        f"{quoted(classes[place], 24)} ({count / len(targets):.0%})"
        for place, count in Counter(targets.tolist()).most_common(6)
    )
    more = ", …" if len(classes) > 6 else ""
    could_be_amounts = is_guess and len(classes) > 2 and not isinstance(classes[0], str)
    hint = "; if these are amounts, give --task regression" if could_be_amounts else ""
    return Target(
        task,
        tuple(classes),
        targets,
        f"classification of {name}, {len(classes)} classes: {shares}{more}{hint}",
    )


def _task(survey: Survey) -> Task:
    kind, _ = kind_of(survey)
    if kind == "date":
        raise InputError(f"the target {quoted(survey.name)} holds dates; predict a number of days instead")
    if kind == "time" and len(survey.counts) > FEW_GRADES:
        raise InputError(
            f"the target {quoted(survey.name)} holds times of day; predict a number of hours instead"
        )
    if kind != "number":
        return "classification"
    values = np.unique(survey.numbers)
    whole = (values == np.floor(values)).all()
    grades = whole and len(values) <= min(FEW_GRADES, len(survey.cells) / 2)
    return "classification" if grades or len(values) <= 2 else "regression"


def _typed(spellings: list[str], survey: Survey) -> list[Label]:
    """Truth values or whole numbers, if that loses nothing: `01` stays text."""
    if {text.lower() for text in spellings} <= {"true", "false"}:
        return [text.lower() == "true" for text in spellings]
    labels: list[Label] = []
    for text in spellings:
        number = exact_number(text, survey.style)
        if number is None or not -(2**53) < number < 2**53:
            return list(spellings)
        if text not in (str(int(number)), f"{int(number)}{survey.style.decimal}0"):
            return list(spellings)
        labels.append(int(number))
    if survey.declared == "number" and pa.types.is_floating(survey.cells.type):
        return [float(label) for label in labels]
    pointed = all(survey.style.decimal in text for text in spellings)
    return [float(label) for label in labels] if pointed else labels
