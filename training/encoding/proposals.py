"""Which encodings are worth fitting, judged on the training rows alone."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from glasswood.columns.encoder import key_numbers, key_place
from glasswood.columns.encodings import MOST_KEYS, DaysSince, Encoding, Key, TargetMean
from glasswood.columns.kinds import CategoryColumn, Column, DateColumn, features_of
from training.encoding.means import joint_numbers

_FEW_LEVELS, MANY_LEVELS = 16, 32
_BINS, _ALL_VALUES = 24, 32
_MOST_ROWS, _FEWEST_ROWS_TO_CROSS = 40_000, 1000
_MOST_CELLS = 10_000_000
_MOST_DATES, _MOST_CROSSED, _MOST_ID_COLUMNS = 6, 16, 9
_MOST_CROSSINGS = 12
_LEAST_GAIN = 16.0  # a squared z-score; the best of a hundred idle pairs stays under it
_SMOOTHING = 5

Proposal = tuple[str, Encoding]
"""With the name of the column that it belongs to."""


def usual_encodings(
    columns: Sequence[Column], coded: np.ndarray, outcomes: np.ndarray, classes: tuple[str, ...]
) -> Iterator[Proposal]:
    """Means for the categories of many levels, and the intervals that tell something."""
    for column in columns:
        if isinstance(column, CategoryColumn) and (column.levels or len(column.categories) > _FEW_LEVELS):
            yield column.name, TargetMean((Key(column.name),), classes)
    dates = [column.name for column in columns if isinstance(column, DateColumn)][:_MOST_DATES]
    if len(dates) > 1:
        search = _Search(columns, coded, outcomes)
        for start, end in combinations(dates, 2):
            days = search.values(Key(end, "days")) - search.values(Key(start, "days"))
            if search.gain(key_numbers(Key(end, edges=_edges(days) or (0.0,)), days))[0] > _LEAST_GAIN:
                yield end, DaysSince(start)


def crossings(
    columns: Sequence[Column], coded: np.ndarray, outcomes: np.ndarray, classes: tuple[str, ...]
) -> Iterator[Proposal]:
    """Means by two or three columns together, which explain what the columns do not one by one."""
    if len(coded) < _FEWEST_ROWS_TO_CROSS:
        return
    search = _Search(columns, coded, outcomes)
    # Between ids, each pair speaks for a few rows: too few to show alone, yet together they tell much.
    ids = [key for key in search.keys if not key.edges and search.numbers[key].max() > MANY_LEVELS]
    id_pairs = combinations(ids[:_MOST_ID_COLUMNS], 2)
    for keys in dict.fromkeys([*search.greedy(), *id_pairs]):
        yield keys[0].column, TargetMean(keys, classes)


class _Search:
    """Forward selection on the residual of an additive model, by leave-one-out means."""

    def __init__(self, columns: Sequence[Column], coded: np.ndarray, outcomes: np.ndarray) -> None:
        most = min(_MOST_ROWS, _MOST_CELLS // (coded.shape[1] * outcomes.shape[1]))
        rows = np.random.default_rng(0).permutation(len(coded))[:most]
        self._columns, self._features, self._coded = columns, features_of(columns), coded[rows]
        keys = {}
        for place, feature in enumerate(self._features):
            is_category = feature.categories is not None or feature.role == "level"
            edges = () if is_category else _edges(self._coded[:, place])
            if is_category or edges:
                keys[Key(columns[feature.column].name, feature.field, edges)] = place
        self.numbers = {key: key_numbers(key, self._coded[:, place]) for key, place in keys.items()}
        self._residual = (outcomes[rows] - outcomes[rows].mean(axis=0)) / (outcomes[rows].std() or 1)
        strength = {key: self.gain(numbers)[0] for key, numbers in self.numbers.items()}
        self.keys = sorted(strength, key=lambda key: -strength[key])[: 2 * _MOST_CROSSED]
        """The strongest first."""
        if self.keys:
            alone = np.column_stack([self._means(self.numbers[key]).ravel() for key in self.keys])
            factors = nnls(alone, self._residual.ravel(), maxiter=1000)[0]
            self._residual -= (alone @ factors).reshape(self._residual.shape)

    def values(self, key: Key) -> np.ndarray:
        return self._coded[:, key_place(key, self._columns, self._features)]

    def gain(self, numbers: np.ndarray) -> tuple[float, np.ndarray]:
        """The squared z-score of these groups' means against the residual, and what they explain of it."""
        means, residual = self._means(numbers), self._residual
        agreement, size = max(np.vdot(means, residual), 0), np.vdot(means, means) + 1e-300
        return agreement**2 / size / (np.square(residual).mean() + 1e-300), means * (agreement / size)

    def greedy(self) -> Iterator[tuple[Key, ...]]:
        keys = self.keys[:_MOST_CROSSED]
        gains: dict[tuple[Key, ...], float] = {pair: self._gain_of(pair)[0] for pair in combinations(keys, 2)}
        tried, taken = set(gains), 0
        while gains and taken < _MOST_CROSSINGS:
            best = max(gains, key=gains.__getitem__)
            gains[best], explained = self._gain_of(best)  # it may have fallen since it was measured
            if gains[best] < max(gains.values()):
                continue
            if gains.pop(best) < _LEAST_GAIN:
                return
            yield best
            self._residual, taken = self._residual - explained, taken + 1
            for more in keys if len(best) < MOST_KEYS else ():
                wider = tuple(key for key in keys if key in (*best, more))
                if wider not in tried:
                    tried.add(wider)
                    gains[wider] = self._gain_of(wider)[0]

    def _gain_of(self, keys: tuple[Key, ...]) -> tuple[float, np.ndarray]:
        return self.gain(joint_numbers(np.column_stack([self.numbers[key] for key in keys])))

    def _means(self, numbers: np.ndarray) -> np.ndarray:
        sums = np.column_stack([np.bincount(numbers, output) for output in self._residual.T])
        return (sums[numbers] - self._residual) / (np.bincount(numbers)[numbers, None] - 1 + _SMOOTHING)


def _edges(values: np.ndarray) -> tuple[float, ...]:
    present = values[~np.isnan(values)]
    ends = np.unique(present)
    if len(ends) > _ALL_VALUES:
        ends = np.unique(np.quantile(present, np.arange(1, _BINS + 1) / _BINS, method="lower"))
    return tuple(ends[:-1].tolist())
