"""Networks with constant leaves, built at random, and saved as an estimator's would be."""

from copy import copy

import numpy as np

from glasswood.columns.kinds import features_of
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, Transition
from training.base.terms import choose_terms


def random_transition(rng, shape, width, owners, normalisation):
    """Any `targets` table, over terms whose columns are `owners`, of which it reads two."""
    targets = rng.integers(NO_EDGE, width, shape[1:]).astype(np.int32)
    targets[:, 0] = rng.integers(width, size=len(targets))
    targets[0, -1] = width - 1
    is_read = np.isin(owners, rng.permutation(np.unique(owners))[:2])
    weights = rng.normal(size=(*shape, len(owners))) * is_read / 2
    return Transition(targets, np.float32(weights), np.float32(rng.normal(size=shape)), normalisation)


def random_student(
    rng, terms, features, n_outputs, widths=(3, 5, 2, 4), members=1, kinds=("spherical", "softmax")
):
    owners = np.array([features[term.feature].column for term in terms])
    transitions = tuple(
        random_transition(rng, (members, nodes, 3), width, owners, rng.choice(kinds).item())
        for nodes, width in zip((1, *widths), widths, strict=False)
    )
    shape = members, widths[-1]
    leaves = rng.dirichlet([0.5] * n_outputs, shape) if n_outputs > 1 else rng.normal(40, 9, (*shape, 1))
    return Network(tuple(terms), transitions, np.float32(leaves))


def as_student(estimator, seed=0, **shape):
    """A copy of a fitted estimator, with a random student in place of its model."""
    student, features = copy(estimator), features_of(estimator.columns_)
    terms = choose_terms(features, estimator.rows_.coded, ramps=2)
    n_outputs = len(getattr(estimator, "classes_", [0]))
    student.parts_ = [(1.0, random_student(np.random.default_rng(seed), terms, features, n_outputs, **shape))]
    student.calibrator_ = None
    return student
