"""What `auto` tries, and in what order. Nothing here depends on more than a table's size and the job."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from glasswood.model.part import Part
from training.auto.narrowing import has_crossings
from training.base.job import Job

_SEARCH_ROWS = 1000  # with fewer, validation rows are too few to choose settings on
_MANY_ROWS = 8000
_MOST_BOOSTED_CLASSES = 10
_SIZE_SETTINGS = {
    "dtn-s": "epochs",
    "fao": "n_forests",
    "gb-tao": "n_estimators",
    "hist-gb": "n_estimators",
    "bagged-tao": "n_estimators",
}


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    model: str
    """As `--model` names it."""
    settings: dict[str, Any] = field(default_factory=dict)
    share: float = 0.1
    """Of the time limit, what its first fit may take at most."""
    searches: bool = False
    """Whether its first fit chooses settings, or where to stop, on the validation rows."""
    narrows: bool = False
    """Whether it tells which features matter, for the candidates that follow it."""
    features: tuple[str, ...] | None = None
    """The only ones that it reads; None for all."""
    crossings: bool = False
    """Whether it reads the target means of several columns together."""

    def narrowed(self, features: tuple[str, ...]) -> "Candidate":
        name = f"{self.name} on {len(features)} feature{'s' * (len(features) > 1)}"
        settings = self.settings | ({"max_features": 0.7} if "max_features" in self.settings else {})
        return replace(self, name=name, settings=settings, features=features)

    def sized_as(self, part: Part, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings for a fit of this size, which is smaller than was asked for if time ran out."""
        members = len(part.member_weights)
        if self.model == "fao":
            return settings | {"n_forests": max(members // settings["n_estimators"], 1)}
        if self.model == "hist-gb":  # it gives its own rounds, which may be of several trees
            return settings
        return settings | {"n_estimators": members} if "n_estimators" in settings else settings

    def grown(self, settings: dict[str, Any], factor: float) -> dict[str, Any]:
        """The settings for a fit that takes `factor` times as long, but no longer than was first asked."""
        name = _SIZE_SETTINGS.get(self.model)
        if name is None:
            return settings
        size = min(settings[name] * factor, self.settings.get(name, math.inf))
        return settings | {name: size if name == "epochs" else int(size)}


def candidates(job: Job, n_rows: int, latency_bound: bool) -> list[Candidate]:
    """A quick one comes first, so that there is soon something to save; the rest go by promise."""
    if job.monotone or job.power:
        return _constrained(job, n_rows, latency_bound)
    return _unconstrained(n_rows, job.n_classes, latency_bound, has_crossings(job.features))


def _constrained(job: Job, n_rows: int, latency_bound: bool) -> list[Candidate]:
    """Those that can be monotone, or keep their answers positive, as the job asks."""
    searches = n_rows >= _SEARCH_ROWS
    histogram = _histogram_boosting(max(n_rows, _SEARCH_ROWS), job.n_classes, has_crossings(job.features))
    # Where there is little to learn, as of claims, an additive model is hard to beat.
    stumps = histogram[1].settings | {"depth": 2, "max_features": 0.5, "min_samples_leaf": 50}
    found = [*histogram, Candidate("histogram boosting of depth 2", "hist-gb", stumps, 0.12, True)]
    found.append(Candidate("DTN ladder" if job.monotone else "DTN-S", "dtn-s", {}, 0.2, searches))
    if not job.monotone:
        others = _unconstrained(n_rows, 0, False, False)
        found += [each for each in others if each.model in ("gb-tao", "fao")]
    if latency_bound:
        few = histogram[1].settings | {"n_estimators": 20, "learning_rate": 0.3}
        found.insert(0, Candidate("20 boosted trees", "hist-gb", few))
    return found


def _unconstrained(n_rows: int, n_classes: int, latency_bound: bool, has_crossings: bool) -> list[Candidate]:
    searches = n_rows >= _SEARCH_ROWS
    # Few terms a split make the trees differ, and are quicker too.
    thresholds = {"mode": "conservative", "scaling": "standard", "penalty": 3.0, "sweeps": 1}
    thresholds |= {"max_features": 0.3 if n_classes else 0.5}
    bagged = thresholds | {"depth": 16, "n_estimators": 60, "subsample": 0.8}
    depth = _boosting_depth(n_rows, n_classes)
    boosted = thresholds | {"depth": depth, "leaf_penalty": 1.0, "learning_rate": 0.2 if depth == 8 else 0.1}
    oblique = {"mode": "free", "n_estimators": 30}
    fao = {"mode": "free", "n_forests": 10, "n_estimators": 5}
    if n_classes:
        found = [
            Candidate("bagged threshold trees", "bagged-tao", bagged | {"criterion": "brier"}, 0.03),
            Candidate("boosted threshold trees", "gb-tao", boosted, 0.11, searches, narrows=True),
            Candidate("DTN-S", "dtn-s", {}, 0.17, searches),
            Candidate("bagged oblique trees", "bagged-tao", oblique, 0.04),
            Candidate("oblique FAO forest", "fao", fao, 0.08),
        ]
    else:
        tilted = boosted | {"penalty": 0.3, "sweeps": 2}
        linear = oblique | {"depth": depth, "leaves": "linear", "penalty": 1.0}
        shallow = oblique | {"depth": 2, "leaves": "linear", "subsample": 0.7}
        found = [
            Candidate("bagged threshold trees", "bagged-tao", bagged, 0.04),
            Candidate("boosted threshold trees", "gb-tao", boosted, 0.1, searches, narrows=True),
            Candidate("bagged oblique trees", "bagged-tao", oblique, 0.2, searches),
            Candidate("boosted tilted trees", "gb-tao", tilted, 0.1, searches),
            Candidate("trees with linear leaves", "bagged-tao", linear, 0.04),
            Candidate("shallow trees with linear leaves", "bagged-tao", shallow, 0.03),
            Candidate("oblique FAO forest", "fao", fao, 0.15, searches),
        ]
    if histogram := _histogram_boosting(n_rows, n_classes, has_crossings):
        # With many rows it takes the place of the boosted threshold trees, which could not finish.
        found[1 : 1 + (n_rows >= _MANY_ROWS)] = histogram
    if not latency_bound:
        return found
    small = [
        Candidate("one tree", "tao", {}, 0.05, searches),
        Candidate("small FAO forest", "fao", {"n_forests": 2, "n_estimators": 4}, 0.1, searches),
    ]
    if n_classes:
        small.append(Candidate("small DTN-S", "dtn-s", {"members": 1, "ramps": 0, "depth": 4}, 0.1))
    return small + found


def _histogram_boosting(n_rows: int, n_classes: int, has_crossings: bool) -> list[Candidate]:
    """Each round has a tree for each class, which is slow to serve where they are many."""
    if n_rows < _SEARCH_ROWS or n_classes > _MOST_BOOSTED_CLASSES:
        return []
    # A split on a set of categories would slow every split of the graph.
    deep = {"max_categories": 1, "learning_rate": 0.06}
    shallow = deep | {"depth": 4, "max_features": 0.3, "subsample": 0.7, "min_samples_leaf": 10}
    found = [
        Candidate("histogram boosting", "hist-gb", deep, 0.12, True),
        Candidate("shallow histogram boosting", "hist-gb", shallow, 0.12, True),
    ]
    if has_crossings:
        random = deep | {"random_thresholds": True, "max_features": 0.3}
        found += [
            Candidate(f"{name} boosting with crossed columns", "hist-gb", own, 0.12, True, crossings=True)
            for name, own in (("histogram", deep), ("random-threshold", random))
        ]
    return found


def _boosting_depth(n_rows: int, n_classes: int) -> int:
    """More rows bear more leaves, and more classes need them."""
    return min(max(round(math.log2(n_rows * max(n_classes, 1)) / 2) - 1, 4), 8)
