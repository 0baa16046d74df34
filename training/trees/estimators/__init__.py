"""Trees and forests as scikit-learn estimators."""

from training.trees.estimators.adaboost import AdaBoostTAOClassifier, AdaBoostTAORegressor
from training.trees.estimators.boosting import GradientBoostedTAOClassifier, GradientBoostedTAORegressor
from training.trees.estimators.cart import CARTClassifier, CARTRegressor
from training.trees.estimators.fao import FAOClassifier, FAORegressor
from training.trees.estimators.histogram import HistogramBoostedClassifier, HistogramBoostedRegressor
from training.trees.estimators.tao import BaggedTAOClassifier, BaggedTAORegressor, TAOClassifier, TAORegressor

__all__ = [
    "AdaBoostTAOClassifier",
    "AdaBoostTAORegressor",
    "BaggedTAOClassifier",
    "BaggedTAORegressor",
    "CARTClassifier",
    "CARTRegressor",
    "FAOClassifier",
    "FAORegressor",
    "GradientBoostedTAOClassifier",
    "GradientBoostedTAORegressor",
    "HistogramBoostedClassifier",
    "HistogramBoostedRegressor",
    "TAOClassifier",
    "TAORegressor",
]
