"""GB-TAO: gradient boosting in which TAO fits each new tree to the second-order loss."""

import numpy as np

from training.trees.engine.losses import Quadratic
from training.trees.engine.tao import grow
from training.trees.engine.tree import Tree
from training.trees.ensembles.additive import additive_loss, columns_of
from training.trees.ensembles.plan import Ensemble, Problem, Recipe, Run

_LARGEST_STEP = 5.0
"""In log-odds. Where the Hessian all but vanishes, a Newton step is no guide."""


def boosting(problem: Problem, recipe: Recipe, run: Run) -> Ensemble:
    """The curve is the mean training loss after each round."""
    loss = additive_loss(problem)
    ensemble = Ensemble(loss.link, base=loss.base())
    scores = np.tile(loss.base(), (len(problem.x), 1))
    outputs = loss.outputs(recipe.tree_per_class)
    _, gradient, hessian = loss.derivatives(scores)
    for seed in run.seeds(recipe.n_estimators):
        tasks = [
            (problem.x, gradient[:, part], hessian[:, part], recipe) for part in map(columns_of, outputs)
        ]
        this_round = Run(seed, run.n_jobs, run.deadline)
        trees = list(this_round.each(_step, tasks)) if len(tasks) > 1 else [_step(*tasks[0], this_round)]
        for tree, output in zip(trees, outputs, strict=True):
            if problem.n_classes:
                tree.values.clip(-_LARGEST_STEP, _LARGEST_STEP, out=tree.values)
            tree.values *= recipe.learning_rate
            scores[:, columns_of(output)] += tree.values[tree.leaves(problem.x)]
            ensemble.add(tree, output=output)
        total, gradient, hessian = loss.derivatives(scores)
        ensemble.curve.append(total / len(scores))
        run.report(ensemble.curve[-1])
        if run.out_of_time():
            break
    return ensemble


def _step(x: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, recipe: Recipe, run: Run) -> Tree:
    return grow(x, Quadratic(gradient, hessian, recipe.leaf_penalty), recipe.tree, run.seed, run.out_of_time)
