"""Imports that wait until they are needed, so that no command pays for another's libraries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_EXTRAS = {
    **dict.fromkeys(
        ["jinja2", "joblib", "lightgbm", "numba", "scipy", "sklearn", "threadpoolctl", "torch"], "train"
    ),
    **dict.fromkeys(["dask", "distributed"], "dask"),
    **dict.fromkeys(["treelite", "xgboost"], "import"),
    "deltalake": "delta",
}


class MissingExtraError(ImportError):
    """A library is absent that one of Glasswood's extras would install."""


@contextmanager
def naming_extras(subject: str = "this") -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _EXTRAS:
            raise
        extra = _EXTRAS[library]
        raise MissingExtraError(
            f"{subject} needs {library}, which comes with the `{extra}` extra: "
            f"run `pip install '.[{extra}]'` in Glasswood's folder"
        ) from None


def lazy_names(package: str, names_by_module: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that imports each name from its module on first use."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with naming_extras():
            return getattr(import_module(modules[name]), name)

    return find
