import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel

from training import GradientBoostedTAORegressor, TAOClassifier


def test_importances_are_in_proportion_to_the_effects_one_for_each_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["strong", "idle", "weak"])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=1500), "D")
    frame["shop"] = (shops := rng.integers(60, size=1500)).astype(str) + "th"
    effects = rng.normal(size=60)
    target = 3 * frame.strong + frame.weak + (effects / effects.std())[shops]
    estimator = GradientBoostedTAORegressor(
        depth=3, penalty=1.0, mode="conservative", scaling="standard", leaf_penalty=1.0, n_estimators=80
    )
    assert not hasattr(estimator, "feature_importances_")
    found = estimator.set_params(random_state=0).fit(frame, target).feature_importances_
    assert found == pytest.approx([0.6, 0, 0.2, 0, 0.2], abs=0.04) and found.sum() == pytest.approx(1)


def test_scikit_learn_selects_columns_by_them():
    x = np.random.default_rng(0).normal(size=(400, 5))
    selector = SelectFromModel(TAOClassifier(depth=2, random_state=0)).fit(x, x[:, 1] > x[:, 3])
    assert selector.get_support(indices=True).tolist() == [1, 3]
