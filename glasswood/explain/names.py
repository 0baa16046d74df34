"""A node's name: its level, and what sets its rows apart, as in `high churn: low tenure, plan = monthly`."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence

import numpy as np

from glasswood.columns.kinds import Feature
from glasswood.model.profiles import Trait
from glasswood.store.stored import StoredModel

_LEVELS = ("very low", "low", "average", "high", "very high")
_LEVEL_EDGES = (-1.2, -0.35, 0.35, 1.2)  # from the overall level, in log odds or standard deviations
_CLEAR_MAJORITY = 0.65
_LONGEST_WORD = 40
_AFFIRMATIVE = ("1", "1.0", "true", "yes", "y", "t")


def node_names(model: StoredModel, places: np.ndarray, values: np.ndarray, *, apart: bool) -> list[str]:
    """The names of these distinct nodes, given all nodes' values or outcomes. A name has two traits.

    With `apart`, the nodes are a whole layer, and names that would be alike get a third trait, or else
    their values, or else their ids.
    """
    values = values[places]
    levels, positive = _levels(model, values), model.manifest.positive
    figures = values.max(axis=1) if positive is None else values[:, positive]
    choices = []
    for node, (place, level, figure) in enumerate(zip(places, levels, figures, strict=True)):
        marks = zip(model.nodes.marks[place].tolist(), model.nodes.mark_means[place].tolist(), strict=True)
        traits = [(model.nodes.traits[trait], mean) for trait, mean in marks if trait >= 0]
        words = [
            _trait_words(model.features[trait.feature], trait, mean > trait.mean) for trait, mean in traits
        ]
        form = ".0%" if model.manifest.classes else ",.0f" if 1e3 <= abs(figure) < 1e12 else ".4g"
        exact = f"{level} ({figure:{form}})"
        short = _joined(level, words[:2])
        choices.append([short, _joined(level, words), _joined(exact, words[:2]), f"{short} (node {node})"])
    names = [own[0] for own in choices]
    for attempt in range(1, 4) if apart else ():
        counts = Counter(names)
        names = [own[attempt] if counts[name] > 1 else name for name, own in zip(names, choices, strict=True)]
    return names


def _joined(level: str, words: Sequence[str]) -> str:
    return f"{level}: {', '.join(words)}" if words else level


def _levels(model: StoredModel, values: np.ndarray) -> list[str]:
    manifest, overall = model.manifest, np.array(model.profiles.target)
    classes, subject = [_cut(str(label)) for label in manifest.classes], _cut(manifest.target or "value")
    if len(classes) > 2:
        return [
            f"mostly {classes[first]}"
            if own[first] >= _CLEAR_MAJORITY
            else f"{classes[first]} or {classes[second]}"
            for own, (first, second) in zip(values, np.argsort(-values, axis=1)[:, :2], strict=True)
        ]
    if (positive := manifest.positive) is None:
        last = model.blend.layer_nodes(model.blend.n_layers - 1)
        variance = (
            model.nodes.membership[last].clip(0)
            @ (model.nodes.outcome[last, 0].astype(float) - overall[0]) ** 2
        )
        shifts = (values[:, 0].astype(float) - overall[0]) / (np.sqrt(variance) or 1)
    else:
        shifts = _log_odds(values[:, positive]) - _log_odds(overall[positive])
        if manifest.target is None or classes[positive].casefold() not in _AFFIRMATIVE:
            subject = f"chance of {classes[positive]}"
    return [f"{_LEVELS[bisect(_LEVEL_EDGES, shift)]} {subject}" for shift in shifts]


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = np.clip(shares, 1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))


def _trait_words(feature: Feature, trait: Trait, is_more: bool) -> str:
    name = _cut(feature.name) if feature.role == "cell" else feature.name
    if trait.kind == "missing":
        return f"{_cut(feature.column_name)} {'missing' if is_more else 'given'}"
    if trait.kind == "value" and feature.field == "days":
        return f"{'late' if is_more else 'early'} {name.removesuffix('.days')}"
    if feature.role == "count":
        return f"{'common' if is_more else 'rare'} {name.removeprefix('rows by ')}"
    if trait.kind == "value":
        return f"{'high' if is_more else 'low'} {name}"
    if trait.category < 0 or feature.categories is None:
        return f"{'rare' if is_more else 'common'} {name}"
    return f"{name} {'=' if is_more else '≠'} {_cut(feature.categories[trait.category])}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_WORD else f"{text[: _LONGEST_WORD - 1]}…"
