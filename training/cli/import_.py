"""`glasswood import`."""

from typing import TYPE_CHECKING

import click

from glasswood.cli.console import echo, echo_metrics
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import quoted
from glasswood.store.paths import Folder
from glasswood.store.versions import check_writable, set_current
from training.cli.outcome import echo_saved

if TYPE_CHECKING:
    from glasswood.predict.model import Model
    from glasswood.tables import ReadOptions
    from training.rows import Rows


@click.command("import", short_help="Save a LightGBM or XGBoost model as a Glasswood forest.")
@click.argument("file")
@click.option("--data", required=True, metavar="DATA", help="Its training rows, or rows like them.")
@click.option("--out", required=True, metavar="DIR", type=MODEL_FOLDER, help="The model's folder.")
@click.option("--target", metavar="COL", help="The column of labels, which also names the classes.")
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="LABEL",
    help="Each class, in the model's order. Repeatable.  [default: the target's, sorted; or 0, 1, …]",
)
@click.option("--positive", metavar="LABEL", help="Of two classes.  [default: the model's second]")
@click.option("--threshold", type=click.FloatRange(0, 1), metavar="P", help="Of two classes.  [default: 0.5]")
@click.option(
    "--na",
    multiple=True,
    metavar="TEXT",
    help="Text that means missing, besides an empty cell. Repeatable; replaces NA, ? and the like.",
)
@click.option("--promote/--no-promote", default=True, show_default=True, help="Make the new version current.")
@reading_options
def import_(
    *,
    file: str,
    data: str,
    out: Folder,
    target: str | None,
    classes: tuple[str, ...],
    positive: str | None,
    threshold: float | None,
    na: tuple[str, ...],
    promote: bool,
    reading: "ReadOptions",
) -> None:
    """Save the LightGBM or XGBoost model in FILE as the next version of a model, with the same answers.

    DATA has the columns as that model was given them. The profiles of columns and nodes are made from it.
    """
    from glasswood.columns.kinds import DEFAULT_MISSING
    from glasswood.predict.model import load
    from glasswood.tables import open_table
    from training.importing.files import read_booster
    from training.importing.labels import take_over
    from training.rows import Rows
    from training.saving.export import earlier_positive, save
    from training.saving.lineage import command_lineage, data_source

    check_writable(out)
    booster = read_booster(file)
    with open_table(data, reading, [*(booster.names or ()), *filter(None, [target])]) as table:
        trained, warnings = take_over(booster, table, target, classes, na or DEFAULT_MISSING)
    echo(f"Read {trained.profiles.rows:,} rows from {table.name}.")
    echo_notes(table.name, table.notes)
    for warning in warnings:
        echo(f"Warning: {warning}")

    label = earlier_positive(out, trained.classes) if positive is None else positive
    if label is None and len(trained.classes) == 2:
        label = trained.classes[1]
    lineage = command_lineage(data_source(data, trained.profiles.rows))
    version = save(trained, out, target=None, positive=label, threshold=threshold, lineage=lineage)
    if promote:
        set_current(out, int(version.name))

    model = load(version, device="cpu")
    gap = abs(model.run(trained.probes)["answer"] - trained.answers).max()
    echo(f"Imported {trained.blend.parts[0].summary()}, for the objective '{booster.objective}'.")
    echo(
        f"On {len(trained.probes):,} rows, its answers are within {gap:.1g} of {booster.kind.library}'s own."
    )
    if model.classes:
        hint = "" if classes else "; --class names others" if target else "; --target or --class names them"
        echo(f"Its classes, in order, are {quoted(list(model.classes), 200)}{hint}.")
    if target is not None and isinstance(trained.nodes, Rows):
        _echo_fit(model, trained.nodes)
    echo_saved(version, promote)


def _echo_fit(model: "Model", rows: "Rows") -> None:
    """A model's file cannot show that its columns or classes were matched rightly, and its scores can."""
    import numpy as np

    from glasswood.evaluate.scoring import Scoring

    scoring = Scoring.of(model.manifest)
    scores, constant = (
        scoring.scores(answers, rows.targets, rows.weights)
        for answers in (
            model.run(rows.coded)["answer"],
            np.tile(model.manifest.profiles.target, (len(rows), 1)),
        )
    )
    echo("Scores on those rows, which flatter it if it learned from them:")
    echo_metrics(scores)
    # Not by the loss, which class weights can spoil in a sound model.
    metric = next((name for name in ("auc", "balanced_accuracy", "r2") if name in scores), None)
    if metric and scores[metric] < constant[metric]:
        mend = "the order of the classes (--class)" if model.classes else "that the target is in its units"
        echo(f"Warning: a constant answer would do better; check the columns, and {mend}")
