import numpy as np
import pytest

from training.base.kernel import padded
from training.trees.engine.tao import TreeSettings
from training.trees.ensembles.adaboost import adaboost
from training.trees.ensembles.plan import Recipe, Run, TreeData

X = padded(np.random.default_rng(0).normal(size=(800, 2)))
RINGS = np.digitize(np.hypot(X[:, 0], X[:, 1]), [0.9, 1.5])


def test_tree_weights_follow_samme_and_the_vote_beats_one_tree():
    recipe = Recipe(TreeSettings(3, 0.1, 5), 25, learning_rate=0.5)
    ensemble = adaboost(TreeData(X, RINGS, np.ones(len(X)), 3), recipe, Run(0))
    weights, votes, errors = np.ones(len(X)), np.zeros((len(X), 3)), []
    for tree, say in zip(ensemble.trees, ensemble.weights, strict=True):
        predicted = tree.values[tree.leaves(X)].argmax(axis=1)
        error = np.average(predicted != RINGS, weights=weights)
        assert say == pytest.approx(0.5 * (np.log((1 - error) / error) + np.log(2)))
        weights *= np.exp(say * (predicted != RINGS))
        votes[np.arange(len(X)), predicted] += say
        errors.append(np.mean(votes.argmax(axis=1) != RINGS))
    assert errors[-1] < errors[0] / 3
    assert (np.diff(ensemble.curve) < 0).all()


def test_trees_no_better_than_chance_still_leave_a_model():
    data = TreeData(padded(np.zeros((10, 1))), np.arange(10) % 2, np.ones(10), 2)
    assert len(adaboost(data, Recipe(TreeSettings(2, 0.1, 2), 3), Run(0)).trees) == 1
