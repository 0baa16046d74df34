"""`glasswood distill`."""

from typing import TYPE_CHECKING

import click

from glasswood.cli.console import echo
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import InputError
from glasswood.store.paths import Folder
from glasswood.store.versions import check_writable, set_current
from training.cli.outcome import echo_losses, echo_saved, echo_scores

if TYPE_CHECKING:
    from glasswood.tables import ReadOptions


@click.command(short_help="Teach one small DTN to answer like a saved model.")
@click.argument("model_path", metavar="MODEL", type=MODEL_FOLDER)
@click.argument("data")
@click.option("--out", required=True, metavar="DIR", type=MODEL_FOLDER, help="The student's folder.")
@click.option(
    "--tolerance",
    type=float,
    default=0.01,
    show_default=True,
    metavar="SHARE",
    help="Of the teacher's loss. A larger student is tried if a small one costs more.",
)
@click.option("--time-limit", type=float, default=60.0, show_default=True, metavar="SECONDS")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--promote/--no-promote", default=True, show_default=True, help="Make the new version current.")
@reading_options
def distill(
    *,
    model_path: Folder,
    data: str,
    out: Folder,
    tolerance: float,
    time_limit: float,
    seed: int,
    promote: bool,
    reading: "ReadOptions",
) -> None:
    """Teach one small DTN to answer like MODEL on the rows of DATA, and save it as the next version.

    DATA needs no labels. If it has them, the student is scored on a fifth of its rows.
    """
    from glasswood.predict.model import load
    from glasswood.tables.digests import is_pipe
    from training.assessment import fit_and_assess
    from training.distillation.estimator import StudentClassifier, StudentRegressor
    from training.distillation.saved_model import prepare
    from training.exporting import trained_of
    from training.saving.export import save
    from training.saving.lineage import command_lineage, data_source

    if is_pipe(data):
        raise InputError("distill reads DATA twice, so it cannot come from a pipe")
    check_writable(out)
    teacher = load(model_path, device="cpu")
    student = (StudentClassifier if teacher.classes else StudentRegressor)(
        tolerance=tolerance, time_limit=time_limit, random_state=seed
    )
    student.check_parameters()
    dataset, has_labels = prepare(teacher, data, reading, student)
    echo(f"Read {len(dataset.rows):,} rows from {dataset.name}, with{'' if has_labels else 'out'} labels.")
    source = data_source(data, len(dataset.rows))
    echo_notes(dataset.name, dataset.notes)
    assessment = fit_and_assess(
        student,
        dataset,
        valid=None,
        valid_chooses=False,
        metric=None,
        seed=seed,
        positive=teacher.positive,
        threshold=teacher.threshold,
    )
    held_out = assessment.scores if has_labels else None
    version = save(
        trained_of(student, assessment.unseen),
        out,
        target=teacher.manifest.target,
        held_out=held_out,
        lineage=command_lineage(source),
        positive=teacher.positive,
        threshold=teacher.threshold,
    )
    if promote:
        set_current(out, int(version.name))
    echo(f"Taught a student: {student.parts_[0][1].summary()}.")
    assert student.distillation_ is not None
    echo_losses(student.distillation_)
    if has_labels:
        echo("If the teacher learned from these rows, both losses flatter, and the teacher's most.")
        echo_scores(assessment)
    echo_saved(version, promote)
