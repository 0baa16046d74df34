"""Forest alternating optimisation, averaged over several forests (avg-FAO)."""

from dataclasses import dataclass, replace

from training.base.estimator import TableRegressor
from training.base.exposure import ChoosingLoss
from training.trees.ensembles.fao import averaged_fao, fao_forests
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData
from training.trees.estimators.boosting import ScoringClasses, SummedTrees

_TRIAL_FORESTS = 2
_TRIAL_PASSES = 3


@dataclass(kw_only=True, eq=False, repr=False)
class _FAO(SummedTrees):
    n_forests: int = 10
    n_estimators: int = 5
    sweeps: int = 2
    passes: int = 6
    learning_rate: float = 0.2

    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
        return averaged_fao(data, recipe, run)

    def _steps(self, recipe: Recipe) -> int:
        return recipe.n_forests

    def _trial(
        self, train: TreeData, valid: TreeData, recipe: Recipe, run: Run
    ) -> tuple[list[Ensemble], int]:
        few = replace(recipe, n_forests=_TRIAL_FORESTS, passes=min(recipe.passes, _TRIAL_PASSES))
        return list(fao_forests(train, few, run)), recipe.n_forests


@dataclass(kw_only=True, eq=False, repr=False)
class FAOClassifier(ScoringClasses, _FAO):
    """The mean score of `n_forests` small forests, each optimised as a whole.

    A forest starts as `n_estimators` rounds of boosting. Each of its `passes` then sweeps every tree under
    the exact loss, and refits all leaves jointly. `loss_curve_` holds loss + λ·Σ|w| + μ/2·Σθ² per row after
    each pass, averaged over the forests; with `mode="guarded"` it never rises.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class FAORegressor(ChoosingLoss, TableRegressor, _FAO):
    """Averaged FAO forests under `loss`. See `FAOClassifier`."""
