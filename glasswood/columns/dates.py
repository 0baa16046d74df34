"""Dates and times of day as people write them, and the calendar fields that a model reads.

A moment is held as microseconds since 1970-01-01 by the clock of its column's time zone.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from glasswood.columns.cells import LONGEST_NUMBER, DateOrder

DateField = Literal["days", "month", "day", "weekday", "hour"]

DAY = 86_400e6
"""Microseconds."""

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    form: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_TIME_OF_DAY = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)?",
    re.ASCII,
)
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:[0-5]\d)?)?", re.ASCII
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


def zone_named(name: str | None) -> tzinfo:
    """From an IANA name or an offset such as `+01:00`; UTC for None."""
    try:
        if name is None:
            return UTC
        return datetime.strptime(name, "%z").tzinfo or UTC if name.startswith(("+", "-")) else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"the time zone {name!r} is unknown here; installing tzdata may help") from None


def microseconds(moment: date, zone: tzinfo = UTC) -> float:
    """Since 1970-01-01 by the clock of `zone`. A moment with no zone is in that one."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo is None:
        return float((moment - _EPOCH) // _MICROSECOND)
    shift = timedelta()
    if (ahead := moment.utcoffset()) is not None:
        # Converting the first or the last day of the calendar would overflow.
        near = moment if 1 < moment.year < 9999 else datetime(min(moment.year + 1, 9999), 1, 2, tzinfo=UTC)
        shift = (near.astimezone(zone).utcoffset() or shift) - ahead
    return float((moment.replace(tzinfo=None) - _EPOCH + shift) // _MICROSECOND)


def parse_date(text: str, order: DateOrder | None) -> datetime | None:
    """None if trimmed `text` is no date, or could be two and `order` does not say which."""
    try:
        if _ISO.fullmatch(text):  # as programs write it, and ten times as quick to read
            return datetime.fromisoformat(text)
        if (parts := _date_parts(text)) is None:
            return None
        month, day = _month_and_day(parts, order)
        year = int(parts["year"])
        if len(parts["year"]) == 2:
            year += 1900 if year >= 69 else 2000  # as POSIX has it
        return datetime(year, month, day, *_clock(parts), tzinfo=_zone(parts))
    except (ValueError, KeyError):
        return None


def parse_period(text: str) -> datetime | None:
    """The start of a month, a quarter or a week as pandas prints it: `2024-01`, `2024Q1`."""
    if week := re.fullmatch(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", text):
        return parse_date(week[1], None)
    found = re.fullmatch(r"([12][0-9]{3})(?:-(0[1-9]|1[0-2])|Q([1-4]))", text)
    return found and datetime(int(found[1]), int(found[2] or 3 * int(found[3]) - 2), 1)


def parse_time(text: str) -> time | None:
    """None if trimmed `text` is no time of day."""
    found = _TIME_OF_DAY.fullmatch(_lowered(text).replace(".m.", "m"))
    try:
        clock = found and _clock(found.groupdict())
        return clock and (time.max if clock == (24, 0, 0, 0) else time(*clock))
    except ValueError:
        return None


def hours(clock: time) -> float:
    """Since midnight."""
    return (((clock.hour * 60 + clock.minute) * 60 + clock.second) * 10**6 + clock.microsecond) / 3600e6


def _lowered(text: str) -> str:
    return text.lower().replace("\u202f", " ") if len(text) <= LONGEST_NUMBER else ""


def _date_parts(text: str) -> dict[str, str] | None:
    text = _lowered(text)
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    return found and found.groupdict()


def has_order(text: str) -> bool:
    """Whether trimmed `text` starts with a day and a month, in either order, as numbers."""
    return "first" in (_date_parts(text) or ())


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


def _zone(parts: dict[str, str]) -> tzinfo | None:
    if not parts["sign"]:
        return UTC if parts["utc"] else None
    ahead = timedelta(hours=int(parts["zone_hours"]), minutes=int(parts["zone_minutes"] or 0))
    return timezone(-ahead if parts["sign"] == "-" else ahead)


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
