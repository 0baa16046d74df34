"""A saved model of several parts, which differ in family, depth and their members' weights."""

from copy import copy

import training
from tests.support.families import Saved, saved_family
from tests.support.models import customer_dtn


def saved_blend(folder, scratch):
    """Two networks, six boosted trees and one deeper tree. The parts' own models are saved in `scratch`."""
    boosted, tree = (saved_family(name, scratch / name) for name in ("adaboost", "tao"))
    estimators = customer_dtn(), boosted.estimator, tree.estimator
    parts = [estimator.parts_[0][1] for estimator in estimators]
    blend = copy(customer_dtn())
    blend.parts_ = list(zip((0.5, 0.3, 0.2), parts, strict=True))
    training.export(blend, folder)
    return Saved(blend, tree.frame, tree.target, folder)
