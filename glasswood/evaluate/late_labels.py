"""Scores what a server answered against labels that came later."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from glasswood.errors import InputError, quoted
from glasswood.evaluate.comparison import Comparison, class_order, compare_answers
from glasswood.evaluate.log import Logged, read_log
from glasswood.evaluate.rows import target_name
from glasswood.evaluate.scoring import Answered, Scoring
from glasswood.evaluate.summary import summarise
from glasswood.predict.model import Model
from glasswood.store.paths import Folder
from glasswood.store.stored import parse_manifest
from glasswood.store.versions import MANIFEST_FILE, list_versions, locate
from glasswood.tables import ReadOptions
from glasswood.tables.labelled import Labelled, read_labelled
from glasswood.tables.storage import Source

Key = tuple[str | None, ...]

_WHOLE = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class LabelFile:
    source: Source
    options: ReadOptions
    on: Sequence[str]
    """The columns that it shares with the log."""
    target: str | None
    weight: str | None


@dataclass(frozen=True)
class ScoredLog:
    labels_name: str
    notes: list[str]
    versions: list[dict[str, Any]]
    """One for each version's served rows, and one for its shadow rows."""
    comparisons: dict[tuple[int, int], Comparison]
    """By the shadow's version and the served one."""

    def as_json(self) -> dict[str, Any]:
        """The totals are of served rows."""
        served = [each for each in self.versions if not each["shadow"]]
        counts = ("rows", "rows_without_label", "rows_with_errors")
        return {name: sum(each[name] for each in served) for name in counts} | {
            "versions": self.versions,
            "comparisons": [
                {"version": shadow, "other_version": other} | asdict(found)
                for (shadow, other), found in self.comparisons.items()
            ],
        }


@dataclass(frozen=True)
class _Joined:
    """One version's rows that have an answer and a label."""

    log: Logged
    rows: np.ndarray
    """Their places in the log."""
    answered: Answered
    summary: dict[str, Any]


def evaluate_log(
    model: Model, folder: Folder, log: Source, file: LabelFile, by: Sequence[str], threshold: float | None
) -> ScoredLog:
    """`folder` is what `model` was loaded from. If it is one version's, only that version is scored."""
    is_one_version, scoring = (folder / MANIFEST_FILE).exists(), Scoring.of(model.manifest, threshold)

    @cache
    def scoring_of(version: int) -> Scoring | None:
        if is_one_version:
            return scoring if version == model.version else None
        if version not in list_versions(folder):
            return scoring  # it was deleted, and the current one is the best guess
        return Scoring.of(parse_manifest((locate(folder, version) / MANIFEST_FILE).read_bytes()), threshold)

    logs = read_log(log, model.name, scoring_of, file.on, by)
    labels = read_labelled(
        file.source,
        file.options,
        columns=(),
        missing=model.manifest.missing,
        target=target_name(model.manifest, file.target),
        classes=model.classes,
        weight=file.weight,
        keep=[*file.on, *(name for name in by if name not in logs[0].cells)],
    )
    places = _label_places(labels, file.on)
    joined = [_join(each, labels, places, scoring, file.on, by) for each in logs]
    if not any(len(each.rows) for each in joined):
        logged = next((key for each in logs for key in _keys(each.cells, file.on) if None not in key), ())
        raise InputError(
            f"no logged answer has a label: {quoted(list(file.on))} is {quoted(list(logged))} in the log, "
            f"for example, and {quoted(list(next(iter(places), ())))} in {labels.name}"
        )
    comparisons = {
        (shadow.log.version, served.log.version): found
        for shadow, served in product(joined, joined)
        if shadow.log.shadow and not served.log.shadow and (found := _paired(shadow, served))
    }
    return ScoredLog(labels.name, labels.notes, [each.summary for each in joined], comparisons)


def _keys(cells: Mapping[str, np.ndarray], on: Sequence[str]) -> list[Key]:
    """Compared exactly, as text, except that a spreadsheet's or pandas' 17.0 is 17."""

    def plain(text: str | None) -> str | None:
        return whole[1] if text and (whole := _WHOLE.fullmatch(text)) else text

    return list(zip(*(map(plain, cells[name]) for name in on), strict=True))


def _label_places(labels: Labelled, on: Sequence[str]) -> dict[Key, int]:
    places: dict[Key, int] = {}
    for row, key in enumerate(_keys(labels.kept, on)):
        if None not in key and labels.targets[places.setdefault(key, row)] != labels.targets[row]:
            raise InputError(
                f"{labels.name} has different labels where {quoted(list(on))} is {quoted(list(key))}; keep "
                "one, or add the column that tells them apart with another --on"
            )
    return places


def _join(
    log: Logged,
    labels: Labelled,
    places: Mapping[Key, int],
    of_labels: Scoring,
    on: Sequence[str],
    by: Sequence[str],
) -> _Joined:
    scoring = log.scoring
    found = np.array([places.get(key, -1) for key in _keys(log.cells, on)])
    has_answer = ~np.isnan(log.answers).any(axis=1)
    rows = np.flatnonzero(has_answer & (found >= 0) & (labels.weights[found] > 0))
    targets = labels.targets[found[rows]]
    order = np.array(class_order(of_labels, scoring))
    answered = Answered(
        log.answers[rows], order[targets] if scoring.classes else targets, labels.weights[found[rows]]
    )
    summary: dict[str, Any] = {
        "version": log.version,
        "shadow": log.shadow,
        "rows": len(rows),
        "rows_without_label": int((has_answer & (found < 0)).sum()),
        "rows_with_errors": int((~has_answer).sum()),
        "repeated_rows": len(rows) - len(np.unique(found[rows])),
    }
    groups = {
        name: log.cells[name][rows] if name in log.cells else labels.kept[name][found[rows]] for name in by
    }
    summary |= summarise(answered, scoring, groups) if len(rows) else {"metrics": {}}
    return _Joined(log, rows, answered, summary)


def _paired(shadow: _Joined, served: _Joined) -> Comparison | None:
    """The shadow against the served version, on the calls that both answered."""
    place = {call: place for place, call in enumerate(served.log.calls[served.rows])}
    others = np.array([place.get(call, -1) for call in shadow.log.calls[shadow.rows]], int)
    if not (others >= 0).any():
        return None
    own, other = shadow.answered.take(others >= 0), served.answered.take(others[others >= 0])
    scorings = shadow.log.scoring, served.log.scoring
    return compare_answers(own.answers, other.answers, own.targets, own.weights, *scorings)
