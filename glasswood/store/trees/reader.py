"""Reads trees.json, and refuses by name whatever could not be compiled and run."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from glasswood.columns.kinds import FLOAT32_MAX, RARE, Column, Feature, features_of
from glasswood.errors import ModelError, quoted
from glasswood.model.forest import MOST_NODES, MOST_TREES, Forest, check_count
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes, Sums, breadth_first
from glasswood.model.terms import Term, check_terms, term_reach
from glasswood.store.trees.format import FORMAT_VERSION, ForestEntry, TermEntry, TreesFile
from glasswood.store.trees.limits import check_reach, check_text
from glasswood.store.versioned import decode_versioned

_SHARE_TOLERANCE = 1e-4
_CLASS_LINKS = ("average", "vote", "softmax")
_VALUE_LINKS = ("average", "median", "sum", "exp")


def load_forests(content: bytes, columns: Sequence[Column], n_outputs: int) -> list[Forest]:
    place, forests = "trees.json", []
    try:
        check_text(content)
        for number, entry in enumerate(decode_versioned(content, TreesFile, FORMAT_VERSION).forests):
            place = f"trees.json, forest {number}"
            terms = _terms(entry.terms, columns)
            _check_link(entry, n_outputs)
            nodes, leaves = _Trees(entry, len(terms)).arrays()
            check_reach(leaves, term_reach(terms))
            forests.append(Forest(terms, nodes, leaves))
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from None
    return forests


def _terms(entries: Sequence[TermEntry], columns: Sequence[Column]) -> tuple[Term, ...]:
    features = features_of(columns)
    places = {(each.column_name, each.field, each.derived): place for place, each in enumerate(features)}
    codes = [{name: code for code, name in enumerate(feature.categories or ())} for feature in features]
    terms = []
    for number, entry in enumerate(entries):
        place = places.get((entry.column, entry.field, entry.derived))
        if place is None:
            field = f"the {entry.field or quoted(entry.derived)} of " if entry.field or entry.derived else ""
            raise ModelError(
                f"term {number} reads {field}column {quoted(entry.column)}, which the model lacks"
            )
        if problem := _term_problem(entry, features[place], codes[place]):
            raise ModelError(f"term {number}, on column {quoted(entry.column)}, {problem}")
        code = 0 if entry.category is None else codes[place][entry.category]
        terms.append(
            Term(
                place,
                "equals" if entry.kind == "rare" else entry.kind,
                RARE if entry.kind == "rare" else code,
                entry.fill,
                -FLOAT32_MAX if entry.low is None else entry.low,
                FLOAT32_MAX if entry.high is None else entry.high,
                entry.center,
                entry.scale,
            )
        )
    check_terms(terms, features)
    return tuple(terms)


def _term_problem(entry: TermEntry, feature: Feature, codes: dict[str, int]) -> str | None:
    if entry.offset != feature.offset:
        return f"has offset {entry.offset}, and the column has {feature.offset}"
    if entry.kind != "equals" and entry.category is not None:
        return "names a category, which only the kind 'equals' does"
    if entry.kind == "equals" and entry.category not in codes:
        return f"names category {quoted(entry.category)}, which the column lacks"
    return None


def _check_link(entry: ForestEntry, n_outputs: int) -> None:
    if len(entry.base) != n_outputs:
        raise ModelError(f"base has {len(entry.base)} numbers, and the model has {n_outputs} outputs")
    task, links = ("values", _VALUE_LINKS) if n_outputs == 1 else ("classes", _CLASS_LINKS)
    if entry.link not in links:
        raise ModelError(f"link '{entry.link}' does not give {task}; use one of {', '.join(links)}")
    if n_outputs > 1 and entry.link != "softmax" and any(entry.base):
        raise ModelError(f"base must be all zeros for link '{entry.link}' over classes")
    for number, tree in enumerate(entry.trees):
        if (tree.output is None) != (entry.trees[0].output is None):
            raise ModelError(f"tree {number}: either every tree has an output, or none has")
        if tree.output is not None and (entry.link != "softmax" or tree.output >= n_outputs):
            raise ModelError(f"tree {number}: output {tree.output} needs link 'softmax', and such a class")


class _Trees:
    """All trees' nodes in the file's order, checked in bulk."""

    def __init__(self, entry: ForestEntry, n_terms: int) -> None:
        self._entry, self._n_terms = entry, n_terms
        check_count("trees", len(entry.trees), MOST_TREES)
        self._sizes = np.array([len(tree.nodes) for tree in entry.trees])
        check_count("nodes", int(self._sizes.sum()), MOST_NODES)
        self._roots = np.cumsum(self._sizes) - self._sizes
        self._tree = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._nodes = [node for tree in entry.trees for node in tree.nodes]
        self._is_split = np.array([node.value is None for node in self._nodes])

    def arrays(self) -> tuple[Nodes, Leaves]:
        order, sums = self._order(), self._sums()
        is_split = self._is_split[order]
        thresholds = np.array([node.threshold or 0.0 for node in self._nodes], np.float32)
        of_splits = np.repeat(self._is_split, sums.sizes)
        split_sums = Sums.of(sums.sizes * self._is_split, sums.terms[of_splits], sums.weights[of_splits])
        nodes = Nodes(len(self._roots), is_split, split_sums.take(order), thresholds[order])
        return nodes, self._leaves(order[~is_split], None if of_splits.all() else sums)

    def _refuse(self, faulty: np.ndarray, fault: str) -> None:
        """`faulty` is a mask over the nodes, or a list of them."""
        nodes = np.flatnonzero(faulty) if faulty.dtype == bool else faulty
        if len(nodes):
            tree = self._tree[nodes[0]]
            raise ModelError(f"tree {tree}, node {nodes[0] - self._roots[tree]} {fault}")

    def _order(self) -> np.ndarray:
        absent = np.array([(node.threshold, node.left, node.right).count(None) for node in self._nodes])
        self._refuse(
            absent != np.where(self._is_split, 0, 3), "must have either threshold, left and right, or value"
        )
        children = np.array([(node.left or 0, node.right or 0) for node in self._nodes])
        self._refuse(
            children.max(axis=1) >= self._sizes[self._tree], "has a child index beyond its tree's nodes"
        )
        children += self._roots[self._tree, None]
        # With one way into every node and none into a root, a walk from the roots must end.
        ways_in = np.bincount(np.append(children[self._is_split], self._roots), minlength=len(children))
        self._refuse(ways_in > 1, "is reached twice: the tree has a cycle or a shared node")
        order = breadth_first(np.where(self._is_split, children[:, 0], -1), children[:, 1], self._roots)
        unreached = np.bincount(order, minlength=len(children)) == 0
        self._refuse(unreached, "is not reached from the root: it is stray, or in a cycle")
        return order

    def _sums(self) -> Sums:
        sizes = np.array([len(node.terms) for node in self._nodes])
        self._refuse(sizes != [len(node.weights) for node in self._nodes], "needs one weight for each term")
        sums = Sums.of(
            sizes,
            np.fromiter(chain.from_iterable(node.terms for node in self._nodes), np.int64),
            np.fromiter(chain.from_iterable(node.weights for node in self._nodes), np.float32),
        )
        owners = sums.owners()
        self._refuse(
            owners[sums.terms >= self._n_terms], f"has a term index beyond the {self._n_terms} terms"
        )
        out_of_order = (np.diff(sums.terms) <= 0) & (np.diff(owners) == 0)
        self._refuse(owners[1:][out_of_order], "must list its terms in rising order, each once")
        return sums

    def _leaves(self, leaves: np.ndarray, slopes: Sums | None) -> Leaves:
        entry = self._entry
        n_outputs, one_each = len(entry.base), entry.trees[0].output is not None
        width = 1 if one_each else n_outputs
        listed = [self._nodes[leaf].value or () for leaf in leaves.tolist()]
        self._refuse(
            leaves[np.array([len(value) != width for value in listed])], f"needs {width} in its value"
        )
        values = np.array(listed, np.float32)
        if n_outputs > 1 and slopes is not None:
            self._refuse(leaves[slopes.sizes[leaves] > 0], "is a linear leaf, which only regression can have")
        if n_outputs > 1 and entry.link == "average":
            totals = values.sum(axis=1, dtype=np.float64)
            improper = (values < 0).any(axis=1) | (np.abs(totals - 1) > _SHARE_TOLERANCE)
            self._refuse(leaves[improper], "must hold probabilities that sum to 1")
        return Leaves(
            entry.link,
            values,
            np.array([tree.weight for tree in entry.trees], np.float32),
            np.array(entry.base, np.float32),
            np.array([tree.output for tree in entry.trees]) if one_each else None,
            None if slopes is None else slopes.take(leaves),
        )
