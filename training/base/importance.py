"""How much a fitted model's answers depend on each column."""

from collections.abc import Callable, Sequence

import numpy as np

from glasswood.columns.encoder import Encoder
from training.rows import Rows

_MOST_ROWS, _FEWEST_ROWS = 2000, 100
_MOST_ANSWERS = 50_000


def shuffling_importances(
    answers: Callable[[np.ndarray], np.ndarray], encoder: Encoder, rows: Rows, used: Sequence[int]
) -> np.ndarray:
    """[columns]: each one's share of the mean distance that answers move when a column is shuffled.

    It needs no targets and suits every family. All are 0 if the model is constant.
    """
    rows = rows.sample(int(np.clip(_MOST_ANSWERS // len(used), _FEWEST_ROWS, _MOST_ROWS)), seed=0)
    coded = encoder.recompute(rows.coded.copy())
    intact, order = answers(coded), np.random.default_rng(0).permutation(len(rows))
    owners, moves = np.array([feature.column for feature in encoder.features]), np.zeros(len(encoder.columns))
    for column in used:
        shuffled = encoder.recompute(np.where(owners == column, coded[order], coded))
        moves[column] = rows.weights @ np.abs(answers(shuffled) - intact).sum(axis=1)
    return moves / (moves.sum() or 1)
