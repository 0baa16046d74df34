"""Histogram gradient boosting, grown by LightGBM and frozen as a forest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

import msgspec
import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.errors import InputError
from glasswood.evaluate.metric_names import loss_name
from glasswood.model.forest import Forest
from training.base.boosters import boost, booster_matrix
from training.base.directions import KeepingOrder
from training.base.estimator import TableRegressor
from training.base.exposure import ChoosingLoss
from training.base.job import Fit, Job
from training.base.limits import Limit, number, one_of, optional, whole
from training.rows import Rows
from training.threads import one_blas_thread
from training.trees.engine.sweep import Rule
from training.trees.ensembles.plan import TreeData
from training.trees.ensembles.refinement import refining_passes
from training.trees.estimators.forest import AUTO, Classifying, SearchingEstimator, or_auto
from training.trees.lightgbm_trees import convert
from training.trees.matrices import target_units
from training.trees.thaw import Thawed

_USUAL_ROUNDS = 100
_MOST_ROUNDS, _MOST_TREES = 1000, 2000
_PATIENCE = 2.0  # rounds times the learning rate
_LARGEST_LOG_STEP = 3.0  # where the Hessian all but vanishes, a Newton step is no guide
_LEAST_TARGET = 1e-12  # under a log link LightGBM refuses targets that are all 0, as a fold's may be
_MODES = {"conservative": (Rule.CONSERVATIVE, 3.0), "guarded": (Rule.GUARDED, 0.01)}
"""How a pass takes a split's update, and the usual λ for that."""


@dataclass(kw_only=True, eq=False, repr=False)
class _HistogramBoosted(KeepingOrder, SearchingEstimator):
    _limits: ClassVar[Mapping[str, Limit]] = {
        "n_estimators": or_auto(whole(1, 10_000)),
        "learning_rate": number(1e-4, 2),
        "depth": whole(1, 30),
        "max_leaves": whole(2, 4096),
        "min_samples_leaf": whole(1, 10**9),
        "max_features": number(1e-4, 1),
        "subsample": number(0.01, 1),
        "leaf_penalty": number(0, 1e9),
        "max_categories": whole(1, 128),
        "random_thresholds": one_of(True, False),
        "passes": whole(0, 1000),
        "mode": one_of(*_MODES),
        "penalty": optional(number(0, 1e9)),
        "anchor_penalty": number(0, 1e12),
    }

    n_estimators: int | str = AUTO
    learning_rate: float = 0.05
    depth: int = 8
    max_leaves: int = 31
    min_samples_leaf: int = 20
    max_features: float = 0.5
    subsample: float = 1.0
    leaf_penalty: float = 5.0
    max_categories: int = 8
    random_thresholds: bool = False
    passes: int = 0
    mode: str = "conservative"
    penalty: float | None = None
    anchor_penalty: float = 1e5

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        chosen = dict(settings) or self._filled({"n_estimators": _USUAL_ROUNDS})
        return self._boost(job, rows, None, chosen.get("n_estimators", self.n_estimators))

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        if self.n_estimators != AUTO:
            return self._fit_settled(job, train, {})
        return self._boost(job, train, valid, min(_MOST_ROUNDS, _MOST_TREES // max(job.n_classes, 1)))

    def _boost(self, job: Job, train: Rows, valid: Rows | None, most_rounds: int) -> Fit:
        if self.passes and (job.monotone or job.power):
            raise InputError("passes must be 0 in a monotone model, or under a log link")
        center, scale = target_units(train)
        # LightGBM keeps only numbers in order, so a boolean with a direction goes in as one.
        features = [
            replace(feature, categories=None) if feature.column in job.monotone else feature
            for feature in job.features
        ]
        # LightGBM would take a number that is first missing after training for 0.
        fills = np.array([np.median(values) for values in train.coded.T], np.float32)
        fills[[feature.categories is not None for feature in features]] = np.nan

        def prepared(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            matrix = booster_matrix(job.features, rows.coded)
            np.copyto(matrix, fills, where=np.isnan(matrix))
            targets = (rows.targets - center) / scale
            return matrix, np.maximum(targets, _LEAST_TARGET) if job.power else targets, rows.weights

        curves: dict[str, list[float]] = {"training": []} | ({} if valid is None else {"validation": []})

        def kept_rounds() -> int:
            return (
                int(np.argmin(curves["validation"])) + 1
                if curves.get("validation")
                else len(curves["training"])
            )

        def should_stop(losses: dict[str, float]) -> bool:
            for name, loss in losses.items():
                curves[name].append(float(loss))
            return job.out_of_time or len(curves["training"]) - kept_rounds() > _PATIENCE / self.learning_rate

        parameters = self._parameters(job, len(train)) | {"num_iterations": most_rounds}
        judged = None if valid is None else prepared(valid)
        booster = boost(parameters, features, prepared(train), judged, should_stop)
        cut_short, rounds = job.out_of_time, max(kept_rounds(), 1)
        base = np.full(job.n_classes or 1, np.log(scale) if job.power else center)
        forest = convert(booster.dump_model(rounds), features, fills, base, 1.0 if job.power else scale)
        forest = _with_booleans(forest, job.features)
        if job.power:
            forest = replace(forest, leaves=replace(forest.leaves, link="exp"))
        if self.passes and not cut_short:
            forest, cut_short = self._refined(job, forest, train, center, scale), job.out_of_time
        return Fit(
            forest,
            {"n_estimators": rounds},
            {name: curve[:rounds] for name, curve in curves.items()},
            cut_short,
        )

    def _refined(self, job: Job, forest: Forest, rows: Rows, center: float, scale: float) -> Forest:
        thawed = Thawed(forest, job.features, rows.coded, center, scale)
        targets = rows.targets if job.n_classes else (rows.targets - center) / scale
        data = TreeData(thawed.x, np.array(targets), np.array(rows.weights), job.n_classes)
        rule, usual = _MODES[self.mode]
        penalties = usual if self.penalty is None else self.penalty, self.anchor_penalty
        passes = refining_passes(data, thawed.ensemble, rule, *penalties, lambda: job.out_of_time)
        with one_blas_thread, job.progress("Refining", self.passes) as advance:
            for objective in islice(passes, self.passes):
                advance(f"objective {objective:.4g}")
        return thawed.freeze()

    def _parameters(self, job: Job, n_rows: int) -> dict[str, Any]:
        task = {0: "regression", 2: "binary"}.get(job.n_classes, "multiclass")
        form: dict[str, Any] = {"objective": loss_name(job.power) if job.power else task}
        if form["objective"] == "tweedie":
            form["tweedie_variance_power"] = job.power
        if job.power:
            # With steps bounded, Poisson's need no damping, which by default halves the learning rate.
            form |= {"max_delta_step": _LARGEST_LOG_STEP, "poisson_max_delta_step": 1e-3}
        if job.monotone:  # by LightGBM's basic method, whose trees are what `check_monotone` can prove
            form["monotone_constraints"] = [job.monotone.get(feature.column, 0) for feature in job.features]
        return form | {
            "num_class": job.n_classes if task == "multiclass" else 1,
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "num_leaves": self.max_leaves,
            "min_data_in_leaf": min(self.min_samples_leaf, math.ceil(n_rows / 20)),
            "min_data_in_bin": 1 if n_rows < 1000 else 3,
            "feature_fraction_bynode": self.max_features,
            "bagging_fraction": self.subsample,
            "bagging_freq": 1,
            "lambda_l2": self.leaf_penalty,
            "max_cat_threshold": self.max_categories,
            "max_cat_to_onehot": 4 if self.max_categories > 1 else 2**16,
            "extra_trees": bool(self.random_thresholds),
            "seed": job.seed,
        }


def _with_booleans(forest: Forest, features: Sequence[Feature]) -> Forest:
    """A boolean that was read as a number is the indicator of true."""
    terms = (
        msgspec.structs.replace(term, kind="equals", category=1)
        if term.kind == "value" and features[term.feature].categories
        else term
        for term in forest.terms
    )
    return replace(forest, terms=tuple(terms))


@dataclass(kw_only=True, eq=False, repr=False)
class HistogramBoostedClassifier(Classifying, _HistogramBoosted):
    """Boosted trees whose splits read one column. With `n_estimators="auto"`, validation rows end it.

    `passes` of FAO then refine the forest, and may make splits oblique.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class HistogramBoostedRegressor(ChoosingLoss, TableRegressor, _HistogramBoosted):
    """Histogram boosting of a value, under `loss`. See `HistogramBoostedClassifier`."""
