"""The blend that a search found, as a student's teacher."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glasswood.backends.devices import blend_runner
from glasswood.backends.reference.head import calibrated
from glasswood.backends.runner import Runner
from glasswood.columns.kinds import Feature
from glasswood.model.blend import Blend
from glasswood.model.head import Calibrator
from glasswood.model.part import Part


@dataclass(eq=False)
class BlendTeacher:
    """It is asked about many rows, so it is compiled, once. Its answers leave out any exposure."""

    features: tuple[Feature, ...]
    blend: Blend
    calibrator: Calibrator | None
    n_classes: int

    @property
    def parts(self) -> list[tuple[float, Part]]:
        return list(zip(self.blend.weights, self.blend.parts, strict=True))

    def __call__(self, coded: np.ndarray, _donors: np.ndarray | None = None) -> np.ndarray:
        return calibrated(self.calibrator, self._runner.run(coded)["answer"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_runner"}

    @cached_property
    def _runner(self) -> Runner:
        return blend_runner(self.features, self.blend, self.n_classes)
