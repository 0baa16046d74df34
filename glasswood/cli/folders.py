"""The type of every parameter that names a model's folder, or a folder of models."""

from typing import Any

import click

from glasswood.store.paths import Folder, folder_at


class _ModelFolder(click.ParamType):
    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Folder:
        return folder_at(value)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return click.Path().shell_complete(ctx, param, incomplete)


MODEL_FOLDER = _ModelFolder()
"""A path or an fsspec URL."""
