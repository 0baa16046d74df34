"""Writes trees.json."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np
import orjson

from glasswood.columns.kinds import FLOAT32_MAX, RARE, Column, Feature, features_of
from glasswood.model.forest import Forest
from glasswood.model.leaves import Leaves
from glasswood.model.nodes import Nodes, Sums
from glasswood.model.terms import Term
from glasswood.store.trees.format import (
    FORMAT_VERSION,
    ForestEntry,
    NodeEntry,
    TermEntry,
    TreeEntry,
    TreesFile,
)
from glasswood.store.trees.limits import check_text

_TERM_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(TermEntry)}


def dump_forests(forests: Sequence[Forest], columns: Sequence[Column]) -> bytes:
    features = features_of(columns)
    entries = [
        ForestEntry(
            forest.link,
            tuple(_short(forest.leaves.base)),
            [term_entry(term, features[term.feature]) for term in forest.terms],
            _trees(forest.nodes, forest.leaves),
        )
        for forest in forests
    ]
    fits_first = not any(own.link == "exp" or any(term.derived for term in own.terms) for own in entries)
    content = msgspec.json.encode(TreesFile(1 if fits_first else FORMAT_VERSION, entries)) + b"\n"
    check_text(content)
    return content


def term_entry(term: Term, feature: Feature) -> TermEntry:
    """The term with names in place of codes."""
    is_rare = term.kind == "equals" and term.category == RARE
    entry = TermEntry(
        column=feature.column_name,
        derived=feature.derived,
        kind="rare" if is_rare else term.kind,
        field=feature.field,
        category=(feature.categories or ())[term.category] if term.kind == "equals" and not is_rare else None,
        offset=feature.offset,
        fill=term.fill,
        low=None if term.low == -FLOAT32_MAX else term.low,
        high=None if term.high == FLOAT32_MAX else term.high,
        center=term.center,
        scale=term.scale,
    )
    # msgspec leaves a default out only if it is the very same object.
    given = msgspec.structs.asdict(entry).items()
    return TermEntry(**{name: value for name, value in given if value != _TERM_DEFAULTS[name]})


def _short(numbers: np.ndarray) -> list:
    """float32 numbers as the doubles whose decimals are the shortest that give them back."""
    return orjson.loads(orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY))


def _sum_entries(sums: Sums) -> list[tuple[tuple[int, ...], tuple[float, ...]]]:
    starts, terms, weights = sums.starts.tolist(), tuple(sums.terms.tolist()), tuple(_short(sums.weights))
    return [(terms[start:stop], weights[start:stop]) for start, stop in pairwise(starts)]


def _trees(nodes: Nodes, leaves: Leaves) -> list[TreeEntry]:
    outputs = [None] * nodes.n_trees if leaves.tree_outputs is None else leaves.tree_outputs.tolist()
    trees = [
        TreeEntry(weight=weight, output=output, nodes=[])
        for weight, output in zip(_short(leaves.tree_weights), outputs, strict=True)
    ]
    values = iter(_short(leaves.values))
    slopes = iter(() if leaves.slopes is None else _sum_entries(leaves.slopes))
    next_child = [1] * nodes.n_trees
    for tree, is_split, total, threshold in zip(
        nodes.tree.tolist(), nodes.is_split, _sum_entries(nodes.sums), _short(nodes.thresholds), strict=True
    ):
        if is_split:
            trees[tree].nodes.append(NodeEntry(*total, threshold, next_child[tree], next_child[tree] + 1))
            next_child[tree] += 2
        else:
            trees[tree].nodes.append(NodeEntry(*next(slopes, ((), ())), value=tuple(next(values))))
    return trees
