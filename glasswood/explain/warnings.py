"""Cells that the model answers for, though training saw nothing like them."""

from collections.abc import Sequence

import msgspec
import numpy as np

from glasswood.columns.coded import Coded
from glasswood.columns.kinds import Feature
from glasswood.columns.wording import in_own_units
from glasswood.errors import quoted
from glasswood.model.profiles import Profiles, usual_range


class CellWarning(msgspec.Struct):
    code: str
    """`unseen_category`, `unseen_words` or `out_of_range`."""
    column: str
    message: str


class Warner:
    """Words the warnings for the rows that the graph has marked."""

    def __init__(self, names: Sequence[str], features: Sequence[Feature], profiles: Profiles) -> None:
        self._names, self._features, self._profiles = names, features, profiles
        self._low, self._high = usual_range(features, profiles)

    def warnings(self, coded: Coded, unusual: np.ndarray) -> dict[int, list[CellWarning]]:
        found: dict[int, list[CellWarning]] = {}
        rows = unusual.nonzero()[0]
        if len(rows):
            values = coded.features[rows]
            among, places = np.nonzero((values < self._low) | (values > self._high))
            for row, place in zip(rows[among].tolist(), places.tolist(), strict=True):
                found.setdefault(row, []).append(
                    self._warning(place, coded.cell(row, self._features[place].column))
                )
        return found

    def _warning(self, place: int, cell: object) -> CellWarning:
        feature = self._features[place]
        name = self._names[feature.column]
        if feature.categories is not None:
            treatment = "like its rare categories" if feature.pooled else "as missing"
            message = (
                f"column {quoted(name)}: {quoted(cell)} was not seen in training; it is treated {treatment}"
            )
            return CellWarning("unseen_category", name, message)
        if feature.role == "coverage":
            message = f"column {quoted(name)}: most words of {quoted(cell)} are unlike any seen in training"
            return CellWarning("unseen_words", name, message)
        quantiles = self._profiles.features[place].quantiles
        least, greatest = (in_own_units(feature, value) for value in (quantiles[0], quantiles[-1]))
        shown = quoted(cell if isinstance(cell, str | int | float) else str(cell))
        message = f"column {quoted(name)}: {shown} is far outside the training range, {least} to {greatest}"
        return CellWarning("out_of_range", name, message)
