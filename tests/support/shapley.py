"""Shapley values by their definition: a column's mean gain over every order of the columns."""

from itertools import permutations

import numpy as np


def exact_shapley(measure, row, references):
    """The base, [outputs], and the values, [columns, outputs], of a measure from rows to [rows, outputs]."""
    n = len(row)
    is_own = np.arange(2**n)[:, None] >> np.arange(n) & 1
    worth = np.mean([measure(np.where(is_own, row, other)) for other in references], axis=0, dtype=float)
    places = np.array(list(permutations(range(n))))
    before = (places[:, None, :] < places[:, :, None]) @ 2 ** np.arange(n)
    return worth[0], (worth[before + 2 ** np.arange(n)] - worth[before]).mean(axis=0)
