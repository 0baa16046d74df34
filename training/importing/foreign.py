"""A forest of another library. treelite reads its trees, and the library itself says what the rest means."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import treelite

from glasswood.errors import InputError
from training.columns.survey import Survey


class ForeignForest(ABC):
    library: ClassVar[str]
    rounds_cells: ClassVar[bool] = False
    """Whether the library makes a cell float32 before it compares it, as Glasswood does."""

    trees: treelite.Model
    objective: str
    settings: dict[str, Any]
    names: Sequence[str] | None
    """Of the columns, if it was fitted with names."""
    missing: tuple[str, ...] = ()
    """Numbers that the library takes for missing."""
    tweedie_power = 1.5

    @property
    def variance_power(self) -> float:
        powers = {"poisson": 1.0, "gamma": 2.0, "tweedie": self.tweedie_power}
        return next((power for name, power in powers.items() if name in self.objective), 0.0)

    @property
    def order(self) -> Sequence[int]:
        """For each feature of the trees, the place of its column."""
        return range(self.trees.num_feature)

    @staticmethod
    def own_name(name: str) -> str:
        """What the library would call a column of this name."""
        return name

    @abstractmethod
    def categories(self, surveys: Sequence[Survey]) -> Mapping[int, Sequence[object] | None]:
        """By column, what the codes 0, 1, … stand for; None where the cells are the codes themselves."""

    @abstractmethod
    def predict(self, cells: np.ndarray) -> np.ndarray:
        """The library's own answers for float64 [rows, columns], with codes in place of categories."""

    def unsupported(self, what: str) -> InputError:
        return InputError(f"{self.library} models with {what} are not supported")


@contextmanager
def parsing(library: str, *errors: type[Exception]) -> Iterator[None]:
    """A damaged model may pass its library's loader, and fail only where some part of it is read."""
    errors += (treelite.TreeliteError, ValueError, LookupError)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        # Without the time and the line of C++ that these libraries put first.
        why = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).strip().partition("\n")[0])
        raise InputError(f"the {library} model cannot be read: {why[:200]}") from None
