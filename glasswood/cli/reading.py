"""The flags with which every command that reads a table overrides what the reader detects."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from functools import wraps
from pkgutil import resolve_name
from typing import Any

import click

from glasswood.cli.console import echo

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_MARK_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


def _mark(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return _MARK_WORDS.get(text or "", text)


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(name.strip() for name in next(csv.reader(text.splitlines()), []))


_FLAGS = [
    click.option(
        "--separator", metavar="CHAR", callback=_mark, help="Between fields: a character, tab or space."
    ),
    click.option("--quotes", type=click.Choice(["double", "none"]), help="Whether quotes enclose cells."),
    click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252."),
    click.option("--skip-lines", type=click.IntRange(min=0), metavar="N", help="Lines above the table."),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--columns", metavar="A,B,…", callback=_names, help="Names for all columns, in order."),
    click.option("--row-names/--no-row-names", default=None, help="Whether rows start with a name, as in R."),
    click.option(
        "--totals-row/--no-totals-row", default=None, help="Whether the last row is totals, not data."
    ),
    click.option("--keep-empty-rows", is_flag=True, help="Read a row of bare separators as missing cells."),
    click.option("--decimal", metavar="CHAR", callback=_mark, help="The decimal mark: . or ,"),
    click.option(
        "--thousands", metavar="CHAR", callback=_mark, help="The mark between thousands: , . ' or space."
    ),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2025."),
    click.option("--sheet", metavar="NAME", help="Of a workbook.  [default: the first with the columns]"),
]


def bundled(flags: Sequence[Decorator], argument: str, record: str) -> Decorator:
    """Adds `flags` to a command, which receives them as one `argument`.

    `record` names its dataclass as `module:Class`. That is imported late, so that --help stays quick.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def bundling(*arguments: Any, **given: Any) -> Any:
            kind = resolve_name(record)
            given[argument] = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
            return command(*arguments, **given)

        decorated: Callable[..., Any] = bundling
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


reading_options = bundled(_FLAGS, "reading", "glasswood.tables:ReadOptions")


def echo_notes(source: str, notes: Iterable[str], *, err: bool = False) -> None:
    """What the reader detected in a source."""
    for note in notes:
        echo(f"{source}: {note}", err=err)
