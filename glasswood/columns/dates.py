"""Dates as people write them, and the calendar fields that a model reads.

A moment is held as microseconds since 1970-01-01. One with a time zone is first moved to UTC.
"""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import LONGEST_NUMBER, DateOrder
from glasswood.columns.kinds import DateField

DAY = 86_400e6
"""Microseconds."""

_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    form: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(form + _CLOCK, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
        r"(?P<first>\d\d?)(?P<mark>\.)(?P<next>\d\d?)\.(?P<year>\d{4})",
        r"(?P<first>\d\d)(?P<mark>\.)(?P<next>\d\d)\.(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[- /](?P<month>[a-z]{{3,9}})\.?,?[- /]{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
        r"(?P<year>[12]\d{3})(?P<month>\d\d)(?P<day>\d\d)",
    )
]


def microseconds(moment: date) -> float:
    """Since 1970-01-01."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    epoch = _EPOCH if moment.utcoffset() is None else _EPOCH.replace(tzinfo=UTC)
    return float((moment - epoch) // timedelta(microseconds=1))


def parse_date(text: str, order: DateOrder | None) -> float | None:
    """Microseconds; None if trimmed `text` is no date, or could be two and `order` does not say which."""
    if len(text) > LONGEST_NUMBER:
        return None
    text = text.lower().replace("\u202f", " ")
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if found is None:
        return None
    parts = found.groupdict()
    try:
        month, day = _month_and_day(parts, order)
        year = int(parts["year"])
        if len(parts["year"]) == 2:
            year += 1900 if year >= 69 else 2000  # as POSIX has it
        return microseconds(datetime(year, month, day, *_clock(parts)) - _zone(parts))
    except (ValueError, KeyError, OverflowError):
        return None


def needs_order(text: str) -> bool:
    """Whether trimmed `text` is one date read day first and another read month first."""
    return parse_date(text, None) is None and None not in (parse_date(text, "dmy"), parse_date(text, "mdy"))


def _month_and_day(parts: dict[str, str], order: DateOrder | None) -> tuple[int, int]:
    if "first" not in parts:
        month = parts["month"]
        return int(month) if month.isdigit() else _MONTHS[month], int(parts["day"])
    first, second = int(parts["first"]), int(parts["next"])
    if order is None:
        # Those who write dates with dots put the day first.
        if parts["mark"] == "." or first > 12 or first == second:
            order = "dmy"
        elif second <= 12:
            raise ValueError("day and month could be either way round")
    return (second, first) if order == "dmy" else (first, second)


def _clock(parts: dict[str, str]) -> tuple[int, int, int, int]:
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        if hour > 12:
            raise ValueError("not an hour of a 12-hour clock")
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    fraction = (parts["fraction"] or "").ljust(6, "0")[:6]
    return hour, int(parts["minute"] or 0), int(parts["second"] or 0), int(fraction)


def _zone(parts: dict[str, str]) -> timedelta:
    ahead = timedelta(hours=int(parts["zone_hours"] or 0), minutes=int(parts["zone_minutes"] or 0))
    return -ahead if parts["sign"] == "-" else ahead


def calendar_field(moments: NDArray[np.float64], field: DateField) -> NDArray[np.float64]:
    """One field of each moment, as `DateColumn` defines it. NaN and infinity pass through."""
    if field == "days":
        return moments / DAY
    known = np.isfinite(moments)
    days, within_day = np.divmod(np.where(known, moments, 0.0), DAY)
    values: np.ndarray
    if field == "hour":
        values = within_day / 3600e6
    elif field == "weekday":
        values = (days + 3) % 7  # 1970-01-01 was a Thursday
    else:
        dates = days.astype(np.int64).astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        values = 1 + (months.astype(np.int64) % 12 if field == "month" else (dates - months).astype(np.int64))
    return np.where(known, values, moments)
