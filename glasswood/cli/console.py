"""Printing for commands. A user's text is shown as text: never as markup, never as terminal codes."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

import click

_METRIC_NAMES = {"auc": "AUC", "pr_auc": "PR-AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "f1": "F1"}
_METRIC_NAMES |= {"poisson_deviance": "Poisson deviance", "tweedie_deviance": "Tweedie deviance"}

device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    show_default=True,
    help="cuda uses the GPU or refuses; auto uses one if it works.",
)


def printable(text: str) -> str:
    """With control characters, line breaks among them, written as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def echo(text: str = "", *, err: bool = False) -> None:
    """One line, to standard output, or to standard error where that would mix with data."""
    _write(printable(text), err)


def echo_json(value: object) -> None:
    _write(json.dumps(value, indent=2, allow_nan=False), False)


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    """Aligned columns, with no rules and no wrapping, so that a line can be found with grep."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        _write("  " + "  ".join(cells).rstrip(), err)


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


def score_text(score: float) -> str:
    return format(score, ".4f" if 1e-3 < abs(score) < 1e6 or not score else ".4g")


def echo_metrics(metrics: Mapping[str, float]) -> None:
    width = max(len(metric_name(metric)) for metric in metrics)
    for metric, score in metrics.items():
        echo(f"  {metric_name(metric):<{width}}  {score_text(score)}")


def _write(line: str, err: bool) -> None:
    # A console that cannot show a character gets its escape, not an exception.
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        click.echo(line.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except BrokenPipeError:  # as under `| head`: nobody reads on, but a model must still be saved
        discard(stream)


def discard(stream: TextIO) -> None:
    """Send whatever else is written to this stream nowhere, the flush at exit included."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
