"""GB-TAO: gradient boosting in which TAO fits each new tree to the second-order loss."""

from collections.abc import Callable, Iterator

import numpy as np

from training.trees.engine.losses import Quadratic
from training.trees.engine.tao import grow
from training.trees.engine.tree import Tree
from training.trees.ensembles.additive import additive_loss, columns_of
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData

_LEAST_GAIN = 1e-4
_LARGEST_STEP = 5.0
"""In logs or log-odds. Where the Hessian all but vanishes, a Newton step is no guide."""


def boosting(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    """The curve is the mean training loss after each round."""
    *_, ensemble = boosting_rounds(data, recipe, run)
    return ensemble


def boosting_until_no_gain(
    data: TreeData,
    valid: TreeData,
    recipe: Recipe,
    run: Run,
    patience: int,
    judge: Callable[[np.ndarray], float] | None = None,
) -> tuple[Ensemble, list[float]]:
    """The rounds up to the best on `valid`, and the mean loss there after each of them.

    `judge` is given the scores of `valid`; by default, the best round has the least squared error,
    or under a log link the least deviance.
    """
    loss = additive_loss(valid)
    scores = np.tile(additive_loss(data).base(), (len(valid.x), 1))
    per_round = len(loss.outputs(recipe.tree_per_class))
    curve: list[float] = []
    errors: list[float] = []
    rounds = 1
    for ensemble in boosting_rounds(data, recipe, run):
        for tree, output in zip(ensemble.trees[-per_round:], ensemble.outputs[-per_round:], strict=True):
            scores[:, columns_of(output)] += tree.values[tree.leaves(valid.x)]
        total, gradient, _ = loss.derivatives(scores)
        curve.append(total / len(scores))
        # Log loss turns up as soon as the forest grows overconfident, which calibration mends; the squared
        # error of its answers, read here off the gradient, goes on falling with the error rate.
        error = total if data.power else np.sum(np.square(gradient) / valid.weights[:, None])
        errors.append(judge(scores) if judge else error)
        if errors[-1] < errors[rounds - 1] - _LEAST_GAIN * errors[0]:
            rounds = len(errors)
        if len(errors) - rounds >= patience:
            break
    for of_trees in (ensemble.trees, ensemble.weights, ensemble.outputs):
        del of_trees[rounds * per_round :]
    del ensemble.curve[rounds:]
    return ensemble, curve[:rounds]


def boosting_rounds(data: TreeData, recipe: Recipe, run: Run) -> Iterator[Ensemble]:
    """One ensemble, after each round has added to it."""
    loss = additive_loss(data)
    ensemble = Ensemble(loss.link, base=loss.base())
    scores = np.tile(loss.base(), (len(data.x), 1))
    outputs = loss.outputs(recipe.tree_per_class)
    _, gradient, hessian = loss.derivatives(scores)
    for seed in run.seeds(recipe.n_estimators):
        tasks = [(data.x, gradient[:, part], hessian[:, part], recipe) for part in map(columns_of, outputs)]
        this_round = Run(seed, run.n_jobs, run.deadline)
        trees = list(this_round.each(_step, tasks)) if len(tasks) > 1 else [_step(*tasks[0], this_round)]
        for tree, output in zip(trees, outputs, strict=True):
            if loss.link != "sum":
                tree.values.clip(-_LARGEST_STEP, _LARGEST_STEP, out=tree.values)
            tree.values *= recipe.learning_rate
            scores[:, columns_of(output)] += tree.values[tree.leaves(data.x)]
            ensemble.add(tree, output=output)
        total, gradient, hessian = loss.derivatives(scores)
        ensemble.curve.append(total / len(scores))
        run.report(ensemble.curve[-1])
        yield ensemble
        if run.out_of_time():
            return


def _step(x: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, recipe: Recipe, run: Run) -> Tree:
    return grow(x, Quadratic(gradient, hessian, recipe.leaf_penalty), recipe.tree, run.seed, run.out_of_time)
