"""Another library's test of a column, as a split on terms of that one column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX, features_of
from glasswood.errors import InputError, quoted
from glasswood.model.terms import Term
from training.importing.inputs import CategoryInput, NumberInput
from training.importing.trees import Test
from training.trees.thresholds import sided_terms

_SAMPLE = 1000


@dataclass(frozen=True)
class Split:
    """A row goes right if `weight` times the sum of `terms` exceeds `threshold`."""

    terms: tuple[Term, ...]
    threshold: float
    swaps: bool
    """Whether its right is the library's left."""
    weight: float = 1.0


def category_split(test: Test, known: CategoryInput) -> Split:
    """Counts the categories of the side that has fewer, so that most splits read one term or a few."""
    (feature,) = features_of([known.column])
    names, by_code = feature.categories or (), test.goes_left(known.codes)
    goes_left = np.full(len(names) + 1, test.missing_goes_left)
    goes_left[known.places] = by_code
    if len(torn := known.places[goes_left[known.places] != by_code]):
        raise InputError(
            f"the model tells apart two spellings of {quoted(names[torn[0]])} in column "
            f"{quoted(feature.name)}, such as with and without a space, which Glasswood reads as one"
        )
    counts_left = 2 * goes_left.sum() <= len(goes_left)
    terms = tuple(
        Term(test.column, "equals", place) if place < len(names) else Term(test.column, "missing")
        for place in np.flatnonzero(goes_left == counts_left).tolist()
    )
    return Split(terms, 0.5, bool(counts_left)) if terms else _constant(test, not counts_left)


def number_splits(tests: Sequence[Test], known: NumberInput, *, rounds_cells: bool) -> dict[Test, Split]:
    """For all the tests of one column."""
    splits = {test: _presence(test) for test in tests if abs(test.threshold) >= FLOAT32_MAX}
    if not (tests := [test for test in tests if test not in splits]):
        return splits
    thresholds = np.array([test.threshold for test in tests])
    cuts = thresholds if rounds_cells else _single_cuts(thresholds, known)
    least, most = np.minimum(cuts.min(keepdims=True), 0), np.maximum(cuts.max(keepdims=True), 0)
    low, high, _ = sided_terms([Term(tests[0].column, "value")], least, most, np.array([True]))
    for test, cut in zip(tests, cuts.tolist(), strict=True):
        terms = (low if test.missing_goes_left else high,)
        # x < t is -x > -t, which keeps the threshold as the library shows it.
        splits[test] = Split(terms, -cut, True, -1.0) if test.is_strict else Split(terms, cut, False)
    return splits


def blurred_rows(splits: dict[Test, Split], known: NumberInput) -> np.ndarray:
    """[rows]: whether a cell is so near a threshold that float32 puts it on the other side."""
    pairs = [(test.threshold, split.threshold) for test, split in splits.items() if _compares(split)]
    thresholds, cuts = np.sort(np.reshape(pairs, (-1, 2)), axis=0).T
    moved = np.searchsorted(thresholds, known.cells) != np.searchsorted(cuts, _coded(known.cells, known))
    return moved & ~np.isnan(known.cells)


def _single_cuts(thresholds: np.ndarray, known: NumberInput) -> np.ndarray:
    """float32 thresholds that divide float32 cells as these divide float64 ones.

    Only the float32 nearest a threshold is in doubt. It goes the way of the cell that it most likely came
    from: one in the table; or else itself in a column of float32, its shortest decimal in a column of short
    decimals, and in any other the midpoint that the threshold is.
    """
    nearest, cells = _coded(thresholds, known), np.unique(known.cells[~np.isnan(known.cells)])
    coded, offset = _coded(cells, known), known.column.offset
    some = slice(None, None, len(cells) // _SAMPLE + 1)
    if (coded.astype(float) + offset == cells).all():
        meant = nearest.astype(float) + offset
    elif np.isclose(_shortest(coded[some], offset), cells[some], rtol=1e-15, atol=0).mean() > 0.5:
        meant = _shortest(nearest, offset)
    else:
        meant = thresholds.copy()
    is_seen = np.isin(nearest, coded)
    meant[is_seen] = cells[np.searchsorted(coded, nearest[is_seen])]
    return np.where(meant <= thresholds, nearest, np.nextafter(nearest, np.float32(-np.inf))).astype(float)


def _shortest(coded: np.ndarray, offset: float) -> np.ndarray:
    return np.array([float(f"{float(str(number)) + offset:.15g}") for number in coded])


def _coded(numbers: np.ndarray, known: NumberInput) -> np.ndarray:
    return (numbers - known.column.offset).clip(-FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)


def _compares(split: Split) -> bool:
    return split.terms[0].kind == "value"


def _presence(test: Test) -> Split:
    """For a threshold beyond every number, which can part only the missing cells from the rest."""
    if test.missing_goes_left == (test.threshold > 0):
        return _constant(test, test.missing_goes_left)
    return Split((Term(test.column, "missing"),), 0.5, test.missing_goes_left)


def _constant(test: Test, goes_left: bool) -> Split:
    return Split((Term(test.column, "missing"),), 1.0, not goes_left)
