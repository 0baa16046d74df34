"""What `check_monotone` accepts must answer in order, and it must accept the forms that training makes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glasswood.backends.reference.runner import part_answers
from glasswood.columns.encodings import Key, TargetMean
from glasswood.columns.kinds import NumberColumn, features_of
from glasswood.errors import ModelError
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.leaves import Leaves
from glasswood.model.monotone import check_monotone
from glasswood.model.network import Network
from glasswood.model.nodes import Nodes, Sums
from glasswood.model.terms import Term
from training.base.ladder import ladder_transitions

FEATURES = features_of([NumberColumn("a"), NumberColumn("b")])
TERMS = (Term(0, "value", low=-1, high=0), Term(0, "log"), Term(1, "value"), Term(0, "missing"))
GRID = np.stack(np.meshgrid(np.linspace(-4, 4, 41), np.linspace(-4, 4, 21)), axis=-1).astype(np.float32)
SEEDS = st.integers(0, 2**32)


def is_proved(part, direction):
    try:
        check_monotone(FEATURES, Blend((1.0,), (part,)), {"a": direction})
    except ModelError:
        return False
    return True


def follows(part, direction):
    answers = part_answers(part, FEATURES, GRID.reshape(-1, 2))[:, -1].reshape(GRID.shape[:2])
    return (direction * np.diff(answers, axis=1)).min() > -1e-12


def ladder(rng, direction, n_outputs=1):
    shape = rng.integers(1, 3), rng.integers(2, 5), rng.integers(1, 5)
    weights = 2 * rng.normal(size=(*shape, len(TERMS)))
    weights[..., :2] = direction * np.abs(weights[..., :2]) * rng.integers(2, size=(*shape, 1))
    margins = rng.exponential(size=shape) * rng.integers(2, size=shape)
    values = np.sort(rng.random((shape[0], shape[2] + 1, 1), np.float32), axis=1)
    leaves = values if n_outputs == 1 else np.concatenate([1 - values, values], axis=2)
    return Network(TERMS, ladder_transitions(weights, rng.normal(size=shape), margins), leaves)


def tree(rng):
    """Of depth 2, with splits that may be oblique, and leaves that often tie."""
    sizes = np.append(rng.integers(1, 3, 3), [0] * 4)
    terms = np.concatenate([rng.permutation(len(TERMS))[:size] for size in sizes])
    sums = Sums.of(sizes, terms, rng.choice([-1.0, 1.0], len(terms)))
    nodes = Nodes(1, sizes > 0, sums, np.float32(rng.normal(size=7) * (sizes > 0) / 2))
    link, n_outputs, width = [("sum", 1, 1), ("exp", 1, 1), ("softmax", 2, 1), ("softmax", 2, 2)][
        rng.integers(4)
    ]
    values, outputs = np.float32(rng.integers(3, size=(4, width))), rng.integers(2, size=1)
    ones, base = np.ones(1, np.float32), np.zeros(n_outputs, np.float32)
    return Forest(TERMS, nodes, Leaves(link, values, ones, base, outputs if width < n_outputs else None))


@settings(max_examples=60)
@given(SEEDS, st.sampled_from([1, -1]), st.sampled_from([1, 2]))
def test_any_ladder_is_proved_and_follows_its_column(seed, direction, n_outputs):
    network = ladder(np.random.default_rng(seed), direction, n_outputs)
    assert is_proved(network, direction) and follows(network, direction)


def spoiled(rng, network):
    """With one parameter changed."""
    place, what = rng.integers(network.n_layers), rng.choice(["weights", "bias", "targets", "leaves"])
    layer = network.transitions[place]
    array = getattr(network if what == "leaves" else layer, what).copy()
    if what == "targets":
        rng.shuffle(array[rng.integers(len(array))])
    else:
        array.flat[rng.integers(array.size)] += rng.choice([-8, 8])
    if what == "leaves":
        return replace(network, leaves=array)
    layers = (replace(layer, **{what: array}) if own is layer else own for own in network.transitions)
    return replace(network, transitions=tuple(layers))


@pytest.mark.parametrize("make", [tree, lambda rng: spoiled(rng, ladder(rng, 1))], ids=["tree", "ladder"])
def test_nothing_that_reverses_is_proved(make):
    parts = [make(np.random.default_rng(seed)) for seed in range(600)]
    proved, monotone = np.array([(is_proved(part, 1), follows(part, 1)) for part in parts]).T
    assert monotone[proved].all() and proved.sum() > 50 and (~monotone).sum() > 50


def test_a_mean_by_the_column_is_refused_by_name():
    mean = TargetMean((Key("b", edges=(0.0,)), Key("a", edges=(0.0,))), ())
    features = features_of([NumberColumn("a"), NumberColumn("b", encodings=(mean,))])
    network = replace(ladder(np.random.default_rng(0), 1), terms=(*TERMS[:2], Term(2, "value"), TERMS[3]))
    with pytest.raises(ModelError, match=r"increasing in 'a': it reads .* no order"):
        check_monotone(features, Blend((1.0,), (network,)), {"a": 1})
