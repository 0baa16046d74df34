"""`glasswood train`."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import click

from glasswood.cli.console import echo
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.inspect import echo_guarantees
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import InputError
from glasswood.store.paths import Folder
from glasswood.store.versions import check_writable, list_versions, set_current
from training.cli.cluster import spread_over
from training.cli.fitting import Fitting, fitting_options
from training.cli.outcome import echo_judgement, echo_saved, echo_scores, echo_trained
from training.cli.sections import SectionedCommand
from training.cli.stopping import stopping
from training.cli.table import echo_dataset, table_options

if TYPE_CHECKING:
    from glasswood.tables import ReadOptions
    from training.assessment import Assessment
    from training.columns.dataset import Choices, Dataset

_SECTIONS = {
    "Start here": ["--target", "--out", "--drop", "--time-limit", "--report", "--help"],
    "Held-out scores, by default on random rows": ["--time", "--group", "--valid", "--metric", "--weight"],
    "Two classes": ["--positive", "--threshold", "--cost"],
    "Columns, where one is misread": ["--task", "--categorical", "--numeric", "--date", "--text", "--na"],
    "Counts and amounts": ["--loss", "--exposure"],
    "Guarantees, of the value or the positive class's probability": ["--increasing", "--decreasing"],
    "Retraining": ["--promote", "--promote-if-better"],
    "The default model, a blend or its small student": ["--distill", "--tolerance", "--max-latency"],
    "Other models, and how they train": ["--model", "--set", "--seed", "--device", "--cluster"],
    "The file, where its format is misread": [],
}


def _threshold(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    return click.FloatRange(0, 1)(text, option, context)


def _cost(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        false_positive, false_negative = map(float, text.split(":"))
    except ValueError:
        false_positive = false_negative = math.nan
    if not (0 < false_positive < 1e100 and 0 < false_negative < 1e100):
        raise click.BadParameter(f"give two numbers above 0, as in 1:5, not {text!r}")
    return false_positive, false_negative


@click.command(cls=SectionedCommand, sections=_SECTIONS, short_help="Fit a model to a table, and save it.")
@click.argument("data")
@table_options
@click.option("--valid", metavar="FILE", help="Score on this file; auto chooses on half of it.")
@fitting_options
@click.option("--positive", metavar="LABEL", help="By default the current version's, else the rarer.")
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="P|auto",
    help="The least probability that is positive.  [default: 0.5]",
)
@click.option(
    "--cost",
    callback=_cost,
    metavar="FP:FN",
    help="Set the threshold by the errors' costs, such as 1:5.",
)
@click.option("--out", required=True, metavar="DIR", type=MODEL_FOLDER, help="The model's folder or URL.")
@click.option("--promote/--no-promote", default=True, help="Make the new version current, as by default.")
@click.option("--promote-if-better", is_flag=True, help="Only if it is not clearly worse.")
@click.option("--report", metavar="FILE", help="Also write an HTML report, outside DIR.")
@reading_options
def train(
    *,
    data: str,
    choices: "Choices",
    valid: str | None,
    fitting: Fitting,
    positive: str | None,
    threshold: float | Literal["auto"] | None,
    cost: tuple[float, float] | None,
    out: Folder,
    promote: bool,
    promote_if_better: bool,
    report: str | None,
    reading: "ReadOptions",
) -> None:
    """Fit a model to a table, report held-out scores, and save it as the next version.

    DATA is a CSV, Parquet or Excel table. Only two options are needed:

    \b
      glasswood train churn.csv --target Churn --out models/churn

    Repeat an option to name several columns, markers or settings.
    """
    from glasswood.store.stored import read_manifest
    from training.assessment import fit_and_assess
    from training.columns.dataset import read_dataset
    from training.columns.directions import contrary_warnings
    from training.exporting import trained_of
    from training.promotion import Judgement, fingerprints_of, judge
    from training.saving.export import decision_rule, earlier_positive, save
    from training.saving.lineage import command_lineage, data_source
    from training.thresholds import Costs

    if choices.group is not None and choices.time is not None:
        raise InputError("--group and --time cannot be combined: the latest rows would split the groups")
    if cost is not None and threshold not in (None, "auto"):
        raise click.UsageError("--cost is for choosing the threshold, so give --threshold auto or none")
    if promote_if_better:
        _check_comparable(promote, data if valid is None else valid)
    settings = fitting.settings(choices)
    check_writable(out)
    if report is not None:
        _check_report(report, out, [data] if valid is None else [data, valid])
    if choices.task is None and settings.get("loss", fitting.loss) is not None:
        choices = replace(choices, task="regression")  # or a count of few values would be read as classes

    until_the_end = click.get_current_context().with_resource
    until_the_end(stopping())
    dataset = read_dataset(data, reading, choices)
    source, classes = data_source(data, len(dataset.rows)), dataset.classes
    label = earlier_positive(out, classes) if positive is None else positive
    counts = dataset.rows.take(dataset.rows.weights > 0).class_counts(len(classes))
    place, _ = decision_rule(classes, counts, label, None)
    label = None if place is None else classes[place]
    estimator = fitting.estimator(settings, dataset, place)
    echo_dataset(dataset, holds_out=valid is None)
    for warning in contrary_warnings(dataset, place):
        echo(f"Warning: {warning}")
    valid_rows = valid_source = None
    if valid is not None:
        valid_rows, notes = dataset.read_more(valid, reading)
        valid_source = data_source(valid, len(valid_rows))
        echo_notes(valid, notes)

    until_the_end(stopping(estimator.put_off_stop))
    with spread_over(fitting.cluster, fitting.model, estimator):
        assessment = fit_and_assess(
            estimator,
            dataset,
            valid=valid_rows,
            valid_chooses=fitting.model == "auto" and "plan" not in settings,
            metric=fitting.metric,
            positive=label,
            threshold=threshold if cost is None else Costs(*cost),
            seed=fitting.seed,
        )
    is_first = not list_versions(out)
    version = save(
        replace(trained_of(estimator, assessment.unseen), fingerprints=fingerprints_of(dataset)),
        out,
        target=dataset.target,
        positive=label,
        threshold=assessment.threshold,
        held_out=assessment.scores,
        lineage=command_lineage(source, valid_source),
    )

    # A cancelled retraining must not replace what is being served.
    promote = promote and (is_first or not estimator.interrupted_)
    judgement: Judgement | None = None
    if promote and promote_if_better:
        judgement = judge(version, dataset, assessment, data if valid is None else valid, reading)
        promote = judgement.promotes
    if promote:
        set_current(out, int(version.name))
    echo_trained(fitting.model, estimator, dataset, assessment)
    echo_guarantees(read_manifest(version))
    echo_scores(assessment)
    if judgement is not None:
        echo_judgement(version, judgement)
    echo_saved(version, promote)
    if report is not None:
        _write_report(report, version, dataset, assessment, valid)


def _check_comparable(promote: bool, source: str) -> None:
    from glasswood.tables.digests import is_pipe

    if not promote:
        raise click.UsageError("--promote-if-better and --no-promote cannot be combined")
    if is_pipe(source):
        raise InputError("--promote-if-better reads the held-out rows twice, so they cannot come from a pipe")


def _check_report(report: str, out: Folder, sources: list[str]) -> None:
    from training.report.destination import check_destination

    if report == "-":
        raise click.BadParameter("name a file; train prints to standard output", param_hint="--report")
    check_destination(report, out, sources, "--report")


def _write_report(
    report: str, version: Folder, dataset: "Dataset", assessment: "Assessment", valid: str | None
) -> None:
    from glasswood.predict.model import load
    from training.report.document import write_report
    from training.report.evidence import evidence_of_training

    model = load(version, device="cpu")
    write_report(model, evidence_of_training(model, dataset, assessment, valid), report)
    echo(f"Wrote the report to {report}.")
