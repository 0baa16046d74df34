"""The largest forest that trees.json may hold."""

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX
from glasswood.errors import ModelError
from glasswood.model.forest import MOST_CELLS, MOST_NODES, MOST_TREES, check_count
from glasswood.model.leaves import Leaves

MOST_BYTES = 2**30
_SAFE_TOTAL = FLOAT32_MAX / 2  # with room for the rounding of a long sum


def check_text(content: bytes) -> None:
    """Counting marks is far quicker than parsing, where two bytes can become an object of thirty."""
    check_count("bytes as JSON", len(content), MOST_BYTES)
    check_count("JSON objects", content.count(b"{"), MOST_NODES + 10 * MOST_TREES)
    check_count("JSON values", content.count(b","), MOST_CELLS)


def check_reach(leaves: Leaves, term_reach: np.ndarray) -> None:
    """Refuse leaves that some row could take beyond float32, given the greatest size of each term."""
    leaf, advice = float(np.abs(leaves.values).max()), ""
    if (slopes := leaves.slopes) is not None:
        leaf += np.bincount(slopes.owners(), np.abs(slopes.weights) * term_reach[slopes.terms]).max()
        advice = "; give the terms of linear leaves a `low` and a `high`"
    count = 1.0 if leaves.link == "median" else max(leaves.factors.sum(), 1.0)
    if count * leaf + float(np.abs(leaves.base).max()) > _SAFE_TOTAL:
        raise ModelError(f"the forest's leaves can add up to a number that is not finite in float32{advice}")
