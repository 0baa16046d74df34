"""A network's terms in a sparse form.

A feature's ramps add up to one curve, so its share of an edge's score lies between the curve's heights at the
two knots around the row's value. Its categories need one height. Either way a row has a few *entries*, each
a place among the heights and a factor, where it had dozens of terms.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glasswood.backends.native.lines import fill
from glasswood.backends.native.program import LINE, Block, Floats, Int, Lines, Program, Scratch
from glasswood.backends.native.terms import Terms
from glasswood.backends.reference.terms import compute_terms
from glasswood.columns.kinds import UNSEEN
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import greater, lesser, where
from glasswood.jit.values import I32, constant
from glasswood.model.terms import Term, term_field, term_reach

EDGES = 48
"""So many edges' heights lie side by side, and a place counts in such strips."""

_MOST_REACH = 100  # between greater heights, the digits of a small score would be lost
_MOST_SHIFT = 4
_OTHER = -3  # a code that no term names


@dataclass(frozen=True)
class Curve:
    terms: list[int]
    """The places of those that it stands for."""
    at_rest: np.ndarray
    """[its terms]: their values at the first knot or the first category, where many rows are."""
    heights: np.ndarray
    """[places, its terms]: how far they are from those values."""
    entries: list[tuple[Scratch, Scratch]]
    """The lines of the places and of the factors."""
    resting_place: int = -1


def _is_ramp(term: Term) -> bool:
    return term.kind == "value" and max(-term.low, term.high) < 1e37 and term_reach([term])[0] <= _MOST_REACH


def cut_at_ramps(terms: Sequence[Term]) -> tuple[list[Term], list[int]]:
    """Terms that add up to these, and the place of the one that each is a piece of.

    Where a feature has ramps, a wider term's middle can join their curve, and its two tails are mostly 0.
    """
    ends, pieces = defaultdict[int, list[float]](list), []
    for term in filter(_is_ramp, terms):
        ends[term.feature] += [term.low, term.high]
    for place, term in enumerate(terms):
        low, high = (pick(ends[term.feature], default=0.0) for pick in (min, max))
        middle = replace(term, low=low, high=high)
        if not _is_ramp(term) and term.low < low < high < term.high and _is_ramp(middle):
            tails = replace(term, high=low, center=low), replace(term, low=high, center=high)
            pieces += [(piece, place) for piece in (middle, *tails)]
        else:
            pieces.append((term, place))
    return [piece for piece, _ in pieces], [place for _, place in pieces]


def curves_of(program: Program, source: Terms, terms: Sequence[Term]) -> list[Curve]:
    by_feature, curves = defaultdict(list), []
    for place, term in enumerate(terms):
        if _is_ramp(term) or term.kind in ("equals", "missing"):
            by_feature[term.feature].append(place)
    constants, resting = program.lines(2), np.zeros((1, len(source.features)), np.float32)
    fill(program, constants, [0, 1])
    for feature, places in by_feature.items():
        own, cells = [terms[place] for place in places], source.coded[feature]
        if len(own) <= 2:
            continue
        if source.features[feature].categories is not None:
            points = np.unique([UNSEEN, _OTHER, 0, *(term.category for term in own)])
            program.add(_find_category, cells, points, len(points), lines := program.lines(1))
            entries, rest = [(lines, constants.line(1))], int(np.searchsorted(points, 0))
        else:
            points = np.unique(np.array([(t.low, t.high) for t in own if t.kind == "value"], np.float32))
            if len(points) < 2:
                continue
            program.add(_find_knots, cells, points, len(points), lines := program.lines(4))
            entries, rest = [(lines, lines.line(1)), (lines.line(2), lines.line(3))], 0
        rows = np.zeros((len(points) + 1, len(source.features)), np.float32)
        rows[:, feature], resting[0, feature] = [*points, np.nan], points[rest]
        heights = compute_terms(own, source.features, rows).astype(np.float64)
        curves.append(Curve(places, heights[rest], heights - heights[rest], entries, rest))
    lone = sorted(set(range(len(terms))) - {place for curve in curves for place in curve.terms})
    if lone:
        at_rest, from_rest = _from_rest([terms[place] for place in lone], source, resting)
        lines, one = source.lines(from_rest), np.ones((1, 1))
        curves += [
            Curve([place], at_rest[[n]], one, [(constants, lines.line(n))]) for n, place in enumerate(lone)
        ]
    return curves


def _from_rest(terms: list[Term], source: Terms, resting: np.ndarray) -> tuple[np.ndarray, list[Term]]:
    """Each term's value for the resting row, and the term less that; unless it is large, and so rare."""
    unscaled = [replace(term, center=0.0, scale=1.0) for term in terms]
    (bases,) = compute_terms(unscaled, source.features, resting)
    values = (bases.astype(np.float64) - term_field(terms, "center")) / term_field(terms, "scale")
    is_near = np.abs(values) < _MOST_SHIFT
    moved = zip(terms, bases.tolist(), is_near, strict=True)
    return values * is_near, [replace(term, center=base) if near else term for term, base, near in moved]


def _find_category(block: Block, cells: Lines, codes: Floats, count: Int, places: Lines) -> None:
    """The first place is for any other code, and the last for a missing cell."""
    for at in block.places():
        own = cells.load(at, block.lanes)
        found = Variable(where(own.is_nan(), count.to(I32), 0))
        for place in span(1, count):
            found.value = where(own.equals(codes[place]), place, found.value)
        places.of(I32)[at] = found.value * EDGES


def _find_knots(block: Block, cells: Lines, knots: Floats, count: Int, lines: Lines) -> None:
    """A missing cell has the place after the last knot's."""
    lanes = block.lanes
    for at in block.places():
        own = cells.load(at, lanes)
        place, start, end = (
            Variable(constant(0, I32, lanes)),
            *(Variable(knots[n].spread(lanes)) for n in (0, 1)),
        )
        for knot in span(1, count - 1):
            is_past = own >= knots[knot]
            place.value = where(is_past, knot, place.value)
            start.value, end.value = (
                where(is_past, knots[knot], start.value),
                where(is_past, knots[knot + 1], end.value),
            )
        share = (lesser(greater(own, start.value), end.value) - start.value) / (end.value - start.value)
        lines.of(I32)[at] = where(own.is_nan(), count, place.value) * EDGES
        lines[LINE + at] = 1 - share
        lines.of(I32)[2 * LINE + at] = (place.value + 1) * EDGES
        lines[3 * LINE + at] = share
