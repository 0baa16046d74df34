"""AdaBoost over TAO trees."""

from dataclasses import dataclass

from training.trees.ensembles.adaboost import adaboost
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData
from training.trees.estimators.forest import Classifying
from training.trees.estimators.tao import LeafModels, WholeTrees


@dataclass(kw_only=True, eq=False, repr=False)
class _AdaBoostTAO(WholeTrees):
    n_estimators: int = 30
    learning_rate: float = 0.1

    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
        return adaboost(data, recipe, run)


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostTAOClassifier(Classifying, _AdaBoostTAO):
    """SAMME: a weighted vote of TAO trees, each trained with more weight on the rows missed so far.

    `loss_curve_` holds the exponential loss after each round.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostTAORegressor(LeafModels, _AdaBoostTAO):
    """AdaBoost.R2: the weighted median of TAO trees. See `AdaBoostTAOClassifier`."""
