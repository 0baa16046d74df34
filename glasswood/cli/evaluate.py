"""`glasswood evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import device_option, echo, echo_json, echo_table, metric_name, score_text
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.options import allow_absent_option, threshold_option
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.cli.scores import echo_comparison, echo_groups, echo_summary
from glasswood.errors import InputError
from glasswood.store.paths import Folder

if TYPE_CHECKING:
    from glasswood.evaluate.late_labels import ScoredLog
    from glasswood.tables import ReadOptions


@click.command(short_help="Measure a model against labelled rows.")
@click.argument("model_path", metavar="MODEL", type=MODEL_FOLDER)
@click.argument("data")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in training]")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@click.option("--by", multiple=True, metavar="COL", help="Also score each group of this column. Repeatable.")
@click.option("--labels", metavar="FILE", help="Labels that came later. DATA is then a prediction log.")
@click.option("--on", multiple=True, metavar="COL", help="The column that joins them to the log. Repeatable.")
@threshold_option
@allow_absent_option
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@device_option
@reading_options
def evaluate(
    *,
    model_path: Folder,
    data: str,
    target: str | None,
    weight: str | None,
    by: tuple[str, ...],
    labels: str | None,
    on: tuple[str, ...],
    threshold: float | None,
    allow_absent: bool,
    as_json: bool,
    device: Any,
    reading: "ReadOptions",
) -> None:
    """Score MODEL against the labels in DATA: a file, a folder, a URL, or - for standard input.

    With --labels, DATA is the folder of `serve --log-predictions`, and its answers are scored by version.
    """
    from glasswood.evaluate.late_labels import LabelFile, evaluate_log
    from glasswood.evaluate.rows import read_for_model
    from glasswood.evaluate.scoring import Answered, Scoring
    from glasswood.evaluate.summary import summarise
    from glasswood.predict.model import load

    if (labels is None) == bool(on):
        raise InputError("--labels and --on go together: the file of labels, and the column to join it by")
    model = load(model_path, device=device if labels is None else "cpu")
    in_force = model.options(threshold=threshold).threshold
    if labels is not None:
        scored = evaluate_log(
            model, model_path, data, LabelFile(labels, reading, on, target, weight), by, threshold
        )
        echo_notes(scored.labels_name, scored.notes, err=as_json)
        if as_json:
            echo_json({"model": model.name, "task": model.manifest.task} | scored.as_json())
        else:
            _echo_log(model.name, scored)
        return

    rows = read_for_model(data, reading, model.stored, target, weight, allow_absent=allow_absent, keep=by)
    outputs = model.run(rows.features)
    answered = Answered(outputs["answer"], rows.targets, rows.weights)
    summary = summarise(answered, Scoring.of(model.manifest, in_force), rows.kept)
    count, unusual = len(rows.targets), int(outputs["unusual"].astype(bool).sum())
    if as_json:
        echo_notes(rows.name, rows.notes, err=True)
        names = {"model": model.name, "version": model.version, "task": model.manifest.task}
        echo_json(names | {"rows": count, "rows_with_warnings": unusual} | summary)
        return
    echo(f"{model.name}, version {model.version}, on {model.device}: {count:,} rows of {rows.name}")
    echo_notes(rows.name, rows.notes)
    if unusual:
        echo(f"Rows with an unseen category or a number far outside the training range: {unusual:,}")
    echo_summary(summary)


def _echo_log(name: str, scored: "ScoredLog") -> None:
    versions = scored.versions
    titles = [f"version {each['version']}{', shadow' * each['shadow']}" for each in versions]
    echo(f"{name}: its logged answers against {scored.labels_name}")
    counts = {
        "rows scored": "rows",
        "rows with no label": "rows_without_label",
        "rows with an error": "rows_with_errors",
    }
    lines = [(words, *(f"{each[key]:,}" for each in versions)) for words, key in counts.items()]
    for metric in dict.fromkeys(metric for each in versions for metric in each["metrics"]):
        scores = (each["metrics"].get(metric) for each in versions)
        lines.append(
            (metric_name(metric), *("-" if score is None else score_text(score) for score in scores))
        )
    echo_table(("", *titles), lines)
    if repeated := max(each["repeated_rows"] for each in versions):
        echo(f"Up to {repeated:,} of a version's rows share their label with an earlier one. Each counts.")
    for title, each in zip(titles, versions, strict=True):
        if "groups" in each:
            echo()
            echo(f"{title.capitalize()}:")
            echo_groups(each["groups"])
    for (shadow, served), comparison in scored.comparisons.items():
        echo()
        echo(f"The shadow against the served version, on the {comparison.rows:,} rows that both answered:")
        echo_comparison(comparison, f"version {shadow}", f"version {served}")
