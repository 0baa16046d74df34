"""One version of a model, verified, warm and ready to answer."""

from dataclasses import dataclass
from typing import Self

from glasswood.columns.kernels import can_compile
from glasswood.predict.model import Model
from service.monitoring.drift import DriftWatch
from service.monitoring.meters import ModelMeters
from service.predict.batching import Batcher
from service.predict.json_output import JsonWriter
from service.predict.plans import Planner
from service.predict.uniform.coding import UniformCoder


@dataclass(frozen=True, eq=False)
class Served:
    """A request holds this until it is answered, so a replaced version drains and is then freed."""

    model: Model
    meters: ModelMeters
    batcher: Batcher
    planner: Planner
    uniform: UniformCoder | None
    """None where the system forbids compiling."""
    json: JsonWriter
    drift: DriftWatch

    @classmethod
    def warmed(cls, model: Model, meters: ModelMeters) -> Self:
        return cls(
            model,
            meters,
            Batcher(model, meters),
            Planner(model),
            UniformCoder(model.coder) if can_compile() else None,
            JsonWriter(model),
            DriftWatch(model),
        )
