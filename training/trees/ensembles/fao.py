"""Forest alternating optimisation (FAO), and the average of several such forests (avg-FAO).

A forest minimises Σ_n loss(y_n, base + Σ_t tree_t(x_n)) + λ·Σ|w| + μ/2·Σθ².
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from training.trees.engine.prune import pruned
from training.trees.engine.tao import improve
from training.trees.ensembles.additive import Additive, additive_loss, columns_of, summed_scores
from training.trees.ensembles.bagging import mean_curve
from training.trees.ensembles.boosting import boosting
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData

_LEAF_ITERATIONS = 10


def averaged_fao(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    """The mean of the scores of forests from different seeds. The curve is the mean of their objectives."""
    forests = []
    for forest in fao_forests(data, recipe, run):
        forests.append(forest)
        run.report(forest.curve[-1])
    average = Ensemble(forests[0].link, base=forests[0].base)
    for forest in forests:
        for tree, output in zip(forest.trees, forest.outputs, strict=True):
            average.add(tree, 1 / len(forests), output)
    average.curve = mean_curve([forest.curve for forest in forests])
    return average


def fao_forests(data: TreeData, recipe: Recipe, run: Run) -> Iterator[Ensemble]:
    return run.some(_finished_forest, (data, recipe), recipe.n_forests)


def _finished_forest(data: TreeData, recipe: Recipe, run: Run) -> Ensemble:
    *_, forest = fao_passes(data, recipe, run)
    forest.trees = [pruned(tree, data.x, tree.values) for tree in forest.trees]
    return forest


def fao_passes(data: TreeData, recipe: Recipe, run: Run) -> Iterator[Ensemble]:
    """One forest, edited in place: as boosting starts it, and then after each pass over its trees."""
    loss = additive_loss(data)
    forest = replace(boosting(data, recipe, run), curve=[])
    reached = [tree.leaves(data.x) for tree in forest.trees]
    for done in range(recipe.passes + 1):
        if done:
            _sweep_trees(data, loss, forest, reached, recipe, run)
        total = fit_leaves_jointly(loss, forest, reached, recipe.leaf_penalty, run.out_of_time)
        norm = sum(tree.weight_norm() for tree in forest.trees)
        forest.curve.append((total + recipe.tree.penalty * norm) / len(data.x))
        yield forest
        if run.out_of_time():
            return


def _sweep_trees(
    data: TreeData, loss: Additive, forest: Ensemble, reached: list[np.ndarray], recipe: Recipe, run: Run
) -> None:
    scores = summed_scores(forest, reached, loss.base())
    # Under squared error, unchecked updates undo more than they gain, and the loss climbs pass by pass.
    checked = not data.n_classes
    for place, (tree, output) in enumerate(zip(forest.trees, forest.outputs, strict=True)):
        if run.out_of_time():
            return
        scores[:, columns_of(output)] -= tree.values[reached[place]]
        exact = loss.exact(scores, output, recipe.leaf_penalty)
        reached[place] = improve(data.x, tree, exact, recipe.tree, checked)
        scores[:, columns_of(output)] += tree.values[reached[place]]


def fit_leaves_jointly(
    loss: Additive,
    forest: Ensemble,
    reached: list[np.ndarray],
    leaf_penalty: float,
    out_of_time: Callable[[], bool] = lambda: False,
    anchors: np.ndarray | float = 0.0,
) -> float:
    """With the routes fixed the problem is convex: improve all leaves by L-BFGS.

    Returns loss + μ/2·Σ(θ - anchors)².
    """
    base, start = loss.base() if forest.base is None else forest.base, leaf_values(forest)
    indicators = _leaf_indicators(forest, reached, len(base) // start.shape[1])

    def derivatives(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        total, gradient, hessian = loss.derivatives((indicators @ values).reshape(-1, len(base)) + base)
        distance = values - anchors
        gradient = indicators.T @ gradient.reshape(-1, values.shape[1]) + leaf_penalty * distance
        return total + leaf_penalty / 2 * float(np.square(distance).sum()), gradient, hessian

    # Leaves hold from one row to thousands; in units of their curvature they converge together.
    before, _, hessian = derivatives(start)
    units = 1 / np.sqrt(indicators.T @ hessian.reshape(-1, start.shape[1]) + leaf_penalty + 1e-3)

    def scaled(move: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient, _ = derivatives(start + units * move.reshape(start.shape))
        return total, (gradient * units).ravel()

    def stop_if_late(intermediate_result: object) -> None:
        if out_of_time():
            raise StopIteration

    options = {"maxiter": _LEAF_ITERATIONS, "maxcor": 5}
    best = minimize(
        scaled, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options, callback=stop_if_late
    )
    if not best.fun < before:
        return before
    ends = np.cumsum([tree.is_leaf.sum() for tree in forest.trees])
    fitted = np.split(start + units * best.x.reshape(start.shape), ends[:-1])
    for tree, values in zip(forest.trees, fitted, strict=True):
        tree.values[tree.is_leaf] = values
    return float(best.fun)


def leaf_values(forest: Ensemble) -> np.ndarray:
    """[all leaves, outputs of a tree]"""
    return np.concatenate([tree.values[tree.is_leaf] for tree in forest.trees])


def _leaf_indicators(forest: Ensemble, reached: list[np.ndarray], lines_per_row: int) -> sparse.csr_array:
    """[rows · lines_per_row, all leaves]. Trees that score one class each need a line for each class."""
    lines, leaves, first = [], [], 0
    for tree, output, nodes in zip(forest.trees, forest.outputs, reached, strict=True):
        lines.append(np.arange(len(nodes)) * lines_per_row + (output or 0))
        leaves.append(first + (np.cumsum(tree.is_leaf) - 1)[nodes])
        first += int(tree.is_leaf.sum())
    places = np.concatenate(lines), np.concatenate(leaves)
    return sparse.csr_array((np.ones(len(places[0])), places), shape=(len(reached[0]) * lines_per_row, first))
