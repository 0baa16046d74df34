"""Computes terms, into a line each."""

from collections.abc import Mapping, Sequence

import numpy as np

from glasswood.backends.native.program import LINE, Block, Int, Ints, Lines, Program, Scratch, records
from glasswood.columns.kinds import Feature
from glasswood.jit.control import span, when
from glasswood.jit.maths import greater, lesser, log, where
from glasswood.jit.values import F32, constant
from glasswood.model.terms import Term, term_field, unseen_stand_ins

_KINDS = {"value": 0, "log": 1, "equals": 2, "missing": 2}
_FIELDS = 10


class Terms:
    def __init__(self, program: Program, features: Sequence[Feature], coded: Mapping[int, Scratch]) -> None:
        self._program, self.features, self.coded = program, features, coded
        self._unseen, self._stand_in = unseen_stand_ins(features)

    def lines(self, terms: Sequence[Term]) -> Scratch:
        lines, read = self._program.lines(len(terms)), [term.feature for term in terms]
        # A flag for a missing cell is a category that nothing equals, filled with 1.
        is_flag = np.array([term.kind == "missing" for term in terms])
        table = records(
            [(self.coded[feature].offset - lines.offset) // 4 for feature in read],
            [_KINDS[term.kind] for term in terms],
            self._unseen[read],
            self._stand_in[read],
            np.where(is_flag, np.nan, term_field(terms, "category")),
            np.where(is_flag, 1, term_field(terms, "fill")),
            *(term_field(terms, name) for name in ("low", "high", "center", "scale")),
        )
        self._program.add(_terms, table, len(table), lines)
        return lines


def _terms(block: Block, table: Ints, count: Int, lines: Lines) -> None:
    for term in span(0, count):
        record, line = table + term * _FIELDS, lines + term * LINE
        source, kind = lines + record[0], record[1]
        unseen, stand_in, category, fill, low, high, center, scale = (
            record.of(F32)[field] for field in range(2, _FIELDS)
        )
        for number in dict.fromkeys(_KINDS.values()):
            with when(kind.equals(number)):
                for at in block.places():
                    cells = source.load(at, block.lanes)
                    base = cells = where(cells.equals(unseen), stand_in, cells)
                    if number == _KINDS["log"]:
                        size = log(greater(cells, 0 - cells) + 1)
                        base = where(cells < 0, 0 - size, size)
                    elif number == _KINDS["equals"]:
                        base = where(cells.equals(category), constant(1, F32), 0)
                    line[at] = lesser(greater(where(cells.is_nan(), fill, base), low), high) - center
        with when(scale.differs(1)):
            for at in block.places():
                line[at] = line.load(at, block.lanes) / scale
