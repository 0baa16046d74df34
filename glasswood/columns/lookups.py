"""A table of target means, as it is read."""

from dataclasses import dataclass

import numpy as np

FACTORS = np.array([0x9E3779B97F4A7C15, 0x6A09E667F3BCC909, 0xBB67AE8584CAA73B], np.uint64).view(np.int64)
"""One for each key: the fractions of the golden ratio, √2 and √3, whose multiples lie evenly."""


def key_hashes(numbers: np.ndarray) -> np.ndarray:
    """int64 [rows], from the numbers of [rows, keys]."""
    return numbers @ FACTORS[: numbers.shape[1]]


@dataclass(frozen=True, eq=False)
class Lookup:
    keys: list[int]
    """Their places among the keys of all tables."""
    hashes: np.ndarray
    """In order."""
    values: np.ndarray
    """float32 [hashes + 1, features]; last, those for any other hash."""
    places: slice
    """Of its features."""

    def find(self, numbers: np.ndarray) -> np.ndarray:
        """Its features, from the numbers of all tables' keys."""
        hashes = key_hashes(numbers[:, self.keys])
        found = np.searchsorted(self.hashes, hashes)
        return self.values[np.where(np.append(self.hashes, 0)[found] == hashes, found, -1)]
