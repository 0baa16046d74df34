"""One greedy axis-aligned tree, grown by scikit-learn: the baseline that TAO is measured against."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from glasswood.backends.reference.runner import part_answers
from glasswood.backends.reference.terms import compute_terms
from glasswood.model.terms import Term
from training.base.estimator import TableRegressor
from training.base.job import Fit, Job
from training.base.limits import Limit, whole
from training.base.terms import choose_terms
from training.rows import Rows
from training.trees.estimators.forest import AUTO, Classifying, SearchingEstimator, or_auto
from training.trees.search import Climb, Settings, validation_losses
from training.trees.sklearn_trees import convert

_DEPTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 30)
_LEAF_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_USUAL = {"depth": 8, "min_samples_leaf": 5}
_SAFE = 1e30  # scikit-learn adds a column's values up in float32 to look for NaN


@dataclass(kw_only=True, eq=False, repr=False)
class _CART(SearchingEstimator):
    _limits: ClassVar[Mapping[str, Limit]] = {
        "depth": or_auto(whole(1, 100)),
        "min_samples_leaf": or_auto(whole(1, 10**9)),
    }

    depth: int | str = AUTO
    min_samples_leaf: int | str = AUTO

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        chosen = dict(settings) or self._filled(_USUAL | {"min_samples_leaf": 1})
        given = self.get_params(deep=False) | chosen
        # Splits on one column need no scaling, and scikit-learn finds a side for missing numbers itself.
        terms = [
            Term(term.feature, term.kind, term.category) for term in choose_terms(job.features, rows.coded)
        ]
        x = compute_terms(terms, job.features, rows.coded).clip(-_SAFE, _SAFE)
        is_number = np.array([term.kind == "value" for term in terms])
        x[np.isnan(rows.coded[:, [term.feature for term in terms]]) & is_number] = np.nan
        grower = DecisionTreeClassifier if job.n_classes else DecisionTreeRegressor
        tree = grower(
            max_depth=given["depth"], min_samples_leaf=given["min_samples_leaf"], random_state=job.seed
        )
        forest = convert([tree.fit(x, rows.targets, rows.weights)], terms, is_number, job.n_classes)
        return Fit(forest, chosen, {"training": _impurity_by_depth(tree.tree_)})

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        def loss(settings: Settings) -> np.ndarray:
            forest: Any = self._fit_settled(job, train, settings).part
            return validation_losses([part_answers(forest, job.features, valid.coded)], valid, 1, job.aim)

        climb = Climb(self._filled(_USUAL), loss, lambda: job.out_of_time)
        for name, ladder in (("depth", _DEPTHS), ("min_samples_leaf", _LEAF_SIZES)):
            if name in climb.best:
                climb.along(name, ladder)
        return self._fit_settled(job, train, climb.best)


def _impurity_by_depth(tree: Any) -> list[float]:
    """What the greedy search lowers, as it stands when the tree is cut at each depth."""
    depths, is_leaf = tree.compute_node_depths() - 1, tree.children_left < 0
    shares = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    ended = np.bincount(depths, shares * is_leaf).cumsum()
    return (ended + np.bincount(depths, shares * ~is_leaf)).tolist()


@dataclass(kw_only=True, eq=False, repr=False)
class CARTClassifier(Classifying, _CART):
    """A CART tree. `depth` and `min_samples_leaf` are chosen on validation rows unless given."""


@dataclass(kw_only=True, eq=False, repr=False)
class CARTRegressor(TableRegressor, _CART):
    """A CART tree under squared error. See `CARTClassifier`."""
