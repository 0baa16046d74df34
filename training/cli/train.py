"""`glasswood train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from glasswood.cli.console import device_option, echo
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import InputError
from glasswood.evaluate.metric_names import AIMS
from glasswood.store.versions import check_writable, list_versions, set_current
from training.cli.cluster import spread_over
from training.cli.outcome import echo_choice, echo_saved, echo_scores, echo_standings
from training.cli.stopping import stopping
from training.cli.table import echo_dataset, table_options
from training.families import MODEL_NAMES, make_estimator, parse_settings

if TYPE_CHECKING:
    from glasswood.tables import ReadOptions
    from training.assessment import Assessment
    from training.base.estimator import TableEstimator
    from training.columns.dataset import Choices, Dataset


def _threshold(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    return click.FloatRange(0, 1)(text, option, context)


def _metric(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    name = text.lower().replace("-", "_")
    name = {"logloss": "log_loss", "roc_auc": "auc"}.get(name, name)
    return click.Choice(AIMS).convert(name, option, context)


@click.command()
@click.argument("data")
@click.option(
    "--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="The model's folder."
)
@table_options
@click.option("--model", type=click.Choice(MODEL_NAMES), default="auto", show_default=True)
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="An estimator parameter. Repeatable."
)
@click.option(
    "--time-limit", type=float, metavar="SECONDS", help="For auto: search and refit.  [default: 120]"
)
@click.option(
    "--max-latency", type=float, metavar="MICROSECONDS", help="For auto: the most for a row, on one core."
)
@click.option(
    "--distill",
    type=click.Choice(["auto", "always", "never"]),
    help="For auto: save one small DTN, the student, unless it is clearly worse.  [default: auto]",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="SHARE",
    help="For auto: of the loss, what a student may cost.  [default: 0.01]",
)
@device_option
@click.option(
    "--cluster", metavar="ADDRESS", help="For bagged-tao, gb-tao or fao: a Dask scheduler, or local."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--valid",
    metavar="FILE",
    help="Report scores on this file, not on rows of DATA. With auto, half of it does the choosing instead.",
)
@click.option("--metric", callback=_metric, metavar="NAME", help=f"What choices aim for: {', '.join(AIMS)}.")
@click.option(
    "--positive",
    metavar="LABEL",
    help="The positive class of two.  [default: the current version's, else the rarer]",
)
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="P|auto",
    help="The probability from which a label is positive; auto tunes it on validation rows.  [default: 0.5]",
)
@click.option("--promote/--no-promote", default=True, show_default=True, help="Make the new version current.")
@click.option("--report", metavar="FILE", help="Also write a report, as one HTML file outside DIR.")
@reading_options
def train(
    *,
    data: str,
    out: Path,
    choices: "Choices",
    model: str,
    assignments: tuple[str, ...],
    time_limit: float | None,
    max_latency: float | None,
    distill: str | None,
    tolerance: float | None,
    device: str,
    cluster: str | None,
    seed: int,
    valid: str | None,
    metric: str | None,
    positive: str | None,
    threshold: float | Literal["auto"] | None,
    promote: bool,
    report: str | None,
    reading: "ReadOptions",
) -> None:
    """Fit a model to a table, report held-out scores, and save it as the next version.

    The saved model has learned from all rows of DATA, unless it says otherwise.
    """
    from training.assessment import fit_and_assess
    from training.columns.dataset import read_dataset
    from training.exporting import trained_of
    from training.saving.export import earlier_positive, save

    if choices.group is not None and choices.time is not None:
        raise InputError("--group and --time cannot be combined: the latest rows would split the groups")
    check_writable(out)
    if report is not None:
        _check_report(report, out, [data] if valid is None else [data, valid])
    limits = {
        "time_limit": time_limit,
        "max_latency": max_latency,
        "distill": distill,
        "tolerance": tolerance,
    }
    limits = {name: value for name, value in limits.items() if value is not None}
    if limits and model != "auto":
        raise click.UsageError(
            "--time-limit, --max-latency, --distill and --tolerance apply only to --model auto"
        )
    settings = limits | parse_settings(assignments)
    until_the_end = click.get_current_context().with_resource
    until_the_end(stopping())
    dataset = read_dataset(data, reading, choices)
    estimator = make_estimator(model, dataset.task, settings, device=device, random_state=seed, verbose=True)
    echo_dataset(dataset, holds_out=valid is None)
    valid_rows = None
    if valid is not None:
        valid_rows, notes = dataset.read_more(valid, reading)
        echo_notes(valid, notes)
    until_the_end(stopping(estimator.put_off_stop))
    with spread_over(cluster, model, estimator):
        assessment = fit_and_assess(
            estimator,
            dataset,
            valid=valid_rows,
            valid_chooses=model == "auto" and "plan" not in settings,
            metric=metric,
            positive=earlier_positive(out, dataset.classes) if positive is None else positive,
            threshold=threshold,
            seed=seed,
        )
    is_first = not list_versions(out)
    version = save(
        trained_of(estimator),
        out,
        target=dataset.target,
        positive=None if assessment.positive is None else dataset.classes[assessment.positive],
        threshold=assessment.threshold,
        held_out=assessment.scores,
    )
    # A cancelled retraining must not replace what is being served.
    promote = promote and (is_first or not estimator.interrupted_)
    if promote:
        set_current(out, int(version.name))
    if model == "auto":
        echo_standings(estimator)
    _echo_outcome(model, estimator, dataset, assessment)
    echo_saved(version, promote)
    if report is not None:
        _write_report(report, version, dataset, assessment, valid)


def _check_report(report: str, out: Path, sources: list[str]) -> None:
    from training.report.destination import check_destination

    if report == "-":
        raise click.BadParameter("name a file; train prints to standard output", param_hint="--report")
    check_destination(report, out, sources, "--report")


def _write_report(
    report: str, version: Path, dataset: "Dataset", assessment: "Assessment", valid: str | None
) -> None:
    from glasswood.predict.model import load
    from training.report.document import write_report
    from training.report.evidence import evidence_of_training

    model = load(version, device="cpu")
    write_report(model, evidence_of_training(model, dataset, assessment, valid), report)
    echo(f"Wrote the report to {report}.")


def _echo_outcome(
    model: str, estimator: "TableEstimator", dataset: "Dataset", assessment: "Assessment"
) -> None:
    for note in estimator.notes_:
        echo(note)
    parts = " + ".join(part.summary() for _, part in estimator.parts_)
    echo(f"Trained {model} on the {'GPU (cuda)' if estimator.device_ == 'cuda' else 'CPU'}: {parts}.")
    if (distillation := getattr(estimator, "distillation_", None)) is not None:
        settings = estimator.get_params()
        echo_choice(distillation, settings["tolerance"], settings["max_latency"] is not None)
    if assessment.positive is not None:
        label = dataset.classes[assessment.positive]
        echo(f"The positive class is {label!r}, from a probability of {assessment.threshold:.4g}.")
    echo_scores(assessment)
