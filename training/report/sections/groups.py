"""The scores of each group of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.cli.scores import group_metrics
from glasswood.columns.kinds import RARE, Feature
from glasswood.columns.wording import in_own_units
from glasswood.evaluate.groups import Group, score_groups
from glasswood.evaluate.scoring import Answered, Scoring
from glasswood.predict.model import Model
from training.report.evidence import Evidence
from training.report.sections.effects import first_features

_MOST_CATEGORIES = 12


@dataclass(frozen=True)
class GroupTable:
    column: str
    groups: list[Group]
    largest: Group
    metrics: list[str]
    compared: str
    """The metric whose ratio to the largest group's is shown."""


def group_tables(model: Model, evidence: Evidence, ranked: Sequence[tuple[str, float]]) -> list[GroupTable]:
    rows, tables = evidence.rows, []
    answered = Answered(evidence.answers, rows.targets, rows.weights)
    for column, cells in (evidence.by or _main_column(model, rows.coded, ranked)).items():
        groups = score_groups(column, cells, answered, Scoring.of(model.manifest))
        largest = next(group for group in groups if group.is_largest)
        tables.append(GroupTable(column, groups, largest, *group_metrics(largest.metrics)))
    return tables


def _main_column(
    model: Model, coded: np.ndarray, ranked: Sequence[tuple[str, float]]
) -> dict[str, np.ndarray]:
    """The most important column that has a few categories, or else the most important number."""
    firsts, features = first_features(model), model.stored.features
    places = [firsts[name] for name, _ in ranked if name in firsts]
    few = [place for place in places if 1 < len(features[place].categories or ()) <= _MOST_CATEGORIES]
    numbers = [place for place in places if _is_plain_number(features[place])]
    for place in few or numbers:
        values, rows = np.unique(coded[:, place], return_inverse=True)
        texts = np.array([_text(features[place], value) for value in values.tolist()], object)
        return {features[place].column_name: texts[rows]}
    return {}


def _is_plain_number(feature: Feature) -> bool:
    return feature.categories is None and not (feature.field or feature.is_time_of_day or feature.unit)


def _text(feature: Feature, value: float) -> str | None:
    if np.isnan(value):
        return None
    if feature.categories is None:
        return in_own_units(feature, value)
    return feature.categories[int(value)] if value > RARE else "(rare or unseen)"
