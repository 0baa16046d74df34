"""What `score` says while it works, and when it is done."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from glasswood.cli.console import echo

if TYPE_CHECKING:
    from service.scoring.pipeline import Summary

_LOG_SECONDS = 30


@contextmanager
def showing_progress() -> Iterator[Callable[[int, float | None], None]]:
    """A bar on a terminal; in a log, a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

        columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda rows, share: bar.update(
                task,
                description=_count(rows, "row"),
                completed=share or 0,
                total=None if share is None else 1,
            )
        return
    last = time.monotonic()

    def log(rows: int, share: float | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            echo(_count(rows, "row") + ("" if share is None else f", {share:.0%}"), err=True)

    yield log


def echo_summary(summary: "Summary", out: str, seconds: float, err: bool) -> None:
    echo(f"Wrote {_count(summary.rows, 'row')} to {out} in {seconds:.1f} s.", err=err)
    if summary.escaped:
        cells = _count(summary.escaped, "cell")
        echo(
            f"Escaped {cells} that a spreadsheet would run as a formula (--verbatim turns this off).", err=err
        )
    if summary.warnings:
        echo(
            f"{_count(summary.warnings, 'row')} with a warning; the first is {summary.first_warning}", err=err
        )
    if summary.errors:
        echo(f"{_count(summary.errors, 'row')} with an error; the first is {summary.first_error}", err=True)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
