"""`glasswood serve`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glasswood.cli.folders import MODEL_FOLDER
from glasswood.errors import InputError, quoted
from service.settings import Settings

_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True, max=1e6)


def _setting(flags: str, kind: Any, help: str, **more: Any) -> Callable[[Any], Any]:
    """An option for the field of `Settings` that has its name, which is also a GLASSWOOD_* variable."""
    field = flags.partition("/")[0].removeprefix("--").replace("-", "_")
    return click.option(
        flags,
        type=kind,
        default=getattr(Settings, field),
        envvar=f"GLASSWOOD_{field.upper()}",
        show_default=True,
        show_envvar=True,
        help=help,
        **more,
    )


def _log_folder(text: str | Path) -> Path:
    if "://" in str(text):
        raise ValueError("the prediction log needs a folder on a disk, not a URL")
    if not str(text):
        raise ValueError("the folder's name is empty")
    return Path(text)


def _shadow(text: str) -> tuple[str, int]:
    name, _, version = text.rpartition("=")
    if not (name and version.isdecimal() and len(version) < 10):
        raise ValueError(f"expected a model's name and a version, such as churn=4, got {quoted(text)}")
    return name, int(version)


@click.command()
@click.argument("models", default=Settings.models, envvar="GLASSWOOD_MODELS", type=MODEL_FOLDER)
@_setting("--host", str, "The address to listen on; 0.0.0.0 for all.")
@_setting("--port", click.IntRange(0, 65535), "0 takes a free one.", metavar="N")
@_setting(
    "--device",
    click.Choice(["auto", "cpu", "cuda"]),
    "cuda uses the GPU or refuses; auto uses one if it works.",
)
@_setting("--gpu-memory-mb", _AMOUNT, "The most GPU memory for all models in all workers.", metavar="MB")
@_setting("--workers", _COUNT, "Server processes; one for each core gives the most requests.", metavar="N")
@_setting("--default-model", str, "The model for requests that name none.", metavar="NAME")
@_setting(
    "--api-key", str, "Refuse requests without this key. Prefer the variable, which `ps` does not show."
)
@_setting("--cors-origin", str, "Let pages from this origin call the server. Repeatable.", multiple=True)
@_setting("--max-body-mb", _AMOUNT, "The largest request, also after inflating.", metavar="MB")
@_setting("--max-rows", _COUNT, "The most rows in a request.", metavar="N")
@_setting("--max-work", _COUNT, "The most rows that a request's contributions may run.", metavar="N")
@_setting("--max-response-mb", _AMOUNT, "The largest answer.", metavar="MB")
@_setting("--max-queue", _COUNT, "The most requests in progress in a worker; more get a 503.", metavar="N")
@_setting("--max-pinned", _COUNT, "How many versions that are not current stay loaded.", metavar="N")
@_setting("--timeout", _AMOUNT, "The deadline of a request.", metavar="SECONDS")
@_setting("--poll-seconds", _AMOUNT, "How often to look for new models, besides watching.", metavar="SECONDS")
@_setting("--access-log/--no-access-log", bool, "Log every request, or only those that fail.")
@_setting("--log-predictions", _log_folder, "Keep every row and its answer here, as Parquet.", metavar="DIR")
@_setting("--log-flush-seconds", _AMOUNT, "How often the prediction log is written.", metavar="SECONDS")
@_setting(
    "--shadow",
    _shadow,
    "Let this version answer the model's rows too, only into the log and the metrics. Repeatable.",
    multiple=True,
    metavar="NAME=VERSION",
)
def serve(**options: Any) -> None:
    """Serve each model in the folder MODELS over HTTP, under its folder's name.

    MODELS is ./models by default, and may also be one model's folder, or a URL. New models and versions are
    picked up without a restart.
    """
    # click takes an empty variable as unset, so a secret that failed to expand would leave the server open.
    key = os.environ.get("GLASSWOOD_API_KEY") if options["api_key"] is None else options["api_key"]
    if key is not None and not key.strip():
        raise InputError(
            "the API key is empty; to serve without one, leave out --api-key and GLASSWOOD_API_KEY"
        )

    shadowed = [name for name, _ in set(options["shadow"])]
    if twice := [name for name in shadowed if shadowed.count(name) > 1]:
        raise InputError(f"--shadow takes one version of each model, and {quoted(twice[0])} has several")

    from service.launch import launch

    launch(Settings(**options))
