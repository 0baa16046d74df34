"""Layers that end at the answer."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import glasswood
from tests.support.families import FAMILIES, saved_family
from tests.support.models import customers
from training import export
from training.saving.export import save
from training.sklearn_import import from_sklearn


@pytest.mark.parametrize("name", FAMILIES)
def test_the_last_estimate_is_the_answer(name, tmp_path):
    saved = saved_family(name, tmp_path / "plain")
    estimator = copy(saved.estimator)
    estimator.layers_end_at_answer = True
    model = glasswood.load(export(estimator, tmp_path / "ending"), device="cpu")
    result = model.predict(saved.frame, explain=["layers"])
    answer = result.answer[np.arange(len(result)), result.explained_numbers]
    np.testing.assert_allclose(result.layers.estimate[:, -1], answer, rtol=1e-6, atol=1e-6)
    assert (model.nodes(1)[0].value is not None) == name.startswith("student")
    if model.manifest.calibrator is None and set(model.stored.blend.links) <= {"average", "vote", "sum"}:
        first = model.predict(saved.frame, explain=["layers"], explained_class=(*model.classes, None)[0])
        np.testing.assert_allclose(first.layers.estimate.mean(axis=0), first.answer[:, 0].mean(), rtol=1e-4)


@pytest.mark.parametrize("name", ["student", "student-regression"])
def test_a_students_estimates_are_membership_times_values(name, tmp_path):
    frame = saved_family(name, tmp_path).frame
    model = glasswood.load(tmp_path, device="cpu")
    result = model.predict(frame, explain=["layers"], top_nodes=0)
    for number, layer in enumerate(result.layers, 1):
        values = np.array([node.value for node in model.nodes(number)])[:, result.explained_numbers[0]]
        np.testing.assert_allclose(
            layer.estimate, (layer.membership * values[layer.nodes]).sum(axis=1), rtol=1e-5
        )


def test_a_trees_estimates_are_the_means_that_scikit_learn_keeps_at_its_nodes(tmp_path):
    frame = customers()[0].dropna()
    rows, target = frame[["tenure", "noise"]], frame.charge
    tree = DecisionTreeRegressor(max_depth=5, min_samples_leaf=25).fit(rows, target)
    trained = replace(from_sklearn(tree, rows, target), layers_end_at_answer=True)
    model = glasswood.load(save(trained, tmp_path, target=None, positive=None, threshold=None), device="cpu")
    paths = tree.decision_path(rows).tolil().rows
    nodes = [[path[min(depth, len(path) - 1)] for depth in range(1, tree.get_depth() + 1)] for path in paths]
    estimates = model.predict(rows, explain=["layers"]).layers.estimate
    np.testing.assert_allclose(estimates, tree.tree_.value[nodes, 0, 0], rtol=1e-5)
