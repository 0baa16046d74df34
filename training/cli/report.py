"""`glasswood report`."""

from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import device_option, echo
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.options import allow_absent_option
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.store.paths import Folder

if TYPE_CHECKING:
    from glasswood.tables import ReadOptions


@click.command(short_help="Describe a model and its scores in one HTML file.")
@click.argument("model_path", metavar="MODEL", type=MODEL_FOLDER)
@click.argument("data")
@click.option("--out", required=True, metavar="FILE", help="The HTML file; - for standard output.")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in training]")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@click.option("--by", multiple=True, metavar="COL", help="Score each group of this column. Repeatable.")
@allow_absent_option
@device_option
@reading_options
def report(
    *,
    model_path: Folder,
    data: str,
    out: str,
    target: str | None,
    weight: str | None,
    by: tuple[str, ...],
    allow_absent: bool,
    device: Any,
    reading: "ReadOptions",
) -> None:
    """Write a report on MODEL, with its scores on the labelled rows in DATA, as one HTML file.

    The report shows rows of DATA, so it may not go into the model's folder.
    """
    from glasswood.evaluate.rows import read_for_model
    from glasswood.predict.model import load
    from training.report.destination import check_destination
    from training.report.document import write_report
    from training.report.evidence import evidence_of_file

    model = load(model_path, device=device)
    check_destination(out, model_path, [data])
    rows = read_for_model(data, reading, model.stored, target, weight, allow_absent=allow_absent, keep=by)
    echo_notes(rows.name, rows.notes, err=out == "-")
    write_report(model, evidence_of_file(model, rows), out)
    if out != "-":
        echo(f"Wrote the report on {model.name}, version {model.version}, to {out}.")
