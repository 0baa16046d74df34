"""The training rows' terms, on the device. With ramps they can be ten times the size of the rows."""

from collections.abc import Sequence

import numpy as np
import torch

from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import Feature
from glasswood.model.terms import Term

_MOST_HELD_BYTES = 2**30
_CELLS_AT_ONCE = 2**20


class Feed:
    """`held` is [rows, terms + 1]: all rows if they fit, else those last asked for. The model is the same."""

    def __init__(
        self,
        terms: Sequence[Term],
        features: Sequence[Feature],
        coded: np.ndarray,
        most_asked: int,
        device: torch.device,
    ) -> None:
        self._terms, self._features, self._coded = terms, features, coded
        room = torch.cuda.mem_get_info()[0] // 2 if device.type == "cuda" else _MOST_HELD_BYTES
        width = len(terms) + 1
        self._holds_all = len(coded) <= max(room // (4 * width), most_asked)
        self.held = torch.ones((len(coded) if self._holds_all else most_asked, width), device=device)
        if self._holds_all:
            self._fill(coded)

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where `held` has these rows, until the next call."""
        if self._holds_all:
            return rows
        self._fill(self._coded[rows])
        return np.arange(len(rows))

    def _fill(self, coded: np.ndarray) -> None:
        step = max(_CELLS_AT_ONCE // len(self._terms), 1)
        for first in range(0, len(coded), step):
            terms = compute_terms(self._terms, self._features, coded[first : first + step])
            self.held[first : first + len(terms), :-1] = torch.from_numpy(terms).to(self.held.device)
