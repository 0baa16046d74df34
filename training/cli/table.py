"""The flags of `train` that say what a table's columns are, and the account of what was made of them."""

from typing import TYPE_CHECKING

import click

from glasswood.cli.console import echo, echo_table
from glasswood.cli.reading import bundled, echo_notes

if TYPE_CHECKING:
    from training.columns.dataset import Dataset

_MOST_LINES = 60

_FLAGS = [
    click.option("--target", required=True, metavar="COL", help="The column to predict."),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        metavar="TASK",
        help="Either classification or regression.",
    ),
    click.option("--drop", multiple=True, metavar="COL", help="Leave this column out."),
    click.option("--categorical", multiple=True, metavar="COL", help="Read it as categories."),
    click.option("--numeric", multiple=True, metavar="COL", help="Read it as numbers."),
    click.option("--date", multiple=True, metavar="COL", help="Read it as dates."),
    click.option("--text", multiple=True, metavar="COL", help="Read it as free text."),
    click.option(
        "--na", multiple=True, metavar="TEXT", help="A marker of missing cells, in place of NA, ? and so on."
    ),
    click.option("--weight", metavar="COL", help="The column of row weights."),
    click.option("--increasing", multiple=True, metavar="COL", help="It never falls as this column grows."),
    click.option("--decreasing", multiple=True, metavar="COL", help="It never rises as this column grows."),
    click.option("--exposure", metavar="COL", help="The answer is a rate times this column; needs --loss."),
    click.option("--group", metavar="COL", help="Hold out whole groups, such as customers."),
    click.option("--time", metavar="COL", help="Hold out the latest rows by this column."),
]

table_options = bundled(_FLAGS, "choices", "training.columns.dataset:Choices")


def echo_dataset(dataset: "Dataset", *, holds_out: bool) -> None:
    """`holds_out`: whether the scores will come from some of these rows."""
    from training.columns.leaks import split_warnings
    from training.columns.summary import Line

    echo(f"Read {len(dataset.rows):,} rows from {dataset.name}.")
    echo_notes(dataset.name, dataset.notes)
    echo(f"Task: {dataset.statement}")
    lines = dataset.summary
    if len(lines) > _MOST_LINES:  # in a wide table, plain numbers give way
        lines = [line for line in lines if line.kind != "number" or line.missing]
    echo_table(Line._fields, lines)
    if len(lines) < len(dataset.summary):
        echo(f"  and {len(dataset.summary) - len(lines):,} columns of numbers with none missing")
    about_the_split = split_warnings(dataset.columns, dataset.rows) if holds_out else []
    for warning in dataset.warnings + about_the_split:
        echo(f"Warning: {warning}")
