import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from training.base.kernel import dot, kernel, padded
from training.trees.engine.solver import solve


@pytest.mark.parametrize(("n_rows", "n_terms", "penalty"), [(300, 6, 0.3), (300, 6, 15.0), (4000, 70, 20.0)])
def test_it_agrees_with_scikit_learn(n_rows, n_terms, penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, n_terms)) + rng.normal(size=(n_rows, 1)) / 2
    right = x[:, :3] @ [2, -1, 0.5] + 0.7 + rng.logistic(size=n_rows) > 0
    weights = rng.exponential(size=n_rows)
    peer = LogisticRegression(
        l1_ratio=1, C=1 / penalty, solver="saga", tol=1e-8, max_iter=5000, random_state=0
    )
    peer.fit(x, right, weights)

    w, b = padded(np.zeros((1, n_terms))), np.zeros(1, np.float32)
    solve(
        padded(x), np.arange(n_rows), np.where(right, weights, -weights).astype(np.float32), w, b, penalty, 40
    )

    # The solver works in float32, and near the optimum the objective is flat to that precision.
    np.testing.assert_allclose(w[0, :n_terms], peer.coef_[0], atol=3e-3)
    np.testing.assert_allclose(b, peer.intercept_, atol=3e-3)
    assert ((w[0, :n_terms] == 0) == (peer.coef_[0] == 0)).mean() > 0.95


@kernel
def _product(a, b):
    return dot(a, 2, b, 1)


@pytest.mark.parametrize("columns", [1, 8, 13, 100])
def test_dot_is_the_inner_product(columns):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 3, columns))
    assert _product(padded(a), padded(b)) == a[2] @ b[1]
