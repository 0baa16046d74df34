"""A forest's splits in the user's own columns and units: `path` explanations, and a small tree's rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glasswood.columns.kinds import Feature
from glasswood.model.forest.leaves import Leaves
from glasswood.model.forest.nodes import Nodes, Sums
from glasswood.model.forest.writer import term_entry
from glasswood.model.routes import Addend, Route, Split, Step
from glasswood.model.terms import Term, compute_terms

_MOST_ADDENDS_IN_TEXT = 8
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class _Test:
    """A split in raw units. Its strongest addend has weight ±1, so margins are in that column's units."""

    terms: list[int]
    addends: list[Addend]
    threshold: float
    unit: float
    """What the stored sum is divided by."""
    texts: tuple[str, str]
    """For going left, and right."""


class _Reading:
    """Undoes the terms' scaling."""

    def __init__(self, terms: Sequence[Term], features: Sequence[Feature]) -> None:
        self._entries = [term_entry(term, features[term.feature]) for term in terms]
        self._names = [features[term.feature].name for term in terms]

    def _shift(self, term: int) -> float:
        """From a term's base to the addend's number."""
        return self._entries[term].offset if self._entries[term].kind == "value" else 0.0

    def raw_sum(self, sums: Sums, which: int) -> tuple[list[int], list[float], float]:
        """Terms, strongest first, their weights on raw numbers, and the constant that the sum adds."""
        places = slice(sums.starts[which], sums.starts[which + 1])
        pairs = zip(sums.terms[places].tolist(), sums.weights[places].tolist(), strict=True)
        strongest = sorted((pair for pair in pairs if pair[1]), key=lambda pair: -abs(pair[1]))
        terms = [term for term, _ in strongest]
        weights = [weight / self._entries[term].scale for term, weight in strongest]
        centres = [self._entries[term].center + self._shift(term) for term in terms]
        return terms, weights, -float(np.dot(weights, centres))

    def test(self, nodes: Nodes, node: int) -> _Test:
        terms, weights, constant = self.raw_sum(nodes.sums, node)
        unit = abs(weights[0]) if weights else 1.0
        weights, threshold = [w / unit for w in weights], (float(nodes.thresholds[node]) - constant) / unit
        addends = [self._addend(term, weight) for term, weight in zip(terms, weights, strict=True)]
        return _Test(terms, addends, threshold, unit, self._texts(terms, weights, threshold))

    def _addend(self, term: int, weight: float) -> Addend:
        entry = self._entries[term]
        fill = 1.0 if entry.kind == "missing" else entry.fill + self._shift(term)
        offset = entry.offset if entry.kind == "log" and entry.offset else None
        return Addend(entry.column, entry.kind, weight, fill, entry.category, entry.field, offset)

    def bounded(self, test: _Test, at_bound: np.ndarray) -> list[Addend]:
        """The addends, with the bounds that hold back this row's numbers."""

        def with_bounds(term: int, addend: Addend) -> Addend:
            entry, shift = self._entries[term], self._shift(term)
            low, high = (None if bound is None else bound + shift for bound in (entry.low, entry.high))
            return replace(addend, low=low, high=high) if at_bound[term] else addend

        return list(map(with_bounds, test.terms, test.addends))

    def _fact(self, term: int, holds: bool) -> str | None:
        """An indicator in words; None for a number."""
        entry, name = self._entries[term], self._names[term]
        if entry.kind == "equals":
            return f"{name} {'=' if holds else '≠'} {entry.category}"
        if entry.kind in ("rare", "missing"):
            return f"{name} is {'' if holds else 'not '}{entry.kind}"
        return None

    def _number(self, term: int) -> str:
        entry, name = self._entries[term], self._names[term]
        if entry.kind not in ("value", "log"):
            return f"[{self._fact(term, True)}]"
        # Left in, an offset would need every digit of its weight to be of any use.
        if entry.offset:
            name = f"({name} {'+' if entry.offset < 0 else '-'} {abs(entry.offset):.15g})"
        return name if entry.kind == "value" else f"log1p{name}" if entry.offset else f"log1p({name})"

    def formula(self, terms: list[int], weights: list[float]) -> tuple[str, float]:
        """The sum as text, and what must be added to that to give the sum of the raw numbers."""
        pieces = []
        for term, weight in zip(terms[:_MOST_ADDENDS_IN_TEXT], weights, strict=False):
            factor = f"{abs(weight):.4g}·" if f"{abs(weight):.4g}" != "1" else ""
            pieces.append(f"{'-' if weight < 0 else '+'} {factor}{self._number(term)}")
        if len(terms) > len(pieces):
            pieces.append(f"+ … ({len(terms) - len(pieces)} more)")
        text = " ".join(pieces) or "+ 0"
        shifts = float(np.dot(weights, [self._shift(term) for term in terms]))
        return text[2:] if text[0] == "+" else f"-{text[2:]}", shifts

    def _texts(self, terms: list[int], weights: list[float], threshold: float) -> tuple[str, str]:
        if weights and weights[0] < 0:
            right, left = self._plain_texts(terms, [-w for w in weights], -threshold, ("<", "≥"))
            return left, right
        return self._plain_texts(terms, weights, threshold, ("≤", ">"))

    def _plain_texts(
        self, terms: list[int], weights: list[float], threshold: float, signs: tuple[str, str]
    ) -> tuple[str, str]:
        """For a sum below the threshold, and above it."""
        if len(terms) == 1 and 0 < threshold < 1 and self._fact(terms[0], True):
            return self._fact(terms[0], False) or "", self._fact(terms[0], True) or ""
        formula, shifts = self.formula(terms, weights)
        bound = f"{threshold - shifts + 0.0:.6g}"
        if len(terms) == 1 and (entry := self._entries[terms[0]]).kind in ("value", "log"):
            # Alone, a number is compared as the user wrote it.
            cut = threshold - shifts
            cut = math.copysign(math.expm1(min(abs(cut), 700)), cut) if entry.kind == "log" else cut
            formula, bound = self._names[terms[0]], f"{float(f'{cut:.6g}') + entry.offset:.15g}"
        return f"{formula} {signs[0]} {bound}", f"{formula} {signs[1]} {bound}"


def routes(
    nodes: Nodes,
    terms: Sequence[Term],
    features: Sequence[Feature],
    coded: np.ndarray,
    member_weights: np.ndarray,
) -> list[list[Route]]:
    reading, tests = _Reading(terms, features), {}
    found = [[Route(tree, weight, []) for tree, weight in enumerate(member_weights.tolist())] for _ in coded]
    chunk = max(_CELLS_AT_ONCE // (nodes.n_trees * max(int(nodes.sums.sizes.max()), 1)), 1)
    for first in range(0, len(coded), chunk):
        rows = coded[first : first + chunk]
        values = compute_terms(terms, features, rows)
        at_bound, filled = _stand_ins(terms, features, rows, values)
        any_at_bound, any_filled = at_bound.sum(axis=1).tolist(), filled.sum(axis=1).tolist()
        before = np.tile(np.arange(nodes.n_trees), (len(rows), 1))
        for layer, (at, excess) in enumerate(nodes.walk(values)):
            moved = np.nonzero(at != before)
            ids = nodes.layer_offsets[layer] + nodes.rank[at]
            for row, tree, node, step_id, over in zip(
                *(array.tolist() for array in (*moved, before[moved], ids[moved], excess[moved])), strict=True
            ):
                if node not in tests:
                    tests[node] = reading.test(nodes, node)
                test = tests[node]
                addends = reading.bounded(test, at_bound[row]) if any_at_bound[row] else test.addends
                text = test.texts[over > 0] + (_missing_note(test, filled[row]) if any_filled[row] else "")
                split = Split(addends, ">" if over > 0 else "<=", test.threshold, abs(over) / test.unit, text)
                found[first + row][tree].steps.append(Step(layer + 1, step_id, split))
            before = at
    return found


def _stand_ins(
    terms: Sequence[Term], features: Sequence[Feature], coded: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, terms] twice: where a bound stood in for the cell's number, and where `fill` did."""
    with np.errstate(over="ignore"):
        unbounded = [
            Term(t.feature, t.kind, t.category, t.fill, center=t.center, scale=t.scale) for t in terms
        ]
        at_bound = values != compute_terms(unbounded, features, coded)
    missing = compute_terms([Term(term.feature, "missing") for term in terms], features, coded) > 0
    return at_bound, missing & [term.kind != "missing" for term in terms]


def _missing_note(test: _Test, filled: np.ndarray) -> str:
    columns = dict.fromkeys(
        a.column for term, a in zip(test.terms, test.addends, strict=True) if filled[term]
    )
    return f" (missing: {', '.join(columns)})" if columns else ""


@dataclass(frozen=True)
class Branch:
    """A node of one tree, in words."""

    node: int
    condition: str
    """What sends a row here from the node above."""
    below: tuple["Branch", ...] = ()
    verdict: str = ""
    """A leaf's answer before calibration."""


def rules(
    nodes: Nodes, leaves: Leaves, terms: Sequence[Term], features: Sequence[Feature], classes: Sequence[str]
) -> list[str]:
    """One tree as nested conditions, each leaf with its answer before calibration."""

    def lines(branch: Branch, indent: str) -> list[str]:
        if not branch.below:
            return [f"{indent}{branch.condition} → {branch.verdict}"]
        return [indent + branch.condition, *(line for b in branch.below for line in lines(b, f"{indent}  "))]

    root = branches(nodes, leaves, terms, features, classes)
    return [line for branch in root.below or (root,) for line in lines(branch, "")]


def branches(
    nodes: Nodes, leaves: Leaves, terms: Sequence[Term], features: Sequence[Feature], classes: Sequence[str]
) -> Branch:
    """The root of one tree."""
    reading = _Reading(terms, features)
    # With every term at zero, a linear leaf gives its intercept.
    answers = leaves.answer(
        np.arange(len(leaves.values))[:, None], np.zeros((len(leaves.values), len(terms)))
    )

    def verdict(leaf: int) -> str:
        if classes:
            return f"{classes[answers[leaf].argmax()]} ({answers[leaf].max():.0%})"
        if leaves.slopes is None or not leaves.slopes.sizes[leaf]:
            return f"{answers[leaf, 0]:.6g}"
        used, weights, constant = reading.raw_sum(leaves.slopes, leaf)
        factor = 1.0 if leaves.link == "median" else leaves.factors[0]
        formula, shifts = reading.formula(used, [factor * weight for weight in weights])
        intercept = answers[leaf, 0] + factor * constant + shifts
        return f"{formula} {'-' if intercept < 0 else '+'} {abs(intercept):.6g}"

    def branch(node: int, condition: str) -> Branch:
        if not nodes.is_split[node]:
            return Branch(node, condition, verdict=verdict(nodes.leaf_number[node]))
        children = enumerate(reading.test(nodes, node).texts, int(nodes.child[node]))
        return Branch(node, condition, tuple(branch(*child) for child in children))

    return branch(0, "always")
