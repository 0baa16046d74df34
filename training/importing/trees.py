"""What treelite read of a forest: its nodes as arrays, and how its leaves give an answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswood.model.head import Link
from training.importing.foreign import ForeignForest

# treelite's numbers for a kind of node, a comparison and a task.
_CATEGORY_TEST, _LESS_THAN = 2, 2
_BINARY, _REGRESSION, _MULTICLASS, _RANKING = 0, 1, 2, 3

_LINKS: dict[tuple[int, str], Link] = {
    (_BINARY, "sigmoid"): "softmax",
    (_MULTICLASS, "softmax"): "softmax",
    (_REGRESSION, "identity"): "sum",
    (_REGRESSION, "exponential"): "exp",
    (_RANKING, "identity"): "sum",
}


@dataclass(frozen=True)
class Test:
    """A split of one column. A cell goes left if it is under `threshold`, or by whether it is `listed`."""

    column: int
    missing_goes_left: bool
    threshold: float = 0.0
    is_strict: bool = False
    """Whether a cell equal to the threshold goes right."""
    listed: tuple[int, ...] | None = None
    listed_go_left: bool = True

    def goes_left(self, cells: np.ndarray) -> np.ndarray:
        if self.listed is not None:
            return np.isin(cells, self.listed) == self.listed_go_left
        return cells < self.threshold if self.is_strict else cells <= self.threshold


@dataclass(frozen=True)
class Tree:
    left: np.ndarray
    """Negative at a leaf."""
    right: np.ndarray
    tests: dict[int, Test]
    """By node."""
    values: np.ndarray
    """[nodes, 1], or [nodes, classes]."""


@dataclass(frozen=True)
class Trees:
    trees: list[Tree]
    link: Link
    base: np.ndarray
    """[outputs]. Two classes have two, as in any Glasswood model."""
    outputs: np.ndarray | None
    """The one class that each tree scores."""

    @property
    def n_classes(self) -> int:
        return len(self.base) if self.link == "softmax" else 0

    @property
    def tests(self) -> set[Test]:
        return {test for tree in self.trees for test in tree.tests.values()}


def read_trees(foreign: ForeignForest) -> Trees:
    model = foreign.trees
    header: Any = model.get_header_accessor().get_field
    (task,), (n_targets,), (n_classes, *_) = header("task_type"), header("num_target"), header("num_class")
    if n_targets != 1:
        raise foreign.unsupported(f"{n_targets} targets")
    if not model.num_tree:
        raise foreign.unsupported("no trees")
    if (link := _LINKS.get((task, header("postprocessor")))) is None:
        raise foreign.unsupported(f"the objective '{foreign.objective}'")

    base, outputs, scale = header("base_scores").astype(np.float64), header("class_id").astype(int), 1.0
    if header("average_tree_output")[0]:
        scale = n_classes / model.num_tree
    if task == _BINARY:
        slope = float(header("sigmoid_alpha")[0])
        base, outputs, scale = np.append(0, slope * base), outputs + 1, slope * scale
    order, width = foreign.order, int(header("leaf_vector_shape")[1])
    trees = [_tree(model.get_tree_accessor(n).get_field, order, width, scale) for n in range(model.num_tree)]
    return Trees(trees, link, base, outputs if link == "softmax" and width == 1 else None)


def _tree(field: Any, order: Any, width: int, scale: float) -> Tree:
    left, right = field("cleft").astype(int), field("cright").astype(int)
    kinds, features, defaults, thresholds, comparisons, lists, starts, ends, flipped = (
        field(name).tolist()
        for name in (
            *("node_type", "split_index", "default_left", "threshold", "cmp"),
            *("category_list", "category_list_begin", "category_list_end", "category_list_right_child"),
        )
    )
    tests = {}
    for node in np.flatnonzero(left >= 0).tolist():
        column, default = order[features[node]], bool(defaults[node])
        if kinds[node] == _CATEGORY_TEST:
            listed = tuple(lists[starts[node] : ends[node]])
            tests[node] = Test(column, default, listed=listed, listed_go_left=not flipped[node])
        else:
            tests[node] = Test(column, default, thresholds[node], comparisons[node] == _LESS_THAN)
    values = np.zeros((len(left), width))
    if width == 1:
        values[:, 0] = field("leaf_value")
    else:
        firsts = field("leaf_vector_begin")[left < 0].astype(int)
        values[left < 0] = field("leaf_vector")[firsts[:, None] + np.arange(width)]
    return Tree(left, right, tests, scale * values)
