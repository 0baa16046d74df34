"""One TAO tree, and bagged forests of them."""

from dataclasses import dataclass, replace
from typing import ClassVar

from training.base.estimator import TableRegressor
from training.trees.ensembles.bagging import bagged_trees, bagging, single_tree
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData
from training.trees.estimators.forest import AUTO, Classifying
from training.trees.estimators.oblique import ObliqueEstimator

_TRIAL_TREES = 4
_TRIAL_SWEEPS = 12
_CELLS_FOR_ONE_TRIAL_TREE = 5_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class WholeTrees(ObliqueEstimator):
    """Each tree predicts the target by itself, so a few of them tell how good many will be."""

    sweeps: int = 10

    def _steps(self, recipe: Recipe) -> int:
        return recipe.n_estimators

    def _trial(
        self, train: TreeData, valid: TreeData, recipe: Recipe, run: Run
    ) -> tuple[list[Ensemble], int]:
        count = _TRIAL_TREES if train.x.size < _CELLS_FOR_ONE_TRIAL_TREE else min(recipe.n_estimators, 2)
        tree = replace(recipe.tree, sweeps=min(recipe.tree.sweeps, _TRIAL_SWEEPS))
        return list(
            bagged_trees(train, replace(recipe, tree=tree, n_estimators=count), run)
        ), recipe.n_estimators


@dataclass(kw_only=True, eq=False, repr=False)
class LeafModels(TableRegressor):
    leaves: str = "constant"
    leaf_penalty: float | str = 10.0


@dataclass(kw_only=True, eq=False, repr=False)
class _TAO(WholeTrees):
    _overfits_when_deep: ClassVar[bool] = True

    sweeps: int = 30
    max_features: float = 1.0

    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
        return single_tree(data, recipe, run)

    def _steps(self, recipe: Recipe) -> int:
        return recipe.tree.sweeps


@dataclass(kw_only=True, eq=False, repr=False)
class TAOClassifier(Classifying, _TAO):
    """One sparse oblique tree, trained by tree alternating optimisation.

    `depth`, `penalty` (λ), `mode`, `scaling` and `criterion` are chosen on validation rows unless given.
    `loss_curve_` holds loss + λ·Σ|w| per row after each sweep; with `mode="guarded"` it never rises.
    """

    criterion: str = AUTO


@dataclass(kw_only=True, eq=False, repr=False)
class TAORegressor(LeafModels, _TAO):
    """One sparse oblique tree with constant or linear `leaves`. See `TAOClassifier`."""


@dataclass(kw_only=True, eq=False, repr=False)
class _BaggedTAO(WholeTrees):
    n_estimators: int = 30
    subsample: float = 0.9
    n_jobs: int | None = -1

    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
        return bagging(data, recipe, run)


@dataclass(kw_only=True, eq=False, repr=False)
class BaggedTAOClassifier(Classifying, _BaggedTAO):
    """The average of TAO trees from independent starts, each on a `subsample` of the rows.

    `loss_curve_` holds the trees' mean objective after each sweep.
    """

    criterion: str = AUTO


@dataclass(kw_only=True, eq=False, repr=False)
class BaggedTAORegressor(LeafModels, _BaggedTAO):
    """The average of TAO trees with constant or linear `leaves`. See `BaggedTAOClassifier`."""
