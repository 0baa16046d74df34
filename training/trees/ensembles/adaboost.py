"""AdaBoost over TAO trees: SAMME for classes (Zhu et al., 2009), AdaBoost.R2 for values (Drucker, 1997)."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from training.trees.engine.tao import grow
from training.trees.engine.tree import Tree
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData


def adaboost(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    """The curve is the exponential loss after each round."""
    classes = data.n_classes or 2
    chance = 1 - 1 / classes
    n_rows = len(data.x)
    ensemble = Ensemble("vote" if data.n_classes else "median")
    log_weights = np.log(data.weights / data.weights.sum())
    for seed in run.seeds(recipe.n_estimators):
        shares = np.exp(log_weights - logsumexp(log_weights)) + 1e-12 / n_rows
        loss = recipe.loss(replace(data, weights=shares * n_rows))
        tree = grow(data.x, loss, recipe.tree, seed, run.out_of_time)
        mistakes = _mistakes(data, recipe, tree)
        # A flawless tree counts as half a row wrong: trees from other starts still have something to add.
        error = np.clip(shares @ mistakes, 0.5 / (n_rows + 1), 1 - 1e-12)
        say = recipe.learning_rate * float(np.log((1 - error) / error * (classes - 1)))
        # One no better than chance is dropped, for the same reason without ending the run.
        if say > 0:
            ensemble.add(tree, say)
            log_weights += say * (mistakes - chance)
        ensemble.curve.append(float(np.exp(min(logsumexp(log_weights), 700))))
        run.report(ensemble.curve[-1])
        if run.out_of_time():
            break
    if not ensemble.trees:
        ensemble.add(tree)
    return ensemble


def _mistakes(data: TreeData, recipe: Recipe, tree: Tree) -> np.ndarray:
    """Each row's loss, from 0 to 1."""
    reached = tree.leaves(data.x)
    if data.n_classes:
        return (tree.values.argmax(axis=1)[reached] != data.targets).astype(np.float64)
    values = tree.values[reached]
    predicted = values[:, -1] + (np.sum(values[:, :-1] * data.x, axis=1) if recipe.linear_leaves else 0)
    distance = np.abs(predicted - data.targets)
    return distance / max(distance.max(), 1e-12)
