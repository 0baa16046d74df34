import numpy as np

from training.report.sections.charts import group_means


def test_groups_recover_a_planted_miscalibration():
    rng = np.random.default_rng(0)
    said = rng.random(50_000)
    predicted, observed = group_means(said, rng.random(len(said)) < said**2, np.ones(len(said)))
    np.testing.assert_allclose(predicted, np.arange(0.05, 1, 0.1), atol=0.01)
    np.testing.assert_allclose(observed, predicted**2, atol=0.025)  # 3.5 standard errors of 5,000 rows


def test_a_large_leaf_is_not_mixed_with_its_neighbours_and_weights_count():
    said = np.repeat([0.1, 0.5, 0.9], [10, 380, 10])
    actual, weights = np.tile([0, 1], 200), np.tile([1.0, 3.0], 200)
    np.testing.assert_allclose(group_means(said, actual, weights), [[0.1, 0.5, 0.9], [0.75] * 3])
