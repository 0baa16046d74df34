"""The torch model and the graph against the DTN paper's equations, read plainly in float64."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from glasswood.backends.onnx.compiler import portable_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.columns.kinds import NumberColumn, features_of
from glasswood.explain.path import routes
from glasswood.explain.scores import scores
from glasswood.model.blend import Blend
from glasswood.model.head import Head
from glasswood.model.network import Network
from glasswood.model.terms import Term
from training.networks.module import Networks, with_ones
from training.networks.start import dtn_start, soft_tree_start

N_TERMS, N_CLASSES, MEMBERS = 5, 3, 2
VARIANTS = list(product(["local", "dense", "pruned"], ["spherical", "softmax"]))
X = np.random.default_rng(1).normal(size=(20, N_TERMS)).astype(np.float32) * 2
FEATURES = features_of([NumberColumn(f"x{place}") for place in range(N_TERMS)])


def dtn(edges, normalisation, *, width=6, depth=3, members=MEMBERS):
    shape = {"members": members, "width": width, "depth": depth, "window": 1, "start": "random"}
    return dtn_start(
        np.random.default_rng(0), N_TERMS, N_CLASSES, edges=edges, normalisation=normalisation, **shape
    )


def soft_tree(hidden_units):
    shape = {"members": MEMBERS, "depth": 3, "hidden_units": hidden_units, "column_fraction": 0.6}
    return soft_tree_start(np.random.default_rng(0), np.arange(N_TERMS), N_CLASSES, **shape)


NETWORKS = {f"{e}-{n}": dtn(e, n) for e, n in VARIANTS} | {"sdt": soft_tree(0), "ndf": soft_tree(4)}
each_network = pytest.mark.parametrize("transitions", NETWORKS.values(), ids=NETWORKS)


def blend_of(transitions):
    terms = tuple(Term(place, "value") for place in range(N_TERMS))
    return Blend((1.0,), (Network(terms, tuple(transitions)),))


def matrix(transition, member, x):
    """T(x), whose column j says where node j's membership goes: equation 7, or 8 over its own edges."""
    x = x.astype(np.float64)
    t = np.zeros((transition.targets.max() + 1, len(transition.targets)))
    for j, targets in enumerate(transition.targets):
        inputs = x[: transition.weights.shape[-1]]
        if transition.hidden_weights is not None:
            inputs = np.maximum(
                transition.hidden_weights[member, j] @ x + transition.hidden_bias[member, j], 0
            )
        for edge, i in enumerate(targets):
            if i >= 0:
                z = transition.weights[member, j, edge] @ inputs + transition.bias[member, j, edge]
                t[i, j] = np.exp(z) if transition.normalisation == "softmax" else z**2 + 1e-8
    return t / t.sum(axis=0)


def by_equation_1(transitions, x):
    """Each layer's membership across the members, and last the probabilities."""
    members = len(transitions[0].weights)
    pis = [[np.ones(1)] for _ in range(members)]
    for member, pi in enumerate(pis):
        for transition in transitions:
            pi.append(matrix(transition, member, x) @ pi[-1])
    layers = [np.concatenate([pi[layer] for pi in pis]) / members for layer in range(1, len(transitions))]
    return [*layers, np.mean([pi[-1] for pi in pis], axis=0)]


def in_torch(transitions):
    networks, inputs = Networks(transitions), with_ones(X).T
    with torch.no_grad():
        layers = [pi.flatten(0, 1).T.numpy() / MEMBERS for pi in networks.memberships(inputs)]
        return [*layers, networks(inputs).numpy()]


@each_network
def test_torch_follows_the_equations(transitions):
    expected = zip(*(by_equation_1(transitions, x) for x in X), strict=True)
    for found, wanted in zip(in_torch(transitions), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)


@each_network
def test_the_graph_follows_torch(transitions):
    graph = portable_graph(FEATURES, blend_of(transitions), Head(("average",), N_CLASSES))
    outputs = CpuRunner(graph).run(X)
    names = [*(f"membership_{layer}" for layer in range(1, len(transitions))), "probabilities"]
    for name, wanted in zip(names, in_torch(transitions), strict=True):
        np.testing.assert_allclose(outputs[name], wanted, atol=1e-5)


@each_network
def test_the_training_loss_has_the_gradient_that_finite_differences_give(transitions):
    networks, inputs = Networks(transitions).double(), with_ones(X).T.double()
    classes = torch.arange(len(X)) % N_CLASSES
    networks.likelihood(inputs, classes).mean(dim=0).log().sum().backward()
    with torch.no_grad():
        for parameter in networks.parameters():
            direction = torch.randn_like(parameter) * (parameter != 0) * 1e-7
            losses = []
            for step in (1, -2):
                parameter += step * direction
                losses.append(networks(inputs)[torch.arange(len(X)), classes].log().sum())
            parameter += direction
            wanted = float(losses[0] - losses[1]) / 2
            assert float((parameter.grad * direction).sum()) == pytest.approx(wanted, rel=1e-3, abs=1e-13)


def test_absent_edges_stay_absent_in_training():
    for normalisation in ("spherical", "softmax"):
        networks = Networks(dtn("local", normalisation))
        networks.likelihood(with_ones(X).T, torch.zeros(len(X), dtype=torch.int64)).log().sum().backward()
        gradient = networks.layers[1].weights.grad
        assert not gradient[:, 0, 0].any() and not gradient[:, 2, -1].any() and gradient[:, 1].all()


def test_local_edges_stop_at_the_ends_and_pruned_ones_are_as_many():
    local, pruned = (dtn(edges, "spherical", width=9)[1] for edges in ("local", "pruned"))
    reach = matrix(local, 0, X[0]) > 0
    np.testing.assert_array_equal(reach, np.abs(np.subtract.outer(range(9), range(9))) <= 1)
    scattered = matrix(pruned, 0, X[0]) > 0
    assert scattered.sum() == reach.sum() and scattered.any(axis=1).all() and (scattered != reach).any()
    assert local.n_parameters == MEMBERS * (3 * 9 - 2) * (N_TERMS + 1)


def test_scores_that_are_all_zero_spread_evenly():
    flat = [replace(t, weights=t.weights * 0, bias=t.bias * 0) for t in dtn("local", "spherical")]
    graph = portable_graph(FEATURES, blend_of(flat), Head(("average",), N_CLASSES))
    np.testing.assert_allclose(CpuRunner(graph).run(X)["probabilities"], 1 / N_CLASSES, atol=1e-6)


def test_each_mlp_reads_only_its_own_columns():
    used = (soft_tree(4)[2].hidden_weights != 0).any(axis=2).reshape(-1, N_TERMS)
    assert (used.sum(axis=1) == 3).all() and len(np.unique(used, axis=0)) > 1


@pytest.mark.parametrize(("edges", "normalisation"), VARIANTS)
def test_theorem_1_against_a_direct_recursion(edges, normalisation):
    transitions, x = dtn(edges, normalisation, width=3, depth=2, members=1), X[0].astype(np.float64)

    def membership(layer, i):
        return 1.0 if layer == 0 else by_equation_1(transitions, x)[layer - 1][i]

    def score(layer, i):
        if layer == 0:
            return np.full(N_TERMS, 1 / N_TERMS)
        transition, total = transitions[layer - 1], 0
        for j, edge in zip(*np.nonzero(transition.targets == i), strict=True):
            own = np.abs(transition.weights[0, j, edge] * x)
            total += (
                matrix(transition, 0, x)[i, j]
                * membership(layer - 1, j)
                * own
                / own.sum()
                * score(layer - 1, j)
            )
        return total / total.sum()

    found = scores(blend_of(transitions), FEATURES, X[:1], np.array([2]))[0]
    for layer in (1, 2):
        wanted = sum(membership(layer, i) * score(layer, i) for i in range(3))
        np.testing.assert_allclose(found[layer - 1], wanted, atol=1e-7)
    np.testing.assert_allclose(found[2], score(3, 2), atol=1e-7)


def test_scores_survive_a_very_deep_network():
    deep = blend_of(dtn("local", "spherical", depth=60))
    found = scores(deep, FEATURES, np.vstack([X[:2] * 1e4, X[:1] * 0]), np.zeros(3, int))
    np.testing.assert_allclose(found.sum(axis=2), 1)


@each_network
def test_the_route_is_the_strongest_of_all_routes(transitions):
    for route in routes(blend_of(transitions), FEATURES, X[:1], np.array([1]))[0]:
        matrices = [matrix(transition, route.member, X[0]) for transition in transitions]

        def strength(nodes, matrices=matrices):
            return np.prod([t[i, j] for t, j, i in zip(matrices, (0, *nodes), (*nodes, 1), strict=True)])

        best = max(product(*(range(len(t)) for t in matrices[:-1])), key=strength)
        wanted = [route.member * len(t) + node for t, node in zip(matrices, best, strict=False)]
        assert [step.node for step in route.steps] == wanted
        assert route.weight * MEMBERS * matrices[-1][1, best[-1]] == pytest.approx(strength(best))


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_route_to_constant_leaves_is_the_strongest_of_all(n_outputs):
    transitions, rng = dtn("dense", "softmax", width=3, members=1)[:-1], np.random.default_rng(0)
    leaves = np.float32(rng.dirichlet([0.3] * 3, (1, 3))[:, :, :n_outputs])
    blend = Blend((1.0,), (replace(blend_of(transitions).parts[0], leaves=leaves),))
    for x, (route,) in zip(X, routes(blend, FEATURES, X, np.zeros(len(X), int)), strict=True):
        first, second, third = (matrix(transition, 0, x) for transition in transitions)
        strengths = np.einsum("a,ba,cb->abc", first[:, 0], second, third) * (
            leaves[0, :, 0] if n_outputs > 1 else 1
        )
        assert tuple(step.node for step in route.steps) == np.unravel_index(
            strengths.argmax(), strengths.shape
        )


def test_layers_that_share_no_column_still_give_scores_only_to_those_read():
    layers = dtn("dense", "spherical", width=3, depth=2, members=1)[:-1]
    pruned = [
        replace(layer, weights=layer.weights * (np.arange(N_TERMS) == n)) for n, layer in enumerate(layers)
    ]
    blend = Blend((1.0,), (replace(blend_of(pruned).parts[0], leaves=np.ones((1, 3, 1), np.float32)),))
    found = scores(blend, FEATURES, X[:1], np.zeros(1, int))[0]
    np.testing.assert_allclose(found, [[1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0.5, 0.5, 0, 0, 0]])
