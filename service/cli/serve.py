"""`glasswood serve`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glasswood.errors import InputError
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


@click.command()
@click.argument("models", default=Settings.models, envvar="GLASSWOOD_MODELS", type=click.Path(path_type=Path))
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
def serve(**options: Any) -> None:
    """Serve each model in the folder MODELS over HTTP, under its folder's name.

    MODELS is ./models by default, and may also be one model's folder. New models and versions are picked up
    without a restart.
    """
    # click takes an empty variable as unset, so a secret that failed to expand would leave the server open.
    key = os.environ.get("GLASSWOOD_API_KEY") if options["api_key"] is None else options["api_key"]
    if key is not None and not key.strip():
        raise InputError(
            "the API key is empty; to serve without one, leave out --api-key and GLASSWOOD_API_KEY"
        )

    from glasswood.store.versions import refuse_url
    from service.launch import launch

    if not options["models"].is_dir():
        refuse_url(options["models"])
    launch(Settings(**options))
