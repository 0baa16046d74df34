"""`glasswood score`."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from glasswood.cli.console import device_option, echo
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.cli.options import request_options
from glasswood.cli.reading import echo_notes, reading_options
from glasswood.errors import InputError
from service.cli.progress import echo_summary, showing_progress

if TYPE_CHECKING:
    from glasswood.columns.coded import Coded
    from glasswood.predict.model import Model
    from glasswood.store.paths import Folder
    from glasswood.tables import ReadOptions
    from service.scoring.writers import OutputFormat

_HALF_PUBLISHED = 1
_SOME_ROWS_FAILED = 3


@click.command(short_help="Score a file of any size, row by row.")
@click.argument("model_path", metavar="MODEL", type=MODEL_FOLDER)
@click.argument("data")
@click.option(
    "--out", required=True, metavar="FILE", help="Its extension gives the format; - is standard output."
)
@click.option(
    "--format", "extension", metavar="EXT", help="In place of the extension: csv, parquet, jsonl, …"
)
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy this column to the output. Repeatable; '*' is all."
)
@request_options
@click.option(
    "--reasons",
    type=click.IntRange(min=0),
    default=3,
    show_default=True,
    metavar="N",
    help="How many contributions to name, strongest first; 0 gives every column's.",
)
@click.option("--reference", metavar="FILE", help="Rows that contributions and reasons start from.")
@click.option("--verbatim", is_flag=True, help="In CSV, do not escape text that a spreadsheet would run.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, or local. --out is then a folder.")
@device_option
@reading_options
def score(
    model_path: "Folder",
    data: str,
    out: str,
    extension: str | None,
    keep: tuple[str, ...],
    reasons: int,
    reference: str | None,
    verbatim: bool,
    cluster: str | None,
    device: Any,
    reading: "ReadOptions",
    **asked: Any,
) -> None:
    """Write one row of predictions for each row of DATA: a file, a folder, a URL, or - for standard input.

    MODEL is a folder or a URL. A row that cannot be scored keeps its place, with the reason in `error`,
    and the exit status is then 3.
    """
    from glasswood.backends.slices import usable_cores
    from glasswood.predict.model import load
    from glasswood.store.versions import locate
    from glasswood.tables.output import is_stream, open_output
    from glasswood.tables.overlap import refuse_overlap
    from glasswood.tables.sources import list_files
    from glasswood.tables.storage import shown
    from service.scoring import logs
    from service.scoring.pipeline import ScoringPlan, score_files

    started = time.monotonic()
    allow_absent = asked["allow_absent"]
    _refuse_idle_flags(set(asked["explain"]))
    if cluster and (data == "-" or is_stream(out)):
        raise InputError("--cluster reads files and writes a folder, not standard input or output")
    output_format = _format(out, extension, verbatim, is_folder=bool(cluster))
    files = list_files(data)
    refuse_overlap(out, data, files)
    if reference is not None:
        refuse_overlap(out, reference, list_files(reference))
    version = locate(model_path)
    if out != "-" and _is_inside(out, version):
        raise InputError(f"--out {shown(out)} is inside the model's version, which must not change")
    model = load(version, device="cpu" if cluster else device, threads=1)
    options = model.options(
        **{name: value for name, value in asked.items() if value is not None},
        top_nodes=1,
        on_error="row",
        reference=None if reference is None else _reference_rows(reference, model, reading, allow_absent),
    )
    err = is_stream(out)
    optional: tuple[Any, ...] = ()
    if logs.is_log(files):
        if len(own := logs.own_files(files, model.name)) < len(files):
            echo_notes(shown(data), [f"a log of several models; only that of {model.name} is read"], err=err)
        files, optional = own, logs.optional_columns(own, model.columns) if keep else ()
    plan = ScoringPlan(reading, options, output_format, keep, reasons, allow_absent, optional)
    place = f"the cluster {cluster}" if cluster else model.device_note
    echo(f"Scoring {shown(data)} with {model.name}, version {model.version}, on {place}.", err=err)
    with _cleaning_up_on_sigterm(), showing_progress() as progress:
        if cluster:
            from glasswood.cluster import cluster_client
            from service.scoring.cluster import score_on_cluster
            from service.scoring.folder import HalfPublishedError

            try:
                with cluster_client(cluster) as client:
                    summary, resumed = score_on_cluster(client, model, device, plan, files, out, progress)
            except HalfPublishedError as error:
                echo(f"Error: {error}", err=True)
                click.get_current_context().exit(_HALF_PUBLISHED)
            if resumed:
                summary.notes.append(
                    f"skipped {resumed:,} of {len(files):,} parts, which were already scored"
                )
        else:
            summary = score_files(
                model,
                plan,
                files,
                shown(data),
                partial(open_output, out),
                threads=usable_cores(),
                progress=progress,
            )
    echo_notes(shown(data), summary.notes, err=err)
    echo_summary(summary, "standard output" if out == "-" else shown(out), time.monotonic() - started, err)
    if summary.errors:
        click.get_current_context().exit(_SOME_ROWS_FAILED)


def _refuse_idle_flags(explain: set[str]) -> None:
    """A flag that changes nothing would let its user believe that it did."""

    def is_given(name: str) -> bool:
        return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT

    if (is_given("reference") or is_given("effort")) and not explain & {"contributions", "steps", "reasons"}:
        raise InputError("--reference and --effort apply only to --explain contributions, steps and reasons")
    if is_given("frozen") and "counterfactual" not in explain:
        raise InputError("--frozen applies only to --explain counterfactual")
    if is_given("reasons") and "reasons" in explain and "contributions" not in explain:
        raise InputError(
            "--reasons N applies only to --explain contributions; --explain reasons gives up to four"
        )


def _is_inside(out: str, version: "Folder") -> bool:
    from glasswood.tables.output import local_path
    from glasswood.tables.storage import shown

    if not isinstance(version, Path):
        return shown(out).startswith(f"{version}/")
    return (path := local_path(out)) is not None and version.resolve() in path.resolve().parents


def _format(out: str, stated: str | None, verbatim: bool, *, is_folder: bool) -> "OutputFormat":
    from glasswood.tables.output import is_stream
    from glasswood.tables.storage import shown
    from service.scoring.writers import OutputFormat, known_extension, unknown_format

    usual = "parquet" if is_folder else "csv" if is_stream(out) else None
    extension = known_extension(stated) if stated else known_extension(shown(out).rstrip("/")) or usual
    if extension is None:
        raise unknown_format(stated or Path(shown(out)).name or shown(out))
    return OutputFormat(extension, verbatim)


def _reference_rows(source: str, model: "Model", reading: "ReadOptions", allow_absent: bool) -> "Coded":
    from glasswood.tables import open_table
    from glasswood.tables.coding import check_columns, code_batch

    with open_table(source, reading, model.manifest.columns) as table:
        check_columns(table, model.coder, None, allow_absent=allow_absent)
        return code_batch(table.read_all(), model.coder, allow_absent=allow_absent)


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """A scheduler's polite kill then removes the unfinished file, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
