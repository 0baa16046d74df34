"""fingerprints.npz: a Bloom filter of the rows that a version learned from, so that others can judge it.

A row is known by its coded cells and not by its label, so one whose label has changed is still known.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from glasswood.columns.kinds import Column, features_of
from glasswood.store.arrays import Arrays, pack_arrays

FINGERPRINTS_FILE = "fingerprints.npz"
_BYTES_A_ROW = 2  # so about one new row in sixteen is taken for a known one, and no match is a proof
_LEAST_DISTINCT = 0.5


@dataclass(frozen=True, eq=False)
class Fingerprints:
    bits: np.ndarray
    """uint8. Each row has set one bit."""

    @classmethod
    def of(cls, hashes: np.ndarray) -> Self | None:
        """None if the rows are mostly alike, since new ones would then match too."""
        if len(np.unique(hashes)) < _LEAST_DISTINCT * len(hashes):
            return None
        bits = np.zeros(8 * _BYTES_A_ROW * len(hashes), bool)
        bits[hashes % np.uint64(len(bits))] = True
        return cls(np.packbits(bits))

    @property
    def chance_of_match(self) -> float:
        """For a new row."""
        return float(np.unpackbits(self.bits).mean())

    def may_hold(self, hashes: np.ndarray) -> np.ndarray:
        bits = np.unpackbits(self.bits).view(bool)
        return bits[hashes % np.uint64(len(bits))]


def row_hashes(columns: Sequence[Column], source: np.ndarray, texts: np.ndarray | None) -> np.ndarray:
    """uint64 [rows], from the source features and the cells of `worded_columns`. Files depend on it."""
    hashes = np.zeros(len(source), np.uint64)
    for cells in source.T[: sum(not feature.is_encoded for feature in features_of(columns))]:
        # One pattern of bits for every NaN, and one for both zeros.
        plain = np.where(np.isnan(cells), np.float32(np.inf), cells + np.float32(0))
        hashes = _mixed(hashes ^ plain.view(np.uint32))
    for cells in texts.T if texts is not None else ():
        sums = [zlib.crc32((text or "").encode("utf-8", "surrogatepass")) for text in cells]
        hashes = _mixed(hashes ^ np.array(sums, np.uint64))
    return hashes


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """One step of SplitMix64."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)


def dump_fingerprints(fingerprints: Fingerprints) -> bytes:
    return pack_arrays(None, {"bits": fingerprints.bits})


def load_fingerprints(content: bytes) -> Fingerprints:
    return Fingerprints(Arrays(content).read("bits", np.uint8, (None,)))
