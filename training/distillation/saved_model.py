"""A student of a saved model."""

from dataclasses import replace

import numpy as np

from glasswood.columns.binding import bind
from glasswood.columns.coder import Coder
from glasswood.errors import InputError
from glasswood.predict.model import Model
from glasswood.tables import ReadOptions, open_table
from glasswood.tables.coding import check_columns, code_batch
from glasswood.tables.labelled import read_labelled
from glasswood.tables.storage import Source
from training.columns.dataset import Dataset
from training.distillation.estimator import StudentClassifier, StudentRegressor
from training.distillation.lessons import mixed
from training.encoding.fitting import with_encodings
from training.rows import Rows, stand_in_targets


def prepare(
    model: Model, source: Source, options: ReadOptions, student: StudentClassifier | StudentRegressor
) -> tuple[Dataset, bool]:
    """Gives the student its teacher. Returns the rows to fit it to, and whether they have labels."""
    manifest, encoder = model.manifest, model.stored.encoder
    dataset, has_labels = _read(model, source, options)
    rows = dataset.rows
    coded = encoder.encode(rows.coded, rows.texts)
    student.inherit(manifest.directions, manifest.variance_power)
    answers = student.set_teacher(
        lambda donors: model.run(mixed(encoder, coded, donors))["answer"].astype(np.float64),
        len(rows),
        len(manifest.columns),
        has_labels=has_labels,
    )
    rows = rows if has_labels else replace(rows, targets=stand_in_targets(answers))
    return replace(dataset, rows=student.with_answers(rows)), has_labels


def _read(model: Model, source: Source, options: ReadOptions) -> tuple[Dataset, bool]:
    manifest = model.manifest
    columns, target = with_encodings(manifest.columns, []), manifest.target or ""
    coder = Coder(columns, manifest.missing)
    with open_table(source, options, columns) as table:
        check_columns(table, coder, manifest.target, allow_absent=False)
        name, notes = table.name, table.notes
        has_labels = bool(target) and bind([*coder.names, target], table.names)[-1] is not None
        coded = None if has_labels else code_batch(table.read_all(), coder, allow_absent=False)
    if coded is None:
        found = read_labelled(
            source,
            options,
            columns=columns,
            missing=manifest.missing,
            target=target,
            classes=manifest.classes,
        )
        rows, notes = Rows(found.features, found.targets, found.weights, texts=found.texts), found.notes
    else:
        try:
            coded.raise_first()
        except InputError as error:
            raise InputError(f"{name}: {error}", error.details) from None
        if not (n_rows := len(coded.features)):
            raise InputError(f"{name} has no rows")
        rows = Rows(coded.features, np.zeros(n_rows), np.ones(n_rows), texts=coded.texts)
    dataset = Dataset(
        name, target, manifest.task, manifest.classes, columns, manifest.missing, rows, None, "", notes
    )
    return replace(dataset, exposure=manifest.exposure), has_labels
