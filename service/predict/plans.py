"""A request's options, checked against a model, with what they cost."""

from dataclasses import dataclass

from glasswood.columns.coded import Coded
from glasswood.model import Model
from glasswood.predict.options import Options
from service.predict.request import Asked

SMALL_CELLS = 8192
"""Up to this many values, in or out, are handled on the event loop."""

_SMALL_ROWS = 256
_SLICE_ROWS = 4096
_SLICE_RUNS = 1 << 15
_SLICE_VALUES = 1 << 17
_VALUES_PER_STEP = 50
_MOST_KEPT = 64


@dataclass(frozen=True, slots=True)
class Plan:
    options: Options
    runs_per_row: int
    small_rows: int
    """A request with no more rows than this joins a batch; a larger one is worked on in a thread."""
    slice_rows: int
    """How many rows a thread takes at a time, so that requests take turns and deadlines are noticed."""


class Planner:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._kept: dict[object, Plan] = {}

    def plan(self, asked: Asked, reference: Coded | None = None) -> Plan:
        if reference is not None or asked.explained_class is not None:
            return self._made(asked, reference)
        key = frozenset(asked.explain), asked.top_nodes, asked.threshold, asked.on_error, asked.effort
        plan = self._kept.get(key)
        if plan is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            plan = self._kept[key] = self._made(asked, None)
        return plan

    def _made(self, asked: Asked, reference: Coded | None) -> Plan:
        options = self._model.options(
            explain=asked.explain,
            top_nodes=asked.top_nodes,
            threshold=asked.threshold,
            explained_class=asked.explained_class,
            on_error=asked.on_error,
            effort=asked.effort,
            reference=reference,
        )
        runs, values = self._model.runs_per_row(options), self._values_per_row(options)
        small_rows = min(_SMALL_ROWS, SMALL_CELLS // values) if options.explain <= {"layers"} else 0
        slice_rows = max(min(_SLICE_ROWS, _SLICE_RUNS // runs, _SLICE_VALUES // values), 1)
        return Plan(options, runs, small_rows, slice_rows)

    def _values_per_row(self, options: Options) -> int:
        """About how many numbers a row's answer holds."""
        model, blend = self._model, self._model.stored.blend
        members = sum(len(part.member_weights) for part in blend.parts)
        sizes = {
            "layers": sum(2 * min(options.top_nodes or count, count) + 1 for count in blend.most_occupied),
            "contributions": len(model.columns),
            "scores": (blend.n_layers + 1) * len(model.columns),
            "path": members * blend.n_layers * _VALUES_PER_STEP,
        }
        return model.manifest.n_outputs + sum(sizes[kind] for kind in options.explain)
