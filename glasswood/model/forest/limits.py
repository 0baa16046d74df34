"""The largest forest that Glasswood writes, reads or compiles."""

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX
from glasswood.errors import ModelError
from glasswood.model.forest.leaves import Leaves
from glasswood.model.forest.nodes import Nodes

MOST_BYTES = 2**30
MOST_TREES = 100_000
MOST_NODES = 10_000_000
MOST_CELLS = 2**27
"""In any one table that the compiler makes. A small file can describe a huge table, being sparse."""

_SAFE_TOTAL = FLOAT32_MAX / 2  # with room for the rounding of a long sum


def check_count(what: str, count: int, most: int) -> None:
    if count > most:
        raise ModelError(f"the forest is too large: it has {count:,} {what}, and the limit is {most:,}")


def check_text(content: bytes) -> None:
    """Counting marks is far quicker than parsing, where two bytes can become an object of thirty."""
    check_count("bytes as JSON", len(content), MOST_BYTES)
    check_count("JSON objects", content.count(b"{"), MOST_NODES + 10 * MOST_TREES)
    check_count("JSON values", content.count(b","), MOST_CELLS)


def check_limits(nodes: Nodes, leaves: Leaves, n_terms: int) -> None:
    check_count("trees", nodes.n_trees, MOST_TREES)
    check_count("nodes", len(nodes), MOST_NODES)
    tables = {
        "nodes × terms of its widest split": len(nodes) * int(nodes.sums.sizes.max()),
        "leaves × layers": len(leaves.values) * nodes.depth,
        "trees × terms": nodes.n_trees * n_terms,
        "trees × outputs": nodes.n_trees * len(leaves.base),
        "leaf values": leaves.values.size,
        "linear leaves × terms": 0 if leaves.slopes is None else len(leaves.values) * n_terms,
    }
    for what, cells in tables.items():
        check_count(what, cells, MOST_CELLS)


def check_reach(leaves: Leaves, term_reach: np.ndarray) -> None:
    """Refuse leaves that some row could take beyond float32, given the greatest size of each term."""
    leaf, advice = float(np.abs(leaves.values).max()), ""
    if (slopes := leaves.slopes) is not None:
        leaf += np.bincount(slopes.owners(), np.abs(slopes.weights) * term_reach[slopes.terms]).max()
        advice = "; give the terms of linear leaves a `low` and a `high`"
    count = 1.0 if leaves.link == "median" else max(leaves.factors.sum(), 1.0)
    if count * leaf + float(np.abs(leaves.base).max()) > _SAFE_TOTAL:
        raise ModelError(f"the forest's leaves can add up to a number that is not finite in float32{advice}")
