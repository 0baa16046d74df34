"""The `glasswood` command. Subcommands come from entry points, and are imported only when used."""

import sys
from importlib.metadata import entry_points
from typing import Any

import click

from glasswood import __version__
from glasswood.cli.console import discard, printable
from glasswood.errors import GlasswoodError
from glasswood.lazy import MissingExtraError, naming_extras

_GROUP = "glasswood.commands"
_BAD_INPUT = 2
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group=_GROUP).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((entry.load() for entry in entry_points(group=_GROUP, name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as under `| head`; caught here, since click would exit with 1
            discard(sys.stdout)
            return 0


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="glasswood")
def glasswood() -> None:
    """From a table to a prediction service whose every answer shows how it was reached."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and tell whatever the user can mend in one sentence."""
    try:
        with naming_extras():
            status = glasswood.main(arguments, prog_name="glasswood", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = _BAD_INPUT
    except click.Abort:
        status = _INTERRUPTED
    except (GlasswoodError, MissingExtraError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        status = _BAD_INPUT
    except MemoryError:
        click.echo("Error: there is not enough memory; use fewer rows or a smaller model", err=True)
        status = _BAD_INPUT
    sys.exit(status if isinstance(status, int) else 0)
