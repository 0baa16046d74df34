"""Whether a column of text holds amounts in one unit, and what to say if it nearly does."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from glasswood.columns.amounts import Amounts, is_currency, split_amount, tally_amounts
from glasswood.columns.cells import CellStyle, Missing, exact_number
from glasswood.columns.decoders import NumberDecoder
from glasswood.columns.kinds import NumberColumn
from glasswood.columns.notation import reads_two_ways
from glasswood.errors import InputError, quoted
from training.columns.advice import Advice

FEW_NUMBERS = 10
"""Up to this many different numbers beside words, as in `1`, `2`, `3+`, make a category."""

_SAMPLE = 200
_MOST_UNITS = 5
"""With more, the words after the numbers are seats or streets rather than units."""
_NO_UNIT = re.compile(r"(?i)st|nd|rd|th|[ap]\.?m\.?")
_MULTIPLIER = re.compile(r"[kKMB]|bn|mn")


class Units(NamedTuple):
    column: NumberColumn | None = None
    """How to read the column, if it is numbers."""
    warning: str | None = None
    are_mixed: bool = False


def find_units(name: str, counts: Counter[str], missing: Missing, style: CellStyle, advice: Advice) -> Units:
    """`counts` has the rows of each cell that is not missing. Some are not plain numbers."""
    sample = list(map(split_amount, islice(counts, _SAMPLE)))
    if sample.count(None) > len(sample) / 2:
        return Units()
    amounts = tally_amounts(counts)
    decoder = NumberDecoder(missing, NumberColumn(name, unit=amounts.unit))
    amounts = replace(amounts, words=[word for word in amounts.words if not decoder.is_missing(word)])
    if not _are_amounts(amounts, counts):
        return Units()
    unit, bare = amounts.unit, amounts.units[""]
    column = f"column {quoted(name)}"
    # `500` beside `1.2k`, or beside a few `3 kg`, is not in that unit.
    bare_differs = not is_currency(unit) and (bare > amounts.units[unit] or _MULTIPLIER.fullmatch(unit))
    if len(amounts.units.keys() - {""}) > 1 or (unit and bare and bare_differs):
        listed = ", ".join(
            f"{quoted(unit) if unit else 'none'} in {rows:,} row{'s' * (rows > 1)}"
            for unit, rows in amounts.units.most_common()
        )
        warning = f"{column} mixes units ({listed}), so it is not read as numbers; convert it to one unit"
        return Units(None, warning, are_mixed=True)
    if amounts.words:
        because = f"because of {quoted(amounts.words[0])} among its amounts"
        return Units(
            None, f"{column} is not read as numbers {because}; if that means missing, {advice.missing}"
        )
    styles = amounts.styles(style)
    if not styles:
        return Units(None, f"{column} is not read as numbers, since its amounts use different decimal marks")
    if len(styles) > 1:
        digits = min(filter(reads_two_ways, amounts.digits))
        either = " or ".join(str(exact_number(digits, style)) for style in styles)
        raise InputError(
            f"{column} has {quoted(f'{digits} {unit}'.strip())}, which could be {either}; {advice.marks}",
            [{"code": "ambiguous_number", "column": name}],
        )
    taken = f"{column} has no unit in {bare:,} row{'s' * (bare > 1)}; {quoted(unit)} is assumed"
    return Units(amounts.column(name, styles[0]), taken if unit and bare else None)


def _are_amounts(amounts: Amounts, counts: Counter[str]) -> bool:
    """Rather than codes such as `4G`, `2nd` and `1Story`, or plain numbers with a slip among them."""
    unit, units = amounts.unit, amounts.units
    many = len(amounts.digits) > FEW_NUMBERS
    if amounts.words and (not many or sum(map(counts.__getitem__, amounts.words)) > counts.total() / 2):
        return False
    if not unit:  # an accountant's negatives: `(1,200.00)`, `1200-`
        negatives = (text for text in counts if text.endswith((")", "-")) and split_amount(text))
        return any(many or re.search("[.,]", text) for text in negatives)
    if is_currency(unit):
        return True
    if len(units) > _MOST_UNITS or any(map(_NO_UNIT.fullmatch, units)) or units[""] > 0.9 * units.total():
        return False
    if many or not unit[0].isalpha() or any(f" {unit}" in text for text in counts):
        return True
    return len(units) == 1 and len(amounts.digits) > 2 and not unit.istitle()
