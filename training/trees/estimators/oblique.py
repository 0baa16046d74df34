"""What the TAO estimators share: their common parameters, and the search for those left at "auto"."""

import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from glasswood.backends.reference.runner import part_answers
from training.base.job import Fit, Job
from training.base.limits import Limit, either, number, one_of, whole
from training.rows import Rows
from training.threads import one_blas_thread
from training.trees.engine.tao import TreeSettings
from training.trees.ensembles.plan import Ensemble, Recipe, Run, TreeData
from training.trees.estimators.forest import AUTO, SearchingEstimator, or_auto
from training.trees.matrices import Standardiser, has_skewed_numbers, looks_like_pixels
from training.trees.search import Climb, Settings, validation_losses

_DEEPEST = 20
_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_LEAF_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_CONSERVATIVE_PENALTY = 3.0
_MOST_SEARCH_ROWS = 60_000
_SEARCH_SHARE_OF_TIME = 0.4
_USUAL_TRIALS = 10
_FEWEST_ROWS_FOR_THREADS = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class ObliqueEstimator(SearchingEstimator):
    """docs/forests.md describes every parameter."""

    _limits: ClassVar[Mapping[str, Limit]] = {
        "depth": or_auto(whole(1, _DEEPEST)),
        "penalty": or_auto(number(0, 1e9)),
        "mode": one_of("free", "guarded", "conservative", AUTO),
        "scaling": one_of("standard", "log", "global", AUTO),
        "max_features": number(1e-4, 1),
        "sweeps": whole(1, 10_000),
        "n_jobs": either(
            ("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0),
            one_of(None),
        ),
        "criterion": one_of("error", "brier", AUTO),
        "leaves": one_of("constant", "linear"),
        "leaf_penalty": or_auto(number(0, 1e9)),
        "n_estimators": whole(1, 10_000),
        "subsample": number(0.01, 1),
        "learning_rate": number(1e-4, 2),
        "tree_per_class": one_of(True, False),
        "n_forests": whole(1, 1000),
        "passes": whole(0, 1000),
    }
    _levels_short_of_log_rows: ClassVar[int] = 3
    """The usual depth is log₂(rows) less this."""
    _usual_penalty: ClassVar[float] = 0.1
    _overfits_when_deep: ClassVar[bool] = False

    depth: int | str = AUTO
    penalty: float | str = AUTO
    mode: str = AUTO
    scaling: str = AUTO
    max_features: float = 0.7

    @abstractmethod
    def _train(self, data: TreeData, recipe: Recipe, run: Run) -> Ensemble: ...

    @abstractmethod
    def _steps(self, recipe: Recipe) -> int:
        """How often `_train` reports progress."""

    @abstractmethod
    def _trial(
        self, train: TreeData, valid: TreeData, recipe: Recipe, run: Run
    ) -> tuple[list[Ensemble], int]:
        """A cheap stand-in for `_train`: a few members, and how many such the real model averages."""

    def _usual(self, job: Job, rows: Rows) -> Settings:
        """Where a search starts, and what is used if there are too few rows for one."""
        conservative = self.mode == "conservative"
        depth = round(np.log2(len(rows))) - self._levels_short_of_log_rows
        # Every class needs a leaf.
        depth = max(depth, int(np.ceil(np.log2(job.n_classes or 2))) + 1)
        return {
            "depth": min(depth, _DEEPEST),
            "penalty": _CONSERVATIVE_PENALTY if conservative else self._usual_penalty,
            "mode": "free",
            "scaling": "global" if looks_like_pixels(job.features, rows.coded) else "standard",
            "criterion": "error",
            "leaf_penalty": 1.0,
        }

    def _recipe(self, settings: Mapping[str, Any]) -> Recipe:
        given = self.get_params(deep=False) | dict(settings)
        tree = TreeSettings(
            int(given["depth"]),
            float(given["penalty"]),
            given["sweeps"],
            given["mode"],
            float(self.max_features),
        )
        return Recipe(
            tree,
            linear_leaves=given.get("leaves") == "linear",
            fit_shares=given.get("criterion") == "brier",
            **{field.name: given[field.name] for field in fields(Recipe) if field.name in given},
        )

    def _standardiser(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Standardiser:
        given = self.get_params(deep=False) | dict(settings)
        return Standardiser.of(job, rows, given["scaling"], given.get("leaves") == "linear")

    def _run(self, job: Job, advance: Any = None) -> Run:
        return Run(job.seed, getattr(self, "n_jobs", -1), job.deadline, advance)

    def _fit_settled(self, job: Job, rows: Rows, settings: Mapping[str, Any]) -> Fit:
        chosen = dict(settings) or self._filled(self._usual(job, rows))
        standardiser = self._standardiser(job, rows, chosen)
        recipe = self._recipe(chosen)
        with job.progress(f"Fitting {len(rows):,} rows", self._steps(recipe)) as advance, one_blas_thread:
            ensemble = self._train(standardiser.data(rows), recipe, self._run(job, advance))
        return Fit(standardiser.freeze(ensemble), chosen, {"training": ensemble.curve}, job.out_of_time)

    def _search(self, job: Job, train: Rows, valid: Rows) -> Fit:
        return self._fit_settled(job, train, self._choose(job, train, valid))

    def _choose(self, job: Job, train: Rows, valid: Rows) -> Settings:
        sample, deadline = train.sample(_MOST_SEARCH_ROWS, job.seed), job.deadline
        if deadline is not None:
            deadline -= (1 - _SEARCH_SHARE_OF_TIME) * (deadline - time.monotonic())
        run = Run(job.seed, self._run(job).n_jobs if len(sample) >= _FEWEST_ROWS_FOR_THREADS else 1, deadline)

        @lru_cache(maxsize=2)
        def prepared(scaling: Any) -> tuple[Standardiser, TreeData, TreeData]:
            standardiser = self._standardiser(job, sample, {"scaling": scaling})
            return standardiser, standardiser.data(sample), standardiser.data(valid)

        with job.progress("Choosing settings", _USUAL_TRIALS) as advance, one_blas_thread:

            def loss(settings: Settings) -> np.ndarray:
                standardiser, learned, judged = prepared(settings.get("scaling", self.scaling))
                members, averaged = self._trial(learned, judged, self._recipe(settings), run)
                forests = map(standardiser.freeze, members)
                answers = [part_answers(forest, job.features, valid.coded) for forest in forests]
                advance(", ".join(f"{name} {value}" for name, value in settings.items()))
                return validation_losses(answers, valid, averaged, job.aim)

            climb = Climb(self._filled(self._usual(job, sample)), loss, run.out_of_time)
            self._climb(climb, job, sample)
        if "depth" in climb.best:  # More rows bear a deeper tree.
            extra = round(np.log2(len(train) / len(sample)) / 2)
            return climb.best | {"depth": min(climb.best["depth"] + extra, _DEEPEST)}
        return climb.best

    def _climb(self, climb: Climb, job: Job, rows: Rows) -> None:
        def attempt(standard_errors: float = 0.0, **changes: Any) -> bool:
            """The first change is the point; the others go with it, where they are open."""
            open_changes = {name: changes[name] for name in changes if name in climb.best}
            return next(iter(changes)) in climb.best and climb.attempt(open_changes, standard_errors)

        if climb.best.get("scaling") == "standard" and has_skewed_numbers(job.features, rows.coded):
            attempt(scaling="log")
        attempt(criterion="brier")
        if self._overfits_when_deep:
            # Past the depth where rows run out, a step changes little; a leap gets off that plateau.
            attempt(depth=max(climb.best.get("depth", 1) // 2, 1), penalty=10 * self._usual_penalty)
        depth, penalty = climb.best.get("depth", 1), climb.best.get("penalty")
        # The modes' errors differ widely row by row, so a few rows can swing the choice. On numbers alone,
        # where oblique splits usually win, leaving them takes clear evidence.
        evidence = 0.0 if any(feature.categories for feature in job.features) else 2.0
        deeper = min(depth + 1, _DEEPEST)
        if attempt(evidence, mode="conservative", penalty=_CONSERVATIVE_PENALTY, depth=deeper):
            # It may have won by its extra level alone, so the free mode gets a deeper try too.
            attempt(mode="free", penalty=penalty, depth=min(depth + 2, _DEEPEST))
        deepest = min(int(np.log2(len(rows))) + 2, _DEEPEST)
        ladders: dict[str, Any] = {
            "depth": sorted({1, *range(2 - climb.best.get("depth", 0) % 2, deepest + 1, 2)}),
            "penalty": _PENALTIES,
            "leaf_penalty": _LEAF_PENALTIES,
        }
        for name, ladder in ladders.items():
            if name in climb.best:
                climb.along(name, ladder)
