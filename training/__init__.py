"""Glasswood's estimators, which follow scikit-learn, and `export`, which saves one as a model folder.

The public part of an estimator is its parameters, scikit-learn's methods and attributes, `settings_`,
`loss_curve_`, `feature_importances_` and auto's `leaderboard_`. Every other name, and every module in this
package, may change.
"""

from typing import TYPE_CHECKING

from glasswood.lazy import lazy_names

if TYPE_CHECKING:
    from training.auto.estimator import AutoClassifier, AutoRegressor
    from training.distillation.any_model import distill
    from training.exporting import export
    from training.networks.dtn import DTNClassifier, DTNRegressor
    from training.networks.soft_tree import SoftTreeClassifier
    from training.trees.estimators import (
        AdaBoostTAOClassifier,
        AdaBoostTAORegressor,
        BaggedTAOClassifier,
        BaggedTAORegressor,
        FAOClassifier,
        FAORegressor,
        GradientBoostedTAOClassifier,
        GradientBoostedTAORegressor,
        TAOClassifier,
        TAORegressor,
    )

__all__ = [
    "AdaBoostTAOClassifier",
    "AdaBoostTAORegressor",
    "AutoClassifier",
    "AutoRegressor",
    "BaggedTAOClassifier",
    "BaggedTAORegressor",
    "DTNClassifier",
    "DTNRegressor",
    "FAOClassifier",
    "FAORegressor",
    "GradientBoostedTAOClassifier",
    "GradientBoostedTAORegressor",
    "SoftTreeClassifier",
    "TAOClassifier",
    "TAORegressor",
    "distill",
    "export",
]

__getattr__ = lazy_names(
    __name__,
    {
        "training.auto.estimator": ["AutoClassifier", "AutoRegressor"],
        "training.networks.dtn": ["DTNClassifier", "DTNRegressor"],
        "training.networks.soft_tree": ["SoftTreeClassifier"],
        "training.distillation.any_model": ["distill"],
        "training.exporting": ["export"],
        "training.trees.estimators": [name for name in __all__ if "AO" in name],
    },
)
