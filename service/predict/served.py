"""One version of a model, verified, warm and ready to answer."""

from dataclasses import dataclass
from typing import Self

from glasswood.predict.model import Model
from service.monitoring.drift import DriftWatch
from service.monitoring.meters import ModelMeters
from service.predict.batching import Batcher
from service.predict.json_output import JsonWriter
from service.predict.number_rows import NumberRows
from service.predict.plans import Planner


@dataclass(frozen=True, eq=False)
class Served:
    """A request holds this until it is answered, so a replaced version drains and is then freed."""

    model: Model
    meters: ModelMeters
    batcher: Batcher
    planner: Planner
    numbers: NumberRows
    json: JsonWriter
    drift: DriftWatch

    @classmethod
    def warmed(cls, model: Model, meters: ModelMeters) -> Self:
        return cls(
            model,
            meters,
            Batcher(model, meters),
            Planner(model),
            NumberRows(model),
            JsonWriter(model),
            DriftWatch(model),
        )
