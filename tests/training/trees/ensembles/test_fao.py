import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import Ridge

from training.base.kernel import padded
from training.trees.engine.tao import TreeSettings
from training.trees.ensembles.additive import additive_loss
from training.trees.ensembles.boosting import boosting
from training.trees.ensembles.fao import fao_passes, fit_leaves_jointly
from training.trees.ensembles.plan import Recipe, Run, TreeData


def data(n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 5))
    values = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(size=len(x)) / 3
    targets = np.digitize(values, np.linspace(-1, 1, n_classes + 1)[1:-1]) if n_classes else values
    return TreeData(padded(x), targets, rng.exponential(size=len(x)), n_classes)


def mean_loss(forest, rows):
    scores = np.tile(forest.base, (len(rows.x), 1))
    for tree, output in zip(forest.trees, forest.outputs, strict=True):
        scores[:, slice(None) if output is None else [output]] += tree.values[tree.leaves(rows.x)]
    if rows.n_classes:
        return -np.mean(rows.weights * log_softmax(scores, axis=1)[np.arange(len(scores)), rows.targets])
    return np.mean(rows.weights * (scores[:, 0] - rows.targets) ** 2)


@pytest.mark.parametrize(("n_classes", "tree_per_class"), [(0, False), (2, False), (4, False), (4, True)])
def test_guarded_fao_never_raises_its_stated_objective(n_classes, tree_per_class):
    rows, penalty, leaf_penalty = data(n_classes), 0.2, 0.5
    tree = TreeSettings(4, penalty, 2, "guarded")
    recipe = Recipe(tree, 3, leaf_penalty, learning_rate=0.3, tree_per_class=tree_per_class, passes=6)
    objectives = []
    for forest in fao_passes(rows, recipe, Run(0)):
        penalties = sum(
            penalty * np.abs(tree.weights).sum(dtype=float) + leaf_penalty / 2 * (tree.values**2).sum()
            for tree in forest.trees
        )
        objectives.append(mean_loss(forest, rows) + penalties / len(rows.x))
    np.testing.assert_allclose(forest.curve, objectives)
    assert np.diff(objectives).max() <= 1e-6 * objectives[0]  # the guard adds up float32 differences
    assert objectives[-1] < 0.98 * objectives[0]


def test_free_passes_lower_the_objective_of_a_noisy_regression():
    *_, forest = fao_passes(data(0), Recipe(TreeSettings(8, 0.01, 2), 5, learning_rate=0.2, passes=4), Run(0))
    assert (np.diff(forest.curve) < 0).all()


def test_the_joint_leaf_fit_is_ridge_regression_on_the_leaves():
    rows = data(0)
    forest = boosting(rows, Recipe(TreeSettings(3, 0.1, 2), 3, learning_rate=0.3), Run(0))
    reached = [tree.leaves(rows.x) for tree in forest.trees]
    for _ in range(30):
        fit_leaves_jointly(additive_loss(rows), forest, reached, 6.0)
    indicators = np.hstack([leaves[:, None] == np.unique(leaves) for leaves in reached])
    peer = Ridge(alpha=3.0, fit_intercept=False).fit(indicators, rows.targets - forest.base, rows.weights)
    found = np.concatenate([tree.values[tree.is_leaf, 0] for tree in forest.trees])
    np.testing.assert_allclose(found, peer.coef_, atol=2e-3)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_fao_fits_better_than_twice_as_many_boosted_trees(n_classes):
    rows, tree = data(n_classes), TreeSettings(3, 0.1, 3)
    boosted = boosting(rows, Recipe(tree, 10, learning_rate=0.2), Run(0))
    *_, forest = fao_passes(rows, Recipe(tree, 5, learning_rate=0.2, passes=5), Run(0))
    assert boosted.curve[-1] == pytest.approx(mean_loss(boosted, rows))
    assert mean_loss(forest, rows) < 0.8 * mean_loss(boosted, rows)
