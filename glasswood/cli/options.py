"""A request's options as flags, derived from their one declaration."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from glasswood.predict.options import RequestOptions


def _flags() -> dict[str, Callable[[Any], Any]]:
    flags = {}
    for field in msgspec.structs.fields(RequestOptions):
        (meta,) = field.type.__metadata__
        if meta.extra and "flag" in meta.extra:
            settings = {"help": meta.description, **meta.extra["flag"]}
            if isinstance(field.default, tuple):
                settings |= {"multiple": True, "help": f"{meta.description} Repeatable."}
            if "choices" in settings:
                settings["type"] = click.Choice(settings.pop("choices"))
            flags[field.name] = click.option(
                f"--{field.encode_name.replace('_', '-')}", field.name, **settings
            )
    return flags


_FLAGS = _flags()
threshold_option, allow_absent_option = _FLAGS["threshold"], _FLAGS["allow_absent"]


def request_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds every option that has a flag. One that takes a value arrives as None if it is not given."""
    for flag in reversed(_FLAGS.values()):
        command = flag(command)
    return command
