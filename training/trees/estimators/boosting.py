"""Gradient boosting with TAO trees (GB-TAO)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from training.base.estimator import TableRegressor
from training.base.exposure import ChoosingLoss
from training.base.job import Fit, Job
from training.base.limits import Limit
from training.rows import Rows
from training.threads import one_blas_thread
from training.trees.ensembles.boosting import boosting, boosting_until_no_gain
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData
from training.trees.estimators.forest import AUTO, Classifying, or_auto
from training.trees.estimators.oblique import ObliqueEstimator
from training.trees.search import Settings

_USUAL_ROUNDS = 100
_MOST_ROUNDS = 300
_PATIENCE = 20
_TRIAL_ROUNDS = 25
_TRIAL_RATE = 0.3
_TRIAL_PATIENCE = 3


@dataclass(kw_only=True, eq=False, repr=False)
class SummedTrees(ObliqueEstimator):
    """The trees' leaves add up to a score, so each tree can be shallower."""

    _levels_short_of_log_rows: ClassVar[int] = 5
    _usual_penalty: ClassVar[float] = 0.3

    leaf_penalty: float | str = AUTO
    sweeps: int = 3
    n_jobs: int | None = -1


@dataclass(kw_only=True, eq=False, repr=False)
class ScoringClasses(Classifying):
    tree_per_class: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class _GradientBoostedTAO(SummedTrees):
    _limits: ClassVar[Mapping[str, Limit]] = {
        **SummedTrees._limits,
        "n_estimators": or_auto(SummedTrees._limits["n_estimators"]),
    }

    n_estimators: int | str = AUTO
    learning_rate: float = 0.1

    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
        return boosting(data, recipe, run)

    def _steps(self, recipe: Recipe) -> int:
        return recipe.n_estimators

    def _usual(self, job: Job, rows: Rows) -> Settings:
        return super()._usual(job, rows) | {"n_estimators": _USUAL_ROUNDS}

    def _trial(
        self, train: TreeData, valid: TreeData, recipe: Recipe, run: Run
    ) -> tuple[list[Ensemble], int]:
        if recipe.n_estimators > _TRIAL_ROUNDS:
            rate = max(recipe.learning_rate, _TRIAL_RATE)
            recipe = replace(recipe, n_estimators=_TRIAL_ROUNDS, learning_rate=rate)
        return [boosting_until_no_gain(train, valid, recipe, run, _TRIAL_PATIENCE)[0]], 1

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        if self.n_estimators != AUTO:
            return super()._search(job, train, valid)
        chosen = self._choose(job, train, valid)
        standardiser = self._standardiser(job, train, chosen)
        both = standardiser.data(train), standardiser.data(valid)
        recipe = self._recipe(chosen | {"n_estimators": _MOST_ROUNDS})
        aim = job.aim
        judge = None if aim is None else lambda scores: aim.loss(standardiser.answers(scores), valid)
        with job.progress("Boosting while it helps", _MOST_ROUNDS) as advance, one_blas_thread:
            ensemble, curve = boosting_until_no_gain(*both, recipe, self._run(job, advance), _PATIENCE, judge)
        curves = {"training": ensemble.curve, "validation": curve}
        return Fit(
            standardiser.freeze(ensemble), chosen | {"n_estimators": len(curve)}, curves, job.out_of_time
        )


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostedTAOClassifier(ScoringClasses, _GradientBoostedTAO):
    """Each round fits a fresh TAO tree, or one for each class, to the second-order log loss.

    With `n_estimators="auto"` it stops when validation rows stop gaining. `loss_curve_` holds the mean
    training loss after each round.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostedTAORegressor(ChoosingLoss, TableRegressor, _GradientBoostedTAO):
    """Gradient boosting of TAO trees under `loss`. See `GradientBoostedTAOClassifier`."""
