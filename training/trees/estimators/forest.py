"""What every estimator of hard trees shares.

Parameters are dataclass fields, so that a classifier and its regressor inherit one list of them and still
have the explicit `__init__` that scikit-learn reads.
"""

from dataclasses import dataclass
from typing import Any

from glasswood.model.forest import Forest
from training.base.estimator import TableClassifier, TableEstimator
from training.base.limits import Limit, either, one_of
from training.trees.search import Settings

AUTO = "auto"


def or_auto(limit: Limit) -> Limit:
    return either(limit, one_of(AUTO))


@dataclass(kw_only=True, eq=False, repr=False)
class SearchingEstimator(TableEstimator):
    """A forest estimator that chooses each parameter left at "auto" on validation rows."""

    validation_fraction: float = 0.15
    text: Any = None
    random_state: Any = None
    verbose: bool = True

    @property
    def forest_(self) -> Forest:
        forest = self.parts_[0][1]
        assert isinstance(forest, Forest)
        return forest

    def _open(self) -> list[str]:
        """The parameters that are left to be chosen."""
        parameters = self.get_params(deep=False)
        return [name for name, value in parameters.items() if name in self._limits and value == AUTO]

    def _needs_search(self) -> bool:
        return bool(self._open())

    def _filled(self, usual: Settings) -> Settings:
        """A value for each open parameter."""
        return {name: usual[name] for name in self._open()}


@dataclass(kw_only=True, eq=False, repr=False)
class Classifying(TableClassifier):
    class_weight: Any = None
    calibrate: bool = True
