"""`glasswood promote`."""

import click

from glasswood.cli.console import echo
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.store.paths import Folder
from glasswood.store.versions import locate, set_current


@click.command()
@click.argument("folder", metavar="DIR", type=MODEL_FOLDER)
@click.argument("version", type=click.IntRange(min=1))
def promote(folder: Folder, version: int) -> None:
    """Make a version current: a release or a roll-back.

    The version is checked first. A running server picks it up by itself.
    """
    from glasswood.store.stored import read_model

    read_model(locate(folder, version))
    set_current(folder, version)
    echo(f"Version {version} of {folder} is now current.")
