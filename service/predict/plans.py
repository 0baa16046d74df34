"""A request's options, checked against a model, with what they cost."""

import math
from dataclasses import dataclass
from operator import attrgetter

from glasswood.columns.coded import Coded
from glasswood.predict.model import Model
from glasswood.predict.options import EXPLANATIONS, Options, RequestOptions
from service.costs import rows_at_once, values_per_row

SMALL_CELLS = 8192
"""Up to this many values, in or out, are handled on the event loop."""

_SMALL_ROWS = 256
_SLICE_ROWS = 4096
_SLICE_RUNS = 1 << 15
_SLICE_VALUES = 1 << 17
_MOST_CACHED = 64
_LONGEST_NAMES = 10_000
_FIELDS = RequestOptions.__struct_fields__
_values = attrgetter(*_FIELDS)


@dataclass(frozen=True, eq=False, slots=True)
class Plan:
    asked: RequestOptions
    options: Options
    runs_per_row: int
    small_rows: int
    """A request with no more rows than this joins a batch; a larger one is worked on in a thread."""
    slice_rows: int
    """How many rows are answered and written together, which bounds the memory that they take."""

    def lane(self, n_rows: int) -> int:
        """The same for requests whose work is within a factor of eight; 0 for all that are quick."""
        slices = n_rows * max(1 / self.slice_rows, self.runs_per_row / _SLICE_RUNS)
        return math.ceil(math.log(max(8 * slices, 1), 8))


class Planner:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._cache: dict[object, Plan] = {}

    def plan(self, asked: RequestOptions, reference: Coded | None = None) -> Plan:
        # A class is no key, since True equals 1. Nor is a long list, which would stay in memory.
        if (
            reference is not None
            or asked.explained_class is not None
            or len(asked.explain) > len(EXPLANATIONS)
            or ((asked.keep or asked.frozen) and len(repr((asked.keep, asked.frozen))) > _LONGEST_NAMES)
        ):
            return self._made(asked, reference)
        key = _values(asked)
        plan = self._cache.get(key)
        if plan is None:
            if len(self._cache) >= _MOST_CACHED:
                self._cache.clear()
            plan = self._cache[key] = self._made(asked, None)
        return plan

    def _made(self, asked: RequestOptions, reference: Coded | None) -> Plan:
        model = self._model
        fields = dict(zip(_FIELDS, _values(asked), strict=True))
        options = model.options(reference=reference, **fields)
        is_quick = options.explain <= {"layers"}
        small_rows = min(_SMALL_ROWS, SMALL_CELLS // values_per_row(model, options)) if is_quick else -1
        most_values = _SLICE_VALUES if is_quick else _SLICE_VALUES // 8  # these are slower to make and write
        slice_rows = min(_SLICE_ROWS, rows_at_once(model, options, _SLICE_RUNS, most_values))
        return Plan(RequestOptions(**fields), options, model.runs_per_row(options), small_rows, slice_rows)
