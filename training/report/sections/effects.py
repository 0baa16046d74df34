"""How the answer moves with each main column: its partial dependence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasswood.columns.kinds import RARE, Feature
from glasswood.columns.wording import clock_text, in_own_units
from glasswood.predict.classes import label_text
from glasswood.predict.model import Model
from training.distillation.lessons import mixed
from training.report.plots import Axis, Plot, colour
from training.rows import Rows

_MOST_COLUMNS = 6
_MOST_ROWS = 400
_MOST_CLASSES = 5
_MOST_CATEGORIES = 10
_FIELD_TITLES = {
    "month": "month",
    "day": "day of the month",
    "weekday": "weekday, from Monday as 0",
    "hour": "hour",
}
_LEVELS = np.linspace(0.01, 0.99, 25)


@dataclass(frozen=True)
class Effect:
    feature: Feature
    outputs: list[str]
    """The classes that are shown; none for a regression."""
    values: np.ndarray
    """The numbers that the column was set to, in its own units."""
    curves: np.ndarray
    """[values, outputs]: the mean answer at each."""
    named: dict[str, list[float]]
    """The same for each common category, and for a missing cell."""
    plot: Plot | None = None


def effects(model: Model, rows: Rows, ranked: Sequence[tuple[str, float]]) -> list[Effect]:
    """For the most important columns and every constrained one. Free text has no order, and no curve."""
    manifest, firsts = model.manifest, first_features(model)
    main = [name for name, size in ranked if size > 0 and name in firsts][:_MOST_COLUMNS]
    main += [
        name for name, _ in ranked if name in manifest.directions and name in firsts and name not in main
    ]
    if manifest.positive is None:
        shown = np.argsort(np.negative(manifest.profiles.target), kind="stable")[:_MOST_CLASSES].tolist()
    else:
        shown = [manifest.positive]
    found = [_effect(model, rows, firsts[name], shown) for name in main]
    if not (curves := [effect.curves.ravel() for effect in found if len(effect.values)]):
        return found
    # One scale for all, so that a steeper curve is a stronger effect.
    scale = Axis.around("mean probability" if manifest.classes else "mean prediction", *curves)
    if manifest.classes:
        scale = replace(scale, labels=tuple(f"{100 * tick:.4g}%" for tick in scale.ticks))
    return [replace(effect, plot=_plot(effect, scale)) if len(effect.values) else effect for effect in found]


def first_features(model: Model) -> dict[str, int]:
    """By column, the feature that is its number, its category or its day."""
    return {
        feature.column_name: place
        for place, feature in enumerate(model.stored.features)
        if feature.role == "cell" and feature.field in (None, "days")
    }


def _effect(model: Model, rows: Rows, place: int, shown: list[int]) -> Effect:
    """A date's is that of the calendar field which moves the answer most."""
    features = model.stored.features
    if features[place].field is None:
        return _of_feature(model, rows, place, shown)
    fields = [at for at, each in enumerate(features) if each.field and each.column == features[place].column]
    found = (_of_feature(model, rows, at, shown) for at in fields)
    return max(found, key=lambda effect: effect.curves.std(axis=0).sum() if len(effect.values) else 0)


def _of_feature(model: Model, rows: Rows, place: int, shown: list[int]) -> Effect:
    feature, cells, rng = model.stored.features[place], rows.coded[:, place], np.random.default_rng(0)
    some = rng.permutation(len(rows))[:_MOST_ROWS]

    def mean_answer(is_donor: np.ndarray) -> list[float]:
        """Each row takes the column's cell, and all that is derived from it, from one of the donors."""
        donors = np.repeat(some[:, None], len(model.columns), axis=1)
        donors[:, feature.column] = rng.choice(np.flatnonzero(is_donor), len(some))
        answers = model.run(mixed(model.stored.encoder, rows.coded, donors))["answer"]
        return np.average(answers, axis=0, weights=rows.weights[some])[shown].tolist()

    present, grid, named = cells[~np.isnan(cells)], np.empty(0, np.float32), {}
    if feature.categories is not None:
        codes, counts = np.unique(present[present > RARE], return_counts=True)
        commonest = codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        named = {feature.categories[int(code)]: mean_answer(cells == code) for code in commonest}
    elif len(present):
        grid = np.unique(np.quantile(present, _LEVELS, method="nearest"))
    if len(present) < len(cells):
        named["(missing)"] = mean_answer(np.isnan(cells))
    if feature.field and len(grid):  # all dates near the value, so that their other fields average out
        cells = np.where(np.isnan(cells), np.nan, grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, cells)])
    return Effect(
        feature,
        [label_text(model.classes[output]) for output in shown] if model.classes else [],
        grid.astype(np.float64) + feature.offset,
        np.array([mean_answer(cells == value) for value in grid]),
        named,
    )


def _plot(effect: Effect, scale: Axis) -> Plot:
    feature = effect.feature
    title = _FIELD_TITLES.get(feature.field or "", feature.unit or "")
    axis = Axis.around(title, effect.values, whole=not (effect.values % 1).any())
    if feature.field == "days":
        roomy = axis.ticks[1:-1:2] or axis.ticks[:1]  # a date is too wide for every tick, or the last
        labels = (in_own_units(feature, tick - feature.offset) * (tick in roomy) for tick in axis.ticks)
        axis = replace(axis, labels=tuple(labels))
    elif feature.is_time_of_day:
        axis = replace(axis, labels=tuple(clock_text(tick) if tick <= 24 else "" for tick in axis.ticks))
    plot = Plot(axis, scale)
    for at, curve in enumerate(effect.curves.T):
        plot.points(effect.values, curve, colour(at), effect.outputs[at] if len(effect.outputs) > 1 else "")
    return plot
