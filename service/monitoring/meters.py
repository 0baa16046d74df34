"""What one worker has counted. Plain numbers, each changed by one thread at a time, so none needs a lock."""

from bisect import bisect_left

import msgspec

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096)


class Histogram(msgspec.Struct):
    bounds: tuple[float, ...]
    counts: list[int]
    """For each bound, and last for what exceeds them all."""
    total: float = 0.0

    @classmethod
    def of(cls, bounds: tuple[float, ...] = SECONDS) -> "Histogram":
        return cls(bounds, [0] * (len(bounds) + 1))

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class LogMeters(msgspec.Struct):
    """Rows of the prediction log."""

    written: int = 0
    unqueued: int = 0
    unwritten: int = 0


class ShadowMeters(msgspec.Struct):
    """Rows that were meant for a shadow version."""

    compared: int = 0
    disagreement: float = 0.0
    unqueued: int = 0
    failed: int = 0


class ModelMeters(msgspec.Struct):
    """For all versions of a model together, so that releases add no series."""

    rows: int = 0
    bad_rows: int = 0
    loads: int = 0
    failed_loads: int = 0
    decode: Histogram = msgspec.field(default_factory=Histogram.of)
    queue: Histogram = msgspec.field(default_factory=Histogram.of)
    run: Histogram = msgspec.field(default_factory=Histogram.of)
    encode: Histogram = msgspec.field(default_factory=Histogram.of)
    batch_rows: Histogram = msgspec.field(default_factory=lambda: Histogram.of(ROWS))
    log: LogMeters = msgspec.field(default_factory=LogMeters)
    shadow: ShadowMeters = msgspec.field(default_factory=ShadowMeters)


class Meters(msgspec.Struct):
    requests: dict[tuple[str, str, int], int] = {}
    """By route, model and status. A route is its template and a model one that exists, so they are few."""
    latency: dict[str, Histogram] = {}
    """By route."""
    models: dict[str, ModelMeters] = {}
    in_progress: int = 0
    large_in_progress: int = 0

    def of_model(self, name: str) -> ModelMeters:
        return self.models.get(name) or self.models.setdefault(name, ModelMeters())

    def count_load(self, name: str, worked: bool) -> None:
        own = self.of_model(name)
        own.loads += worked
        own.failed_loads += not worked

    def count_request(self, route: str, model: str, status: int, seconds: float) -> None:
        key = route, model, status
        self.requests[key] = self.requests.get(key, 0) + 1
        (self.latency.get(route) or self.latency.setdefault(route, Histogram.of())).observe(seconds)
