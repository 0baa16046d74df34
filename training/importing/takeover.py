"""Another library's forest and the rows that it learned from, as a model that can be saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glasswood.columns.binding import absent_error, bind
from glasswood.columns.cells import PLAIN, CellStyle, Missing
from glasswood.columns.coder import Coder
from glasswood.columns.frames import Frame, numbered_names
from glasswood.columns.kinds import Label, features_of
from glasswood.errors import InputError, quoted
from glasswood.model.blend import Blend
from training.columns.survey import Survey
from training.importing.conversion import convert
from training.importing.foreign import ForeignForest, parsing
from training.importing.inputs import Input, coded_input, named_input, number_input
from training.importing.trees import read_trees
from training.rows import Rows, stand_in_targets
from training.saving.profiles import profile_rows
from training.saving.trained import CHECKED_ROWS, Trained


@dataclass(frozen=True)
class Labels:
    name: str | None
    classes: tuple[Label, ...]
    """In the order of the model's outputs."""
    targets: np.ndarray | None = None
    """As `Rows` holds them. Without them, the model's own answers stand in."""


class Takeover:
    def __init__(self, foreign: ForeignForest) -> None:
        """Raises if the forest is of a kind that Glasswood cannot answer like."""
        with parsing(foreign.library):
            self._foreign, self._trees = foreign, read_trees(foreign)
        self.n_classes = self._trees.n_classes
        self.warnings: list[str] = []

    def trained(
        self, table: Frame, labels: Labels, missing: tuple[str, ...], style: CellStyle = PLAIN
    ) -> Trained:
        if not table.rows:
            raise InputError("there are no rows to describe the columns by")
        foreign, missing = self._foreign, missing + self._foreign.missing
        cells = self._own_cells(table)
        inputs = self._inputs([Survey(name, own, Missing(missing), style) for name, own in cells.items()])
        converted = convert(self._trees, inputs, rounds_cells=foreign.rounds_cells)
        columns, features = converted.columns, features_of(converted.columns)
        coded = Coder(columns, missing).code(cells, style=replace(style, basis="assumed"))
        coded.raise_first()
        taken = np.column_stack([each.cells for each in inputs])
        targets = stand_in_targets(self._answers(taken)) if labels.targets is None else labels.targets
        rows = Rows(coded.features, targets, np.ones(table.rows))

        is_sharp = np.ones(table.rows, bool)
        for name, is_blurred in converted.blurred.items():
            is_sharp &= ~is_blurred
            self.warnings.append(
                f"in {is_blurred.sum():,} of {table.rows:,} rows, column {quoted(name)} is nearer to a "
                f"threshold than float32 can tell, so their answers may differ from {foreign.library}'s"
            )
        probes, answers = self._probes(rows.coded[is_sharp], taken[is_sharp])
        return Trained(
            columns=columns,
            missing=missing,
            target=labels.name,
            classes=labels.classes,
            class_counts=rows.class_counts(self.n_classes),
            blend=Blend((1.0,), (converted.forest,)),
            calibrator=None,
            profiles=profile_rows(features, rows, len(rows), self.n_classes, rows.extremes()),
            nodes=rows,
            estimator=foreign.library,
            settings=foreign.settings,
            curves={},
            probes=probes,
            answers=answers,
            layers_end_at_answer=True,
            variance_power=foreign.variance_power,
        )

    def _own_cells(self, table: Frame) -> dict[str, Any]:
        """The model's columns in its order, under the table's names. Without names, they go by place."""
        wanted, count = self._foreign.names, self._foreign.trees.num_feature
        if wanted is not None and table.names is not None:
            places = bind(list(wanted), [self._foreign.own_name(name) for name in table.names])
            if None in places:
                raise absent_error(list(wanted), table.names, places)
            return {table.names[place]: table.column(place) for place in places if place is not None}
        if table.width != count:
            raise InputError(
                f"the columns can be matched only by place, and the model reads {count:,}, not "
                f"{table.width:,}; give only those and the target, in the order of training"
            )
        if table.names is not None:
            order = quoted(table.names, 200)
            self.warnings.append(f"the model does not name its columns, so they are taken to be {order}")
        names = table.names or (numbered_names(count) if wanted is None else wanted)
        return {str(name): table.column(place) for place, name in enumerate(names)}

    def _inputs(self, surveys: Sequence[Survey]) -> list[Input]:
        tested: dict[int, set[int]] = {}
        for test in self._trees.tests:
            if test.listed is not None:
                tested.setdefault(test.column, set()).update(test.listed)
        categories = {**dict.fromkeys(tested), **self._foreign.categories(surveys)}

        def read(place: int, survey: Survey) -> Input:
            if place not in categories:
                return number_input(survey, may_offset=not self._foreign.rounds_cells)
            if (names := categories[place]) is not None:
                return named_input(survey, names)
            return coded_input(survey, np.array(list(tested.get(place, ()))))

        return [read(place, survey) for place, survey in enumerate(surveys)]

    def _answers(self, taken: np.ndarray) -> np.ndarray:
        answers = self._foreign.predict(taken).astype(np.float64).reshape(len(taken), -1)
        return np.column_stack([1 - answers, answers]) if answers.shape[1] < self.n_classes else answers

    def _probes(self, coded: np.ndarray, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coded rows and the library's answers. Some get missing cells, which the table may not have."""
        rng = np.random.default_rng(0)
        some = rng.permutation(len(coded))[:CHECKED_ROWS]
        gaps = rng.random((len(some), coded.shape[1])) < 0.2
        coded, taken = (
            np.concatenate([cells[some], np.where(gaps, np.nan, cells[some])]) for cells in (coded, taken)
        )
        return coded, self._answers(taken)
