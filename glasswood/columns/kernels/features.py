"""From what the decoders give to the source features."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from glasswood.columns.dates import DAY, DateField
from glasswood.columns.kinds import LARGEST, RARE, Feature
from glasswood.jit.control import Variable, span, when
from glasswood.jit.functions import Bytes, Doubles, Floats, Int, Kernel, Longs
from glasswood.jit.maths import greater, lesser, where
from glasswood.jit.values import F64, I64, Value, call

_FIELDS = None, *get_args(DateField)
_ROWS_AT_ONCE = 64  # their features stay in the first cache while each column is read
_ERA = 146_097
"""The days of 400 years, after which dates and weekdays repeat."""
_MARCH_OF_YEAR_0 = -719_468
_FARTHEST_DAY = 2.0**40


def features_kernel(features: Sequence[Feature], rare_from: np.ndarray) -> Kernel:
    """Called with float64 values and their strides, then features and their count.

    It returns how many values were infinite.
    """
    sources = [(feature.column, _FIELDS.index(feature.field)) for feature in features]
    numbers = np.column_stack([[feature.offset for feature in features], rare_from])
    has_dates = any(feature.field for feature in features)
    return Kernel(_fill_features, sources, numbers, len(features), has_dates=has_dates)


def _fill_features(
    sources: Longs,
    numbers: Doubles,
    n_sources: Int,
    n_rows: Int,
    values: Bytes,
    row_step: Int,
    column_step: Int,
    coded: Floats,
    n_features: Int,
    *,
    has_dates: bool,
) -> Value:
    n_infinite = Variable(0)
    for first in span(0, n_rows, _ROWS_AT_ONCE):
        end = lesser(first + _ROWS_AT_ONCE, n_rows)
        for place in span(0, n_sources):
            column, field = values + sources[2 * place] * column_step, sources[2 * place + 1]
            offset, rare_from = numbers[2 * place], numbers[2 * place + 1]
            for row in span(first, end):
                value = Variable((column + row * row_step).of(F64)[0])
                size = call("llvm.fabs.f64", F64, value.value.emitted)
                with when(size > LARGEST):
                    n_infinite.value += size.equals(math.inf)
                    clamped = lesser(greater(value.value, -LARGEST), LARGEST)
                    value.value = where(size.equals(math.inf), math.nan, clamped)
                if has_dates:
                    with when(field.differs(0) & (size < math.inf)):
                        _to_calendar_field(value, field)
                coded[row * n_features + place] = where(value.value >= rare_from, RARE, value.value) - offset
    return n_infinite.value


def _to_calendar_field(value: Variable, field: Value) -> None:
    def is_field(name: DateField) -> Value:
        return field.equals(_FIELDS.index(name))

    moment = value.value
    value.value = moment / DAY
    with when(field.differs(_FIELDS.index("days"))):
        days = lesser(greater(value.value, -_FARTHEST_DAY), _FARTHEST_DAY).to(I64)
        days -= days.to(F64) * DAY > moment
        day_of_era = (days - _MARCH_OF_YEAR_0 + (_ERA << 23)) % _ERA
        with when(is_field("hour")):
            value.value = (moment - days.to(F64) * DAY) / 3600e6
        with when(is_field("weekday")):
            value.value = ((day_of_era + 2) % 7).to(F64)  # an era starts on a Wednesday
        with when(is_field("month") | is_field("day")):
            # Years start in March here, so that a leap day is the last of its year, and of its era.
            day_of_century = (4 * day_of_era + 3) % _ERA // 4
            day_of_year = (4 * day_of_century + 3) % 1461 // 4
            fifths = 5 * day_of_year + 2  # five months have 153 days
            value.value = (1 + where(is_field("month"), (fifths // 153 + 2) % 12, fifths % 153 // 5)).to(F64)
