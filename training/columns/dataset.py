"""From a file to the coded rows that `train` fits, with every choice made on the way put into words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from glasswood.columns.arrow_types import filtered
from glasswood.columns.binding import find_column
from glasswood.columns.cells import Missing
from glasswood.columns.coder import Coder
from glasswood.columns.kinds import DEFAULT_MISSING, BooleanColumn, Column, Label, NumberColumn, TimeColumn
from glasswood.errors import InputError, quoted
from glasswood.store.manifest import Task
from glasswood.tables import Batch, ReadOptions, open_table
from glasswood.tables.labelled import read_labelled, read_weights, unlabelled_note
from glasswood.tables.storage import Source
from training.columns import screening
from training.columns.detection import kind_of
from training.columns.infer import make_column
from training.columns.inputs import coarseness_warnings
from training.columns.leaks import telltale_warnings
from training.columns.summary import Line, feature_line
from training.columns.survey import Kind, Survey
from training.columns.target import read_target
from training.rows import Rows

_KEEPING_FLAGS: dict[Kind | None, str] = {"number": "--numeric", "category": "--categorical"}


@dataclass(frozen=True)
class Choices:
    """What the user said about the table."""

    target: str
    task: Task | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    date: Sequence[str] = ()
    text: Sequence[str] = ()
    na: Sequence[str] = ()
    """If any are given, they replace the usual markers of a missing value."""
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    exposure: str | None = None


@dataclass
class Dataset:
    name: str
    target: str
    task: Task
    classes: tuple[Label, ...]
    """Sorted, as scikit-learn has them. Empty for regression."""
    columns: tuple[Column, ...]
    missing: tuple[str, ...]
    rows: Rows
    weight: str | None
    statement: str
    """The task in words."""
    notes: list[str] = field(default_factory=list)
    """What the reader detected."""
    summary: list[Line] = field(default_factory=list)
    """A line for each column of the file."""
    warnings: list[str] = field(default_factory=list)
    directions: dict[str, int] = field(default_factory=dict)
    """1 or -1 by column: the way that the value, or the positive class's probability, must follow it."""
    exposure: str | None = None

    def read_more(self, source: Source, options: ReadOptions) -> tuple[Rows, list[str]]:
        """Another file of the same table, such as validation rows, and the reader's notes on it."""
        more = read_labelled(
            source,
            options,
            columns=self.columns,
            missing=self.missing,
            target=self.target,
            classes=self.classes,
            weight=self.weight,
        )
        return Rows(more.features, more.targets, more.weights, texts=more.texts), more.notes


def read_dataset(source: Source, options: ReadOptions, choices: Choices) -> Dataset:
    with open_table(source, options, [choices.target]) as table:
        names = table.names
        roles = _Roles(choices, names)
        batch = table.read_all(leave_out=roles.dropped - {roles.group, roles.time, roles.weight})
    missing = tuple(choices.na) or DEFAULT_MISSING
    try:
        batch.raise_first()
        dataset = _Builder(batch, roles, Missing(missing), table.typed).build(
            table.name, missing, choices.task
        )
    except InputError as error:
        raise InputError(f"{table.name}: {error}", error.details) from None
    dataset.notes[:0] = table.notes
    dataset.summary += [
        Line(name, "dropped", values="by --drop") for name in roles.dropped - set(batch.cells.column_names)
    ]
    places = {name: place for place, name in enumerate(names)}
    dataset.summary.sort(key=lambda line: places.get(line.column, len(names)))
    return dataset


class _Roles:
    """The choices, with each name as the file spells it."""

    def __init__(self, choices: Choices, names: Sequence[str]) -> None:
        def find(name: str | None, option: str) -> str | None:
            return None if name is None else names[find_column(name, names, option)]

        self.target = names[find_column(choices.target, names, "--target")]
        self.weight = find(choices.weight, "--weight")
        self.group, self.time = find(choices.group, "--group"), find(choices.time, "--time")
        if self.target in (self.weight, self.group, self.time):
            raise InputError(f"the target {quoted(self.target)} cannot also be --weight, --group or --time")
        claimed = {self.target: "--target"}

        def claim(given: Sequence[str], option: str) -> list[str]:
            found = [names[find_column(name, names, option)] for name in given]
            for name in found:
                if claimed.setdefault(name, option) != option:
                    raise InputError(f"column {quoted(name)} is named by both {claimed[name]} and {option}")
            return found

        self.dropped = set(claim(choices.drop, "--drop"))
        self.kinds: dict[str, Kind] = {
            **dict.fromkeys(claim(choices.categorical, "--categorical"), "category"),
            **dict.fromkeys(claim(choices.numeric, "--numeric"), "number"),
            **dict.fromkeys(claim(choices.date, "--date"), "date"),
            **dict.fromkeys(claim(choices.text, "--text"), "text"),
        }
        # A --numeric column may also be the exposure, or have a direction.
        claimed = {name: option for name, option in claimed.items() if option != "--numeric"}
        self.exposure = find(choices.exposure, "--exposure")
        if self.exposure is not None:
            self.kinds |= dict.fromkeys(claim([self.exposure], "--exposure"), "number")
        self.directions = dict.fromkeys(claim(choices.increasing, "--increasing"), 1)
        self.directions |= dict.fromkeys(claim(choices.decreasing, "--decreasing"), -1)


class _Builder:
    def __init__(self, batch: Batch, roles: _Roles, markers: Missing, typed: Collection[str]) -> None:
        self._typed = typed
        self._batch, self._roles, self._markers = batch, roles, markers
        self._summary: list[Line] = []
        self._warnings: list[str] = []
        if not len(batch):
            raise InputError("there are no rows to learn from")
        self._labelled = Survey(roles.target, batch.cells[roles.target], markers, batch.style).present
        if not self._labelled.any():
            raise InputError(f"the target {quoted(roles.target)} is missing in every row")
        self._row_numbers = np.flatnonzero(self._labelled)
        self._cells = batch.cells if self._labelled.all() else filtered(batch.cells, self._labelled)

    def build(self, name: str, missing: tuple[str, ...], task: Task | None) -> Dataset:
        roles = self._roles
        labels = self._survey(roles.target)
        target = read_target(labels, task, typed=roles.target in self._typed)
        self._summary.append(Line(roles.target, "target"))
        self._warnings += labels.spelling_remarks() if target.classes else coarseness_warnings(target.targets)
        columns = tuple(
            filter(None, (self._column(n) for n in self._cells.column_names if n != roles.target))
        )
        if not columns:
            why = "; ".join(f"{quoted(line.column)} is {line.values}" for line in self._summary[1:6])
            raise InputError(f"no column is left to learn from ({why or 'the target is the only one'})")

        self._check_directions(columns)

        # By what the columns remember, so that these rows are read as they will be when they are scored.
        coded = Coder(columns, missing).code(self._cells, style=replace(self._batch.style, basis="assumed"))
        if coded.has_problems:
            bad = coded.problems[0]
            raise InputError(f"row {self._row_numbers[bad.row]} (from 0), {bad.message}")
        weights = read_weights(self._batch, roles.weight, self._markers, self._labelled)[self._labelled]
        if not weights.any():
            raise InputError("every weight is zero")
        rows = Rows(coded.features, target.targets, weights, self._groups(), self._times(), coded.texts)
        unlabelled = len(self._batch) - len(rows)
        return Dataset(
            name=name,
            target=roles.target,
            task=target.task,
            classes=target.classes,
            columns=columns,
            missing=missing,
            rows=rows,
            weight=roles.weight,
            statement=target.statement,
            notes=[unlabelled_note(unlabelled, roles.target)] if unlabelled else [],
            summary=self._summary,
            warnings=self._warnings + telltale_warnings(columns, rows),
            directions=roles.directions,
            exposure=roles.exposure,
        )

    def _check_directions(self, columns: Sequence[Column]) -> None:
        ordered = {
            each.name for each in columns if isinstance(each, NumberColumn | BooleanColumn | TimeColumn)
        }
        for line in self._summary:
            if line.column in self._roles.directions.keys() - ordered:
                option = "--increasing" if self._roles.directions[line.column] > 0 else "--decreasing"
                found = (
                    f"left out: {line.values}" if line.kind == "dropped" else f"read as a {line.kind} column"
                )
                raise InputError(
                    f"{option} needs a number, a boolean or a time, and {quoted(line.column)} is {found}"
                )

    def _survey(self, name: str) -> Survey:
        return Survey(
            name,
            self._cells[name],
            self._markers,
            self._batch.style,
            self._row_numbers,
            typed=name in self._typed,
        )

    def _column(self, name: str) -> Column | None:
        """The column as the model will read it, or None if it is left out."""
        roles, survey = self._roles, self._survey(name)
        kind = roles.kinds.get(name)
        if name in roles.dropped or (kind is None and name in (roles.weight, roles.group)):
            role = "weight" if name == roles.weight else "group" if name == roles.group else "time"
            self._summary.append(Line(name, role, values="not a feature"))
            return None
        if kind is None:
            reason = screening.plain_reason_to_drop(survey)
            if reason is None:
                kind, warning = kind_of(survey)
                reason = screening.reason_to_drop(survey, kind)
                self._warnings += filter(None, [warning])
            if reason or kind is None:
                keep = f" ({_KEEPING_FLAGS[kind]} keeps it)" if kind in _KEEPING_FLAGS else ""
                self._summary.append(Line(name, "dropped", values=f"{reason}{keep}"))
                return None
            if kind == "number" and name.lower().endswith("id") and screening.has_id_name(name):
                self._warnings.append(
                    f"column {quoted(name)} is named like an id but read as a number; see --categorical"
                )
        column = make_column(survey, kind)
        if name == roles.exposure:  # the head multiplies by the feature itself
            column = msgspec.structs.replace(column, offset=0.0)
        if kind == "category":
            self._warnings += survey.spelling_remarks()
        self._summary.append(feature_line(column, kind, survey))
        return column

    def _groups(self) -> np.ndarray | None:
        if self._roles.group is None:
            return None
        texts, places = self._survey(self._roles.group).spelled
        numbers: dict[str, int] = {}
        by_text = [-1 if text is None else numbers.setdefault(text, len(numbers)) for text in texts]
        groups = np.array(by_text)[places]
        return np.where(groups < 0, len(numbers) + np.arange(len(groups)), groups)  # no group: one of its own

    def _times(self) -> np.ndarray | None:
        if self._roles.time is None:
            return None
        survey = self._survey(self._roles.time)
        kind = self._roles.kinds.get(survey.name) or kind_of(survey)[0]
        times = survey.moments if kind == "date" else survey.hours if kind == "time" else survey.numbers
        if len(bad := np.flatnonzero(~np.isfinite(times))):
            raise InputError(
                f"--time needs a date or a number in every row, but row {self._row_numbers[bad[0]]} "
                f"(from 0) of column {quoted(survey.name)} has {quoted(survey.cells[bad[0]].as_py())}"
            )
        return times
