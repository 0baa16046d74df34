"""Where a model came from: its data, its options and the libraries' versions."""

import platform
import sys
from typing import Any

import click
from click.core import ParameterSource

from glasswood.store.manifest import DataSource, Lineage
from glasswood.tables.digests import source_digest
from glasswood.tables.storage import is_url, shown

_LIBRARIES = (
    *("glasswood", "lightgbm", "numba", "numpy", "onnx", "onnxruntime", "pyarrow", "scipy", "sklearn"),
    *("torch", "treelite", "xgboost"),
)
_RECORDED_APART = ("data", "valid", "out")


def data_source(location: str, rows: int) -> DataSource:
    """It reads the files again, so call it right after they were read."""
    return DataSource(_as_text(location), source_digest(location), rows)


def command_lineage(data: DataSource, valid: DataSource | None = None) -> Lineage:
    """That of the command which is running."""
    context = click.get_current_context()
    options = {
        parameter.opts[0].lstrip("-").removesuffix("_path"): _as_text(context.params[parameter.name])
        for parameter in context.command.params
        if parameter.name in context.params
        and parameter.name not in _RECORDED_APART
        and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
    }
    command = context.info_name or ""
    return Lineage(command=command, data=data, valid=valid, options=options, libraries=_versions())


def lineage_in_memory(rows: int) -> Lineage:
    """For `export`, whose options are the estimator's settings."""
    return Lineage(command="export", data=DataSource(None, None, rows), libraries=_versions())


def _as_text(value: Any) -> Any:
    """With no URL's password or query, and with a file name's stray bytes escaped, as JSON needs."""
    if isinstance(value, tuple):
        return [_as_text(item) for item in value]
    if isinstance(value, int | float | None):
        return value
    text = str(value)
    return (shown(text) if is_url(text) else text).encode("utf-8", "backslashreplace").decode()


def _versions() -> dict[str, str]:
    loaded = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return {"python": platform.python_version()} | {
        name.replace("sklearn", "scikit-learn"): version for name, version in loaded.items()
    }
