"""Numbers written with a unit or a currency: `1197 CC`, `-$5`, `12,50 €`, `(1,200.00)`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from glasswood.columns.cells import LONGEST_NUMBER, CellStyle, exact_number
from glasswood.columns.kinds import NumberColumn
from glasswood.columns.notation import STYLES, reads_two_ways

_SYMBOLS = "$¢£¥₡₦₩₪₫€₱₴₹₺₽฿"
_CODES = (
    "AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR JPY KES KRW MXN MYR NGN NOK "
    "NZD PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR Fr Ft Kč RM Rp Rs kr zł"
)
_CURRENCY = rf"[A-Z]{{0,3}}[{_SYMBOLS}]|(?:{'|'.join(_CODES.split())})\.?"
_UNIT = rf"(?:[^\W\d_]|[%‰°℃℉/\"″{_SYMBOLS}])[^\s()+,:;@_-]{{0,11}}(?: [^\W\d_]{{1,8}}\.?)?"
_SPLIT = re.compile(
    # The point of `Rs.500` belongs to the currency.
    r"(?s)([^0-9]*[A-Za-z]\.|[^0-9]*?)"
    r"([.,]?[0-9]+(?:[.,'’ \u00a0\u202f\u2009][0-9]+)*(?:[eE][-+]?[0-9]+)?)(.*)"
)
_AROUND = re.compile(rf"[-+(\s]*(?P<before>{_CURRENCY})?[-+(\s]*\0[-)\s]*(?P<after>{_UNIT})?[-)\s]*")
_SIGNS = {"\0": 1.0, "+\0": 1.0, "-\0": -1.0, "\0-": -1.0, "(\0)": -1.0}
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")
_SAME_CURRENCY = {"eur": "€", "gbp": "£", "inr": "₹"}
_CASE_MATTERS = re.compile(r"[mM](?:[gmAJVW]|Hz|Pa|Wh)?|[kKMGT]i?[bB](?:/s|ps)?")
"""Milli or mega; bits or bytes."""
_POINT_CURRENCY = re.compile(r"(?:US)?[$£¥₹].*|USD|GBP|JPY|INR|Rs\.?")
"""Those whose users write a decimal point, so that `$1,200` needs no other evidence."""
_DIGITS_ALIKE = str.maketrans("23456789", "11111111")


class Amount(NamedTuple):
    sign: float
    digits: str
    """The number with its marks, and no sign."""
    unit: str
    """Empty for a bare number."""
    before: str
    after: str
    """With `before`, all the text round the digits."""


def split_amount(text: str) -> Amount | None:
    """None if trimmed `text` is not one number with at most a sign and a unit."""
    if len(text) > LONGEST_NUMBER:
        return None
    if found := _SPLIT.fullmatch(text):
        before, digits, after = found.groups()
        around = _sign_and_unit(before, after)
        return around and Amount(around[0], digits, around[1], before, after)
    zero = _ACCOUNTING_ZERO.fullmatch(text)
    return zero and Amount(1.0, "0", zero[1] or zero[2], text, "")


@lru_cache(256)
def _sign_and_unit(before: str, after: str) -> tuple[float, str] | None:
    text = f"{before}\0{after}".replace("−", "-")
    found = _AROUND.fullmatch(text)
    sign = _SIGNS.get(re.sub(r"[^-+()\0]", "", text))
    if found is None or sign is None:
        return None
    return sign, " ".join(filter(None, found.groups()))


@lru_cache(256)
def unit_key(unit: str) -> str:
    """The same for two spellings of one unit: `CC` and `cc`, `year` and `years`, `m²` and `m2`."""
    key = unicodedata.normalize("NFKC", unit).replace(" ", "").replace(".", "")
    if _CASE_MATTERS.fullmatch(key):
        return key
    key = key.casefold()
    key = key.removesuffix("s") if key.isalpha() and (len(key) > 3 or key in ("lbs", "kgs", "kms")) else key
    return _SAME_CURRENCY.get(key, key)


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def with_unit(number: str, unit: str | None) -> str:
    """`-$5`, `1197 CC`."""
    if unit and unit[0] in "$£¥₹":
        return f"{'-' * number.startswith('-')}{unit[0]}{number.removeprefix('-')}{unit[1:]}"
    return f"{number} {unit}" if unit else number


@dataclass(frozen=True)
class Amounts:
    """What a column's cells hold, read as amounts."""

    units: Counter[str]
    """Rows of each unit, under its commonest spelling. Bare numbers other than 0 count as the unit ``."""
    digits: set[str]
    words: list[str]
    """The cells that are no amounts."""

    @property
    def unit(self) -> str:
        """The commonest."""
        return next((unit for unit, _ in self.units.most_common() if unit), "")

    def styles(self, source: CellStyle) -> list[CellStyle]:
        """The style that reads every number; none if there is none, and two if nothing decides."""
        shapes = {digits.translate(_DIGITS_ALIKE) for digits in self.digits if not digits.isdecimal()}
        fitting = [s for s in STYLES if all(exact_number(shape, s) is not None for shape in shapes)]
        if source.basis == "known":
            fitting = [style for style in fitting if style.decimal == source.decimal] or fitting
        rival = next((style for style in fitting if style.decimal != fitting[0].decimal), None)
        if rival is None or not any(map(reads_two_ways, shapes)):
            return fitting[:1]
        pointed = fitting[0] if fitting[0].decimal == "." else rival
        is_plain = fitting[0] == STYLES[0] and source.basis == "assumed" and not is_currency(self.unit)
        return [pointed] if is_plain or _POINT_CURRENCY.fullmatch(self.unit) else [fitting[0], rival]

    def column(self, name: str, style: CellStyle) -> NumberColumn:
        """With the marks of `style`, if the cells or the currency bear them out."""
        if not _POINT_CURRENCY.fullmatch(self.unit) and all(map(str.isdecimal, self.digits)):
            return NumberColumn(name, unit=self.unit)
        thousands = style.thousands or ("," if style.decimal == "." else ".")
        return NumberColumn(name, 0.0, self.unit, style.decimal, thousands)  # type: ignore[arg-type]


def tally_amounts(counts: Mapping[str, int]) -> Amounts:
    """`counts` has the rows of each trimmed cell that is not missing."""
    spellings: Counter[str] = Counter()
    digits, words = set(), []
    for text, count in counts.items():
        if amount := split_amount(text):
            digits.add(amount.digits)
            if amount.unit or amount.digits.strip("0.,"):
                spellings[amount.unit] += count
        else:
            words.append(text)
    usual: dict[str, str] = {}
    units: Counter[str] = Counter()
    for unit, count in spellings.most_common():
        units[usual.setdefault(unit_key(unit), unit)] += count
    return Amounts(units, digits, words)
