"""One TAO tree, and the average of many."""

from collections.abc import Iterator

import numpy as np

from training.trees.engine.tao import grow
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData


def single_tree(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    """The curve is loss + λ·Σ|w| after each sweep."""
    ensemble = Ensemble("average")

    def record(objective: float) -> None:
        ensemble.curve.append(objective / len(data.x))
        run.report(ensemble.curve[-1])

    ensemble.add(grow(data.x, recipe.loss(data), recipe.tree, run.seed, run.out_of_time, record))
    return ensemble


def bagging(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    """Trees from independent starts, each on a sample of the rows. The curve is the mean of theirs."""
    ensemble, curves = Ensemble("average"), []
    for member in bagged_trees(data, recipe, run):
        ensemble.add(member.trees[0])
        curves.append(member.curve)
        run.report(member.curve[-1])
    ensemble.curve = mean_curve(curves)
    return ensemble


def bagged_trees(data: TreeData, recipe: Recipe, run: Run) -> Iterator[Ensemble]:
    return run.some(_bagged_tree, (data, recipe), recipe.n_estimators)


def _bagged_tree(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    n_rows = len(data.x)
    sample = np.random.default_rng(run.seeds(1)).permutation(n_rows)[
        : max(round(recipe.subsample * n_rows), 1)
    ]
    return single_tree(data.take(np.sort(sample)), recipe, run)


def mean_curve(curves: list[list[float]]) -> list[float]:
    """A member that the deadline stopped early keeps its last value."""
    longest = max(map(len, curves))
    return np.mean([curve + curve[-1:] * (longest - len(curve)) for curve in curves], axis=0).tolist()
