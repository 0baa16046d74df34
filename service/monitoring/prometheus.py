"""The workers' snapshots in Prometheus's text format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from service.monitoring.drift import DriftWatch
from service.monitoring.meters import Histogram
from service.monitoring.monitor import Snapshot, tallies
from service.settings import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_STAGES = ("decode", "queue", "run", "encode")
_LAYER_GAUGES = (
    ("psi", "psi", "Population stability index against the training rows."),
    ("drifted", "drifted", "1 if the index is over its threshold."),
)
_COLUMN_GAUGES = (
    *_LAYER_GAUGES,
    ("missing_ratio", "missing", "Share of the recent cells that are missing."),
    ("unseen_ratio", "unseen", "Share of the recent cells with a category that training did not see."),
)

Samples = Iterable[tuple[tuple[object, ...], Any]]
"""Label values, each with a number or a histogram. Those with the same labels are added."""


@dataclass(eq=False)
class Exposition(Collector):
    snapshots: list[Snapshot]
    watches: Mapping[str, DriftWatch]
    failing: Mapping[str, bool]
    """By model: whether its current version could not be loaded."""
    settings: Settings

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._traffic()
        yield from self._recording()
        yield from self._state()
        yield from self._drift()

    def _traffic(self) -> Iterator[Metric]:
        meters = [snapshot.meters for snapshot in self.snapshots]
        models = [pair for own in meters for pair in own.models.items()]
        requests = (pair for own in meters for pair in own.requests.items())
        yield _counter("requests", "Requests answered.", "route model status", requests)
        latencies = (((route,), found) for own in meters for route, found in own.latency.items())
        yield _histogram("request_seconds", "From a request's headers to its answer.", "route", latencies)
        yield _counter("rows", "Rows answered.", "model", (((name,), own.rows) for name, own in models))
        bad_rows = (((name,), own.bad_rows) for name, own in models)
        yield _counter("bad_rows", "Rows that got an error of their own.", "model", bad_rows)
        stages = (((name, stage), getattr(own, stage)) for name, own in models for stage in _STAGES)
        yield _histogram("stage_seconds", "Time in each stage of a prediction.", "model stage", stages)
        batches = (((name,), own.batch_rows) for name, own in models)
        yield _histogram("batch_rows", "Rows in one run of the graph.", "model", batches)
        loads = [((name, "ok"), own.loads) for name, own in models]
        loads += [((name, "failed"), own.failed_loads) for name, own in models]
        yield _counter("model_loads", "Attempts to load a version.", "model outcome", loads)
        cpu = (((), snapshot.cpu_seconds) for snapshot in self.snapshots)
        yield _counter("cpu_seconds", "Processor time of all workers.", "", cpu)

    def _recording(self) -> Iterator[Metric]:
        models = [pair for snapshot in self.snapshots for pair in snapshot.meters.models.items()]
        logs = [(name, own.log) for name, own in models if self.settings.log_predictions is not None]
        written = (((name,), own.written) for name, own in logs)
        yield _counter("log_rows", "Rows written to the prediction log.", "model", written)
        lost = [((name, "queue_full"), own.unqueued) for name, own in logs]
        lost += [((name, "write_failed"), own.unwritten) for name, own in logs]
        yield _counter("log_dropped_rows", "Rows that the prediction log lacks.", "model reason", lost)

        versions = dict(self.settings.shadow)
        shadows = [((name, versions[name]), own.shadow) for name, own in models if name in versions]
        compared = ((key, own.compared) for key, own in shadows)
        yield _counter("shadow_rows", "Rows that a shadow version answered too.", "model version", compared)
        meaning = "How many of those got another label; for a regression, the sum of absolute differences."
        gaps = ((key, own.disagreement) for key, own in shadows)
        yield _counter("shadow_disagreement", meaning, "model version", gaps)
        dropped = [((*key, "queue_full"), own.unqueued) for key, own in shadows]
        dropped += [((*key, "failed"), own.failed) for key, own in shadows]
        meaning = "Rows that a shadow version did not answer."
        yield _counter("shadow_dropped_rows", meaning, "model version reason", dropped)

    def _state(self) -> Iterator[Metric]:
        alive = [snapshot for snapshot in self.snapshots if snapshot.is_alive]
        yield _gauge("workers", "Workers that are running.", "", [((), len(alive))])
        meters = [snapshot.meters for snapshot in alive]
        queues = [(("small",), own.in_progress - own.large_in_progress) for own in meters]
        queues += [(("large",), own.large_in_progress) for own in meters]
        yield _gauge("requests_in_progress", "Predictions accepted and not yet answered.", "size", queues)
        serving = (((name, *how), 1) for snapshot in alive for name, how in snapshot.serving.items())
        yield _gauge("model_workers", "Workers that serve this version.", "model version device", serving)
        failing = (((name,), int(fails)) for name, fails in self.failing.items())
        yield _gauge("model_error", "1 if the current version could not be loaded.", "model", failing)

    def _drift(self) -> Iterator[Metric]:
        reports = {}
        for name, watch in self.watches.items():
            with watch.isolated():
                reports[name] = watch.report(tallies(self.snapshots, name))
        rows = (((name,), report["rows"]) for name, report in reports.items())
        yield _gauge("drift_rows", "Recent rows that drift is judged on.", "model", rows)
        columns = [
            ((name, found["column"], found["field"] or ""), found)
            for name, report in reports.items()
            for found in report["columns"]
        ]
        layers = [
            ((name, found["layer"]), found) for name, report in reports.items() for found in report["layers"]
        ]
        for name, fact, meaning in _COLUMN_GAUGES:
            yield _gauge(f"column_{name}", meaning, "model column field", _judged(columns, fact))
        for name, fact, meaning in _LAYER_GAUGES:
            yield _gauge(f"layer_{name}", meaning, "model layer", _judged(layers, fact))


def _judged(shifts: Samples, fact: str) -> Samples:
    """Nothing until there are enough rows to judge by."""
    return ((key, shift[fact]) for key, shift in shifts if shift["psi"] is not None)


def _counter(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"glasswood_{name}", meaning, labels=labels.split()), samples)


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"glasswood_{name}", meaning, labels=labels.split()), samples)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, samples: Samples) -> Metric:
    totals: Counter[tuple[object, ...]] = Counter()
    for key, value in samples:
        totals[key] += value
    for key, total in totals.items():
        family.add_metric(list(map(str, key)), total)
    return family


def _histogram(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    family = HistogramMetricFamily(f"glasswood_{name}", meaning, labels=labels.split())
    by_key: dict[tuple[object, ...], list[Histogram]] = defaultdict(list)
    for key, histogram in samples:
        by_key[key].append(histogram)
    for key, found in by_key.items():
        counts = accumulate(map(sum, zip(*(histogram.counts for histogram in found), strict=True)))
        buckets = list(zip([*map(str, found[0].bounds), "+Inf"], counts, strict=True))
        family.add_metric(list(map(str, key)), buckets, sum(histogram.total for histogram in found))
    return family
