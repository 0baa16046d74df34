"""A coded number as its user would write it."""

import numpy as np

from glasswood.columns.amounts import with_unit
from glasswood.columns.kinds import Feature


def in_own_units(feature: Feature, value: float, digits: int = 6) -> str:
    if feature.field == "days":
        return str(np.datetime64(int(np.clip(np.floor(value + feature.offset), -1e9, 1e9)), "D"))
    if feature.is_time_of_day:
        return clock_text(value)
    return with_unit(f"{own_number(feature, value, digits):.15g}", feature.unit)


def cut_text(feature: Feature, cut: float) -> str:
    """A tree's threshold. One that falls within a day has its time of day too."""
    if feature.field != "days":
        return in_own_units(feature, cut)
    minutes = round(float(np.clip(cut + feature.offset, -1e9, 1e9)) * 1440)
    return str(np.datetime64(minutes, "m")).replace("T", " ").removesuffix(" 00:00")


def own_number(feature: Feature, value: float, digits: int = 6) -> float:
    """With the offset put back, and without the digits that float32 does not hold."""
    return float(f"{float(f'{value:.{digits}g}') + feature.offset:.15g}")


def clock_text(hours: float) -> str:
    """`14:05`, or with seconds if there are any."""
    minutes, seconds = divmod(round(min(max(hours, 0), 24) * 3600), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
