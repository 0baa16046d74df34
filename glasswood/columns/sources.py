"""From what the decoders give, a float64 for each cell, to the source features."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.dates import calendar_field
from glasswood.columns.kernels import can_compile
from glasswood.columns.kinds import LARGEST, RARE, Column, features_of

if TYPE_CHECKING:
    from glasswood.jit.functions import Kernel


class SourceFeatures:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.features = [feature for feature in features_of(columns) if not feature.is_encoded]
        # A category with levels is decoded to its level, of which its code follows.
        self._rare_from = np.full(len(self.features), np.inf)
        for place, feature in enumerate(self.features):
            if feature.role == "level":
                self._rare_from[place - 1] = len(self.features[place - 1].categories or ())

    @cached_property
    def _kernel(self) -> "Kernel | None":
        if not can_compile():
            return None
        from glasswood.columns.kernels.features import features_kernel

        return features_kernel(self.features, self._rare_from)

    def fill(self, coded: NDArray[np.float32], values: NDArray[np.float64]) -> bool:
        """The first features of contiguous `coded`, from [rows, columns]. Tells whether any value is bad."""
        if self._kernel is not None:
            row_step, column_step = values.strides
            return self._kernel(len(coded), values, row_step, column_step, coded, coded.shape[1]) > 0
        infinite = np.isinf(values)
        values = np.where(infinite, np.nan, values.clip(-LARGEST, LARGEST))
        values = values[:, [feature.column for feature in self.features]]
        for place, feature in enumerate(self.features):
            if feature.field:
                values[:, place] = calendar_field(values[:, place], feature.field)
        offsets = [feature.offset for feature in self.features]
        coded[:, : len(offsets)] = np.where(values >= self._rare_from, RARE, values) - offsets
        return bool(infinite.any())
