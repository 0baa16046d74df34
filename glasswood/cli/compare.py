"""`glasswood compare`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import device_option, echo, echo_json
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.options import allow_absent_option
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.cli.scores import echo_comparison
from glasswood.errors import InputError
from glasswood.store.paths import Folder
from glasswood.store.versions import locate

if TYPE_CHECKING:
    from glasswood.tables import ReadOptions


@click.command(short_help="Measure two models on the same labelled rows.")
@click.argument("model_path", metavar="MODEL", type=MODEL_FOLDER)
@click.argument("other_path", metavar="OTHER", type=MODEL_FOLDER)
@click.argument("data")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in training]")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@allow_absent_option
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
@device_option
@reading_options
def compare(
    *,
    model_path: Folder,
    other_path: Folder,
    data: str,
    target: str | None,
    weight: str | None,
    allow_absent: bool,
    as_json: bool,
    device: Any,
    reading: "ReadOptions",
) -> None:
    """Score MODEL and OTHER against the labels in DATA, with a 95 % interval for each difference.

    Each is a model's folder, or one version's such as models/churn/2. Neither should have learned from DATA.
    """
    from glasswood.evaluate.comparison import class_order, compare_answers
    from glasswood.evaluate.overlap import overlap_words
    from glasswood.evaluate.rows import read_for_model
    from glasswood.evaluate.scoring import Scoring
    from glasswood.predict.model import load
    from glasswood.tables.digests import is_pipe, source_digest

    if is_pipe(data):
        raise InputError("compare reads DATA more than once, so it cannot come from standard input or a pipe")
    folders = locate(model_path), locate(other_path)
    model, other = (load(folder, device=device) for folder in folders)
    scorings = Scoring.of(model.manifest), Scoring.of(other.manifest)
    class_order(*scorings)
    target = target or model.manifest.target or other.manifest.target
    rows, other_rows = (
        read_for_model(data, reading, each.stored, target, weight, allow_absent=allow_absent, encode=False)
        for each in (model, other)
    )
    if len(rows.targets) != len(other_rows.targets):
        raise InputError(
            f"one model finds {len(rows.targets):,} labelled rows in {rows.name}, and the other "
            f"{len(other_rows.targets):,}, since they take different text for missing; empty those labels"
        )
    pairs = (model, rows), (other, other_rows)
    answers, other_answers = (
        each.run(each.stored.encoder.encode(own.features, own.texts))["answer"] for each, own in pairs
    )
    comparison = compare_answers(answers, other_answers, rows.targets, rows.weights, *scorings)
    name, other_name = (f"{each.name}/{each.version}" for each in (model, other))
    if name == other_name:
        name, other_name = str(model_path), str(other_path)
    if not as_json:
        echo(f"{name} against {other_name}: {comparison.rows:,} rows of {rows.name}")
    echo_notes(rows.name, dict.fromkeys(rows.notes + other_rows.notes), err=as_json)
    digest = source_digest(data)
    for title, folder, (each, own) in zip((name, other_name), folders, pairs, strict=True):
        if words := overlap_words(folder, each.manifest, own, digest):
            echo(
                f"Warning: {title} {words}, so its scores may flatter it; compare on later rows", err=as_json
            )
    if as_json:
        names = {"model": model.name, "version": model.version}
        echo_json(names | {"other": other.name, "other_version": other.version} | asdict(comparison))
    else:
        echo_comparison(comparison, name, other_name)
