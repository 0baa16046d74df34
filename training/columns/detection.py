"""What kind of column each is, judged from all its rows."""

import re
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import exact_number
from glasswood.columns.dates import needs_order, parse_date, parse_time
from glasswood.errors import InputError, quoted
from training.columns.prose import is_free_text
from training.columns.survey import Kind, Survey
from training.columns.units import FEW_NUMBERS

_FEW_WORDS = 3
_MOSTLY = 0.9
_SAMPLE = 200
_MISSING_CODES = {-float("9" * digits) for digits in range(1, 8)}
_PADDED_CODE = re.compile("0[0-9]{2,}")
_MARKED_NUMBER = re.compile(r"[-+]?\d+[.,][\d.,]+")


def kind_of(survey: Survey) -> tuple[Kind, str | None]:
    """The column's kind, and any warning about it. Raises for numbers or dates among a few words."""
    kind, warning = _kind_of_cells(survey)
    may_be_text = kind == "category" and survey.declared is None and not survey.units.are_mixed
    return ("text", None) if may_be_text and is_free_text(survey.counts) else (kind, warning)


def _kind_of_cells(survey: Survey) -> tuple[Kind, str | None]:
    if survey.declared:
        return survey.declared, _warning_about_a_code(survey) if survey.declared == "number" else None
    if _is_coded_text(survey):
        return "category", None
    if survey.all_bare_numbers:
        if _has_padded_codes(survey):
            return "category", None
        if not (survey.is_typed_text and survey.counts):
            return "number", _warning_about_a_code(survey)
        read = f"column {quoted(survey.name)} is text, but is read as numbers"
        return "number", f"{read}; if they are codes, {survey.advice.categories}"
    if {text.casefold() for text in survey.counts} <= {"true", "false"}:
        return "boolean", None
    if _holds_dates(survey):
        return "date", None
    if _is_mostly_times(survey):
        return _kind_of_times(survey)
    if survey.units.column or survey.units.warning:
        return "number" if survey.units.column else "category", survey.units.warning
    return "category", _warning_about_numbers(survey)


def _warning_about_a_code(survey: Survey) -> str | None:
    """For -9 or the like, which questionnaires write for no answer, as a column's only negative number."""
    negative = survey.bare_numbers[survey.bare_numbers < 0]
    if not len(negative) or negative.min() != negative.max() or negative[0] not in _MISSING_CODES:
        return None
    rows = f"{len(negative):,} row{'s' * (len(negative) > 1)}"
    return (
        f"column {quoted(survey.name)} has {negative[0]:.0f} in {rows} "
        f"and no other negative number; if that means missing, {survey.advice.missing}"
    )


def _is_coded_text(survey: Survey) -> bool:
    """Whether the column's type says text, and most of its cells are bare digits and none a fraction."""
    if not survey.is_typed_text or sum(map(str.isdecimal, survey.counts)) <= len(survey.counts) / 2:
        return False
    known = survey.bare_numbers[np.isfinite(survey.bare_numbers)]
    return bool((known == np.floor(known)).all())


def _has_padded_codes(survey: Survey) -> bool:
    """Whole numbers with leading zeros, such as postcodes. Two digits, as in hours, are still numbers."""
    known = survey.numbers[~np.isnan(survey.numbers)]
    if not len(known) or (known != np.floor(known)).any() or known.min() < 0:
        return False
    return any(map(_PADDED_CODE.fullmatch, survey.counts))


def _holds_dates(survey: Survey) -> bool:
    sample = survey.counts.most_common(_SAMPLE)
    dates = sum(
        exact_number(text) is None and (parse_date(text, "dmy"), parse_date(text, "mdy")) != (None, None)
        for text, _ in sample
    )
    if dates <= len(sample) / 2:
        return False
    odd = np.flatnonzero(np.isinf(survey.moments))
    if not len(odd):
        return True
    if needs_order(text := survey.spelling_at(odd[0]) or ""):
        raise InputError(
            f"column {quoted(survey.name)} has the date {quoted(text)}, whose day and month could be "
            f"either way round; {survey.advice.date_order}, or write dates as 2025-04-03",
            [{"code": "ambiguous_date", "row": int(odd[0]), "column": survey.name}],
        )
    raise _strays(survey, "date", odd)


def _is_mostly_times(survey: Survey) -> bool:
    sample = list(islice(survey.counts, _SAMPLE))
    return sum(parse_time(text) is not None for text in sample) > len(sample) / 2


def _kind_of_times(survey: Survey) -> tuple[Kind, str | None]:
    odd = np.flatnonzero(np.isinf(survey.hours))
    if not len(odd):
        return "time", None
    return "category", (
        f"column {quoted(survey.name)} is not read as times of day because of "
        f"{quoted(survey.spelling_at(odd[0]))}; if that means missing, {survey.advice.missing}"
    )


def _warning_about_numbers(survey: Survey) -> str | None:
    odd = np.flatnonzero(np.isinf(survey.numbers))
    numbers = survey.numbers[np.isfinite(survey.numbers)]
    texts, places = survey.spelled
    words = [texts[place] or "" for place in np.unique(places[odd])]
    mostly = len(numbers) >= _MOSTLY * (len(numbers) + len(odd))
    if len(np.unique(numbers)) > FEW_NUMBERS and (mostly or len(words) <= _FEW_WORDS):
        raise _strays(survey, "number", odd)
    if len(words) > FEW_NUMBERS and all(map(_MARKED_NUMBER.fullmatch, words[:_SAMPLE])):
        raise InputError(
            f"column {quoted(survey.name)} holds amounts such as {quoted(words[0])}, which are not plain "
            f"numbers; {survey.advice.marks}, or {survey.advice.categories}",
            [{"code": "not_a_number", "row": int(odd[0]), "column": survey.name}],
        )
    if not mostly:
        return None
    return (
        f"column {quoted(survey.name)} is read as categories because of {quoted(words[0])} among its "
        f"numbers; if that means missing, {survey.advice.missing}"
    )


def _strays(survey: Survey, kind: Kind, odd: NDArray[np.intp]) -> InputError:
    row = int(odd[0])
    cell = survey.spelling_at(row) or survey.cells[row]
    row = row if survey.rows is None else int(survey.rows[row])
    others = f" (and {len(odd) - 1:,} more rows have no {kind})" if len(odd) > 1 else ""
    return InputError(
        f"column {quoted(survey.name)} holds {kind}s, but row {row} (from 0) has {quoted(cell)}{others}; "
        f"mend it, {survey.advice.missing} if it means missing, or {survey.advice.categories}",
        [{"code": f"not_a_{kind}", "row": row, "column": survey.name}],
    )
