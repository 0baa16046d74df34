"""What every estimator of hard trees shares.

Parameters are dataclass fields, so that a classifier and its regressor inherit one list of them and still
have the explicit `__init__` that scikit-learn reads.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswood.columns.kinds import features_of
from glasswood.parts.base import Part
from glasswood.parts.forest.part import Forest
from training.base.estimator import Limit, TableClassifier, TableEstimator, either, one_of
from training.trees import routing
from training.trees.search import Settings

AUTO = "auto"


def or_auto(limit: Limit) -> Limit:
    return either(limit, one_of(AUTO))


class ForestEstimator(TableEstimator):
    """An estimator whose one part is a `Forest`."""

    def _answer(self, part: Part, coded: np.ndarray) -> np.ndarray:
        assert isinstance(part, Forest)
        return routing.answer(part, features_of(self.columns_), coded)

    def _unsure_rows(self, coded: np.ndarray) -> np.ndarray:
        return routing.reach(self.forest_, features_of(self.columns_), coded)[1]

    @property
    def forest_(self) -> Forest:
        """The fitted trees."""
        forest = self.parts_[0][1]
        assert isinstance(forest, Forest)
        return forest


@dataclass(kw_only=True, eq=False, repr=False)
class SearchingEstimator(ForestEstimator):
    """A forest estimator that chooses each parameter left at "auto" on validation rows."""

    validation_fraction: float = 0.15
    random_state: Any = None
    verbose: bool = True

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
