"""From another library's trees and a table's columns to a frozen forest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from glasswood.columns.kinds import CategoryColumn, Column
from glasswood.model.forest import Forest
from glasswood.model.nodes import Sums
from glasswood.model.terms import Term
from training.importing.inputs import CategoryInput, Input
from training.importing.splits import Split, blurred_rows, category_split, number_splits
from training.importing.trees import Test, Tree, Trees
from training.trees.freeze import LooseTree, assemble

_MOST_UNPOOLED = 255
"""scikit-learn's limit. It takes an unseen category for missing, which a column that pools does not."""


@dataclass(frozen=True)
class Conversion:
    columns: tuple[Column, ...]
    forest: Forest
    blurred: dict[str, np.ndarray]
    """By column, the rows whose cell float32 puts on the other side of a threshold."""


def convert(trees: Trees, inputs: Sequence[Input], *, rounds_cells: bool) -> Conversion:
    by_column = defaultdict(list)
    for test in trees.tests:
        by_column[test.column].append(test)
    splits: dict[Test, Split] = {}
    blurred = {}
    for place, tests in sorted(by_column.items()):
        if isinstance(known := inputs[place], CategoryInput):
            splits |= {test: category_split(test, known) for test in tests}
            continue
        splits |= (own := number_splits(tests, known, rounds_cells=rounds_cells))
        if not rounds_cells and (rows := blurred_rows(own, known)).any():
            blurred[known.column.name] = rows

    read = {term for split in splits.values() for term in split.terms} or {Term(0, "missing")}
    terms = sorted(read, key=msgspec.structs.astuple)
    numbers = {term: number for number, term in enumerate(terms)}
    loose = [_loose(tree, splits, numbers) for tree in trees.trees]
    forest = assemble(terms, loose, trees.link, trees.base, [1.0] * len(loose), trees.outputs)
    columns, pooled_terms = _pooled([each.column for each in inputs], forest.terms)
    return Conversion(columns, replace(forest, terms=pooled_terms), blurred)


def _loose(tree: Tree, splits: Mapping[Test, Split], numbers: Mapping[Term, int]) -> LooseTree:
    left, right = tree.left.copy(), tree.right.copy()
    sizes, weights, thresholds = np.zeros(len(left), int), np.zeros(len(left)), np.zeros(len(left))
    read = []
    for node, test in tree.tests.items():
        split = splits[test]
        sizes[node], weights[node], thresholds[node] = len(split.terms), split.weight, split.threshold
        read += sorted(numbers[term] for term in split.terms)
        if split.swaps:
            left[node], right[node] = right[node], left[node]
    sums = Sums.of(sizes, np.array(read, int), weights.repeat(sizes))
    return LooseTree(left, right, sums, thresholds, tree.values)


def _pooled(columns: list[Column], terms: Sequence[Term]) -> tuple[tuple[Column, ...], tuple[Term, ...]]:
    """Of very many categories, those that no split counts all go the same way, and become the rare ones."""
    renumbered: dict[Term, Term] = {}
    for place, column in enumerate(columns):
        if isinstance(column, CategoryColumn) and len(names := column.categories) > _MOST_UNPOOLED:
            own = [term for term in terms if term.feature == place and term.kind == "equals"]
            kept = tuple(names[term.category] for term in own) or names[:1]
            columns[place] = CategoryColumn(column.name, kept, tuple(sorted({*names} - {*kept})))
            renumbered |= {term: Term(place, "equals", code) for code, term in enumerate(own)}
    return tuple(columns), tuple(renumbered.get(term, term) for term in terms)
