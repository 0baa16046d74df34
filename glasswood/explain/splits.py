"""A forest's splits in the user's own columns and units, for `path` and for rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from glasswood.columns.kinds import DateField, Feature
from glasswood.columns.wording import cut_text
from glasswood.model.nodes import Nodes, Sums
from glasswood.model.terms import Term
from glasswood.store.trees.writer import term_entry

_MOST_ADDENDS_IN_TEXT = 8
_BESIDE_ZERO = 2e-35
"""LightGBM parts 0 from the numbers on either side of it by thresholds of ±1e-35."""


class Addend(msgspec.Struct, omit_defaults=True):
    """`weight` times a number read from one of the user's columns, in the user's own units.

    The number is by `kind`: the `value`; its `log`, sign(x) · ln(1 + |x|); whether the cell `equals`
    `category`; whether it is one of the pooled `rare` categories; or whether it is `missing`.
    It is `fill` where the cell is missing.
    """

    column: str
    kind: Literal["value", "log", "equals", "rare", "missing"]
    weight: float
    fill: float
    category: str | None = None
    field: DateField | None = None
    offset: float | None = None
    """For a `log`: taken off the cell first."""
    low: float | None = None
    high: float | None = None
    """The number is kept within these. They are given only where this row's lies beyond them."""
    derived: str | None = None
    """If the number is not the cell's own, what it is, as in `mean target by city`."""


class Split(msgspec.Struct):
    """A test that the row passed: the sum of `terms`, compared with `threshold`."""

    terms: list[Addend]
    operator: Literal[">", "<="]
    threshold: float
    margin: float
    """How far the sum lies from the threshold."""
    text: str


@dataclass(frozen=True)
class RawTest:
    """A split in raw units. Its strongest addend has weight ±1, so margins are in that column's units."""

    terms: list[int]
    addends: list[Addend]
    threshold: float
    unit: float
    """What the stored sum is divided by."""
    texts: tuple[str, str]
    """For going left, and right."""


class RawUnits:
    """Undoes the terms' scaling."""

    def __init__(self, terms: Sequence[Term], features: Sequence[Feature]) -> None:
        self._entries = [term_entry(term, features[term.feature]) for term in terms]
        self._features = [features[term.feature] for term in terms]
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

    def test(self, nodes: Nodes, node: int) -> RawTest:
        terms, weights, constant = self.raw_sum(nodes.sums, node)
        unit = abs(weights[0]) if weights else 1.0
        weights, threshold = [w / unit for w in weights], (float(nodes.thresholds[node]) - constant) / unit
        addends = [self._addend(term, weight) for term, weight in zip(terms, weights, strict=True)]
        return RawTest(terms, addends, threshold, unit, self._texts(terms, weights, threshold))

    def _addend(self, term: int, weight: float) -> Addend:
        entry = self._entries[term]
        fill = 1.0 if entry.kind == "missing" else entry.fill + self._shift(term)
        offset = entry.offset if entry.kind == "log" and entry.offset else None
        return Addend(
            entry.column, entry.kind, weight, fill, entry.category, entry.field, offset, derived=entry.derived
        )

    def bounded(self, test: RawTest, at_bound: np.ndarray) -> list[Addend]:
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
        if entry.field == "days":
            name = f"(days from {cut_text(self._features[term], 0)} to {entry.column})"
        elif entry.offset:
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

    def _members(self, terms: list[int]) -> str | None:
        """If the terms are all indicators of one column, their set in words."""
        entries = [self._entries[term] for term in terms]
        is_one_column = len({self._names[term] for term in terms}) == 1
        if not is_one_column or any(entry.kind in ("value", "log") for entry in entries):
            return None
        names = [entry.category if entry.category is not None else f"({entry.kind})" for entry in entries]
        more = len(names) - _MOST_ADDENDS_IN_TEXT
        return f"one of {', '.join(names[:_MOST_ADDENDS_IN_TEXT])}" + f" and {more} more" * (more > 0)

    def _plain_texts(
        self, terms: list[int], weights: list[float], threshold: float, signs: tuple[str, str]
    ) -> tuple[str, str]:
        """For a sum below the threshold, and above it."""
        if len(terms) == 1 and 0 < threshold < 1 and self._fact(terms[0], True):
            return self._fact(terms[0], False) or "", self._fact(terms[0], True) or ""
        if 0 < threshold < 1 and set(weights) == {1} and (members := self._members(terms)):
            return f"{self._names[terms[0]]} is not {members}", f"{self._names[terms[0]]} is {members}"
        formula, shifts = self.formula(terms, weights)
        bound = f"{threshold - shifts + 0.0:.6g}"
        if len(terms) == 1 and (entry := self._entries[terms[0]]).kind in ("value", "log"):
            # Alone, a number is compared as the user wrote it.
            cut = threshold - shifts
            cut = math.copysign(math.expm1(min(abs(cut), 700)), cut) if entry.kind == "log" else cut
            if 0 < abs(cut) < _BESIDE_ZERO:
                cut, signs = 0.0, ("≤", ">") if cut > 0 else ("<", "≥")
            feature = self._features[terms[0]]
            formula = entry.column if feature.field == "days" else self._names[terms[0]]
            bound = cut_text(feature, cut)
        return f"{formula} {signs[0]} {bound}", f"{formula} {signs[1]} {bound}"
