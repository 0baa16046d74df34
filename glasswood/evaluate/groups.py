"""A model's scores in each group of rows, and how each group compares with the largest."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glasswood.columns.cells import exact_number
from glasswood.evaluate.scoring import Answered, Scoring
from glasswood.evaluate.uncertainty import Interval, bootstrap_intervals, ratio_interval, share_interval

_MOST_GROUPS = 50
_MOST_NUMBERS = 20
_BANDS = 5
_POOLED = " smaller groups)"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Group:
    column: str
    group: str | None
    """The cell, a band such as `18 to 25`, or a count of small groups. None for missing."""
    rows: int
    is_largest: bool
    """Of the named groups: missing cells and pooled groups are nobody to compare with."""
    metrics: dict[str, float]
    intervals: dict[str, Interval | None]
    ratios: dict[str, float]
    """Each metric over that of the column's largest group, where both are sizes and that one is not 0."""
    ratio_intervals: dict[str, Interval | None]


def score_groups(column: str, cells: np.ndarray, answered: Answered, scoring: Scoring) -> list[Group]:
    """`cells` holds each row's text, or None."""
    counted = answered.weights > 0
    members = _members(cells[counted])
    answered = answered.take(counted)
    measured = {name: _measure(answered.take(rows), scoring) for name, rows in members.items()}
    named = [name for name in members if name is not None and not name.endswith(_POOLED)]
    largest = measured[max(named or members, key=lambda name: len(members[name]))]
    groups = []
    for name, rows in members.items():
        own = measured[name]
        ratios = {
            metric: _ratio(*own[metric], *largest[metric]) if own is not largest else (1.0, None)
            for metric in own
            if metric in largest and largest[metric][0] > 0 and own[metric][0] >= 0
        }
        groups.append(Group(column, name, len(rows), own is largest, *_parted(own), *_parted(ratios)))
    return groups


Estimates = dict[str, tuple[float, Interval | None]]


def _parted(found: Estimates) -> tuple[dict[str, float], dict[str, Interval | None]]:
    return {name: each[0] for name, each in found.items()}, {name: each[1] for name, each in found.items()}


def _ratio(
    top: float, of_top: Interval | None, bottom: float, of_bottom: Interval | None
) -> tuple[float, Interval | None]:
    return top / bottom, of_top and of_bottom and ratio_interval(top, of_top, bottom, of_bottom)


def _measure(answered: Answered, scoring: Scoring) -> Estimates:
    def figures(rows: np.ndarray) -> dict[str, float]:
        some = answered.take(rows)
        found = scoring.scores(some.answers, some.targets, some.weights)
        found.pop("precision", None)  # it is 0 there if no row is flagged
        if len(scoring.classes) <= 2:
            predicted = some.answers[:, scoring.positive or 0]
            found["mean_predicted"] = float(np.average(predicted, weights=some.weights))
        if not scoring.classes:
            found["mean_observed"] = float(np.average(some.targets, weights=some.weights))
        return found

    found = {
        name: (figure, interval and _possible(name, interval, scoring))
        for name, (figure, interval) in bootstrap_intervals(figures, len(answered.targets)).items()
    }
    for name, (holds, among) in _shares(answered, scoring).items():
        if among.any():
            share = float(np.average(holds[among], weights=answered.weights[among]))
            found[name] = share, share_interval(share, answered.weights[among])
    return found


def _shares(answered: Answered, scoring: Scoring) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The metrics that are shares: which rows count toward each, and among which."""
    if not scoring.classes:
        return {}
    labels, everyone = scoring.labels(answered.answers), np.ones(len(answered.targets), bool)
    shares = {"accuracy": (labels == answered.targets, everyone)}
    if scoring.positive is not None:
        flagged, is_positive = labels == scoring.positive, answered.targets == scoring.positive
        shares |= {
            "mean_observed": (is_positive, everyone),
            "flagged": (flagged, everyone),
            "precision": (is_positive, flagged),
            "recall": (flagged, is_positive),
            "false_positive_rate": (flagged, ~is_positive),
        }
    return shares


def _possible(metric: str, interval: Interval, scoring: Scoring) -> Interval:
    """Within the values that the metric can take."""
    is_signed = not scoring.classes and metric in ("r2", "mean_predicted", "mean_observed")
    is_bounded = metric != "log_loss" if scoring.classes else metric == "r2"
    low, high = interval
    return low if is_signed else max(low, 0.0), min(high, 1.0) if is_bounded else high


def _members(cells: np.ndarray) -> dict[str | None, np.ndarray]:
    """Each group's rows. Numbers and dates come in order, and names by their sizes."""
    counts = Counter(cell for cell in cells.tolist() if cell is not None)
    if (ordered := _in_order(counts)) is not None:
        named = _bands(ordered, counts)
    else:
        names = sorted(counts, key=lambda name: (-counts[name], name))
        small = names[_MOST_GROUPS - 1 :] if len(names) > _MOST_GROUPS else []
        named = {name: name for name in names} | dict.fromkeys(small, f"({len(small):,}{_POOLED}")
    rows: dict[str | None, list[int]] = {name: [] for name in (*named.values(), None)}
    for row, cell in enumerate(cells.tolist()):
        rows[named.get(cell)].append(row)
    return {name: np.array(own) for name, own in rows.items() if own}


def _in_order(texts: Collection[str]) -> list[str] | None:
    if all(_DATE.match(text) for text in texts):
        return sorted(texts)
    numbers = {text: number for text in texts if (number := exact_number(text)) is not None}
    return sorted(numbers, key=numbers.__getitem__) if len(numbers) == len(texts) else None


def _bands(texts: list[str], counts: Counter[str]) -> dict[str, str]:
    """Each text's group: itself if there are few, or else one of some bands with about as many rows."""
    if len(texts) <= _MOST_NUMBERS:
        return {text: text for text in texts}
    sizes = np.array([counts[text] for text in texts])
    bands = (sizes.cumsum() - sizes / 2) * _BANDS // sizes.sum()
    starts = [0, *(np.flatnonzero(np.diff(bands)) + 1).tolist(), len(texts)]
    return {
        text: texts[start] if end - start == 1 else f"{texts[start]} to {texts[end - 1]}"
        for start, end in pairwise(starts)
        for text in texts[start:end]
    }
