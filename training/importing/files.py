"""A saved model of another library.

The libraries' C++ trusts its input: a damaged file can end the process, though not at every reading, or never
finish. So only a worker process is ever given the file.
"""

import faulthandler
import multiprocessing
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed

from glasswood.columns.cells import CellStyle
from glasswood.columns.frames import Frame
from glasswood.errors import InputError
from glasswood.tables.storage import file_system, shown, storage_errors
from training.importing.foreign import ForeignForest
from training.importing.takeover import Labels, Takeover
from training.saving.trained import Trained

Value = TypeVar("Value")

_ADVICE = "save it with `save_model`, as LightGBM's text or XGBoost's .json or .ubj"
_LEAST_SECONDS, _BYTES_A_SECOND = 60, 500_000


@dataclass(frozen=True)
class BoosterFile:
    kind: type[ForeignForest]
    parse: Callable[[], ForeignForest]
    objective: str
    names: Sequence[str] | None
    n_classes: int

    def reads(self, name: str) -> bool:
        return self.kind.own_name(name) in (self.names or ())

    def trained(
        self, table: Frame, labels: Labels, missing: tuple[str, ...], style: CellStyle
    ) -> tuple[Trained, list[str]]:
        def take_over() -> tuple[Trained, list[str]]:
            takeover = Takeover(self.parse())
            return takeover.trained(table, labels, missing, style), takeover.warnings

        return _in_a_worker(take_over, seconds=None)  # it takes as long as the table is large


def read_booster(location: str) -> BoosterFile:
    """By the file's content, whatever its name."""
    system, path = file_system(location)
    with storage_errors(f"read {shown(location)}"):
        content = system.cat_file(path).removeprefix(BOM_UTF8).lstrip()
    if content.startswith(b"\x80"):
        raise InputError(
            f"{shown(location)} is a pickle, which can run code and so is never loaded; load it yourself "
            f"and pass it to training.export, or {_ADVICE}"
        )
    if content.startswith((b"tree\n", b"tree\r")):
        from training.importing.from_lightgbm import LightGBMForest

        read: Callable[[bytes], ForeignForest] = LightGBMForest.of_file
    elif content.startswith(b"{") and b"learner" in content[:200]:
        from training.importing.from_xgboost import XGBoostForest

        read = XGBoostForest.of_file
    else:
        raise InputError(f"{shown(location)} is not a LightGBM or XGBoost model; {_ADVICE}")

    def describe() -> BoosterFile:
        foreign = read(content)
        n_classes = Takeover(foreign).n_classes
        return BoosterFile(type(foreign), partial(read, content), foreign.objective, foreign.names, n_classes)

    try:
        return _in_a_worker(describe, _LEAST_SECONDS + len(content) // _BYTES_A_SECOND)
    except InputError as error:
        raise InputError(f"{shown(location)}: {error}") from None


def _in_a_worker(work: Callable[[], Value], seconds: int | None) -> Value:
    def quietly() -> Value:
        faulthandler.disable()  # or a page of stack would come before the error's sentence
        return work()

    try:
        return Parallel(2, backend="loky", timeout=seconds, max_nbytes=None)([delayed(quietly)()])[0]
    except BrokenExecutor:
        raise InputError("the model is damaged, or memory ran out: its library crashed on it") from None
    except multiprocessing.TimeoutError:
        raise InputError(f"the model seems damaged: reading it had not ended after {seconds} s") from None
