"""Scores each file of a partitioned data set as one Dask task, into a folder of parts."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from distributed import KilledWorker, WorkerPlugin, as_completed, get_worker

from glasswood import __version__
from glasswood.backends.devices import Device
from glasswood.errors import GlasswoodError
from glasswood.predict.model import Model
from glasswood.tables.sources import InputFile
from service.scoring.folder import OutputFolder, PendingPart
from service.scoring.pipeline import ScoringPlan, Summary, score_files

_RETRIES = 2  # so that a passing error of the storage does not end the run


class ResidentModel(WorkerPlugin):
    """Goes once to every worker, those that join later included, and is compiled on first use."""

    def __init__(self, model: Model, device: Device) -> None:
        self._source = (model.stored, model.name, model.version)
        self._device = device
        self._model: Model | None = None

    def setup(self, worker: Any) -> None:
        self._loading = threading.Lock()

    def model(self) -> Model:
        with self._loading:
            self._model = self._model or Model(*self._source, device=self._device, threads=1)
            return self._model


def score_on_cluster(
    client: Any,
    model: Model,
    device: Device,
    plan: ScoringPlan,
    files: Sequence[InputFile],
    out: str,
    progress: Callable[[int, float | None], None],
) -> tuple[Summary, int]:
    """The whole data set's summary, and how many parts an earlier run had finished."""
    folder = OutputFolder(out, plan.format.extension, _keys(model, plan, files))
    summaries = folder.prepare()
    resumed, plugin = len(summaries), f"glasswood-{uuid.uuid4().hex}"
    places = {}
    try:
        client.register_plugin(ResidentModel(model, device), name=plugin)
        for place, file in enumerate(files):
            if place not in summaries:
                task = _Task(plugin, plan, file, folder.pending(place))
                places[client.submit(_run, task, key=f"score-{plugin}-{place}", retries=_RETRIES)] = place
        for future in as_completed(places):
            try:
                summaries[places[future]] = future.result()
            except KilledWorker:
                raise GlasswoodError(f"workers keep dying on {files[places[future]].name}") from None
            except CancelledError:
                raise GlasswoodError(
                    "the cluster was lost; run this again to go on from the finished parts"
                ) from None
            progress(sum(summary.rows for summary in summaries.values()), len(summaries) / len(files))
    except OSError as cause:  # the tasks word their own
        raise GlasswoodError(f"the cluster was lost ({cause}); run this again") from None
    finally:
        if client.status == "running":
            with suppress(OSError, TimeoutError):
                client.cancel(list(places))
                client.unregister_worker_plugin(plugin)
    folder.publish()
    total = Summary()
    for place, file in enumerate(files):
        summary = summaries[place]
        warning, error = (
            text and f"{file.name}, {text}" for text in (summary.first_warning, summary.first_error)
        )
        total.add(replace(summary, first_warning=warning, first_error=error))
    return total, resumed


class _Task:
    """Not a dataclass, which Dask would take apart in search of futures."""

    def __init__(self, plugin: str, plan: ScoringPlan, file: InputFile, part: PendingPart) -> None:
        self.plugin, self.plan, self.file, self.part = plugin, plan, file, part


def _run(task: _Task) -> Summary:
    model = get_worker().plugins[task.plugin].model()
    summary = score_files(model, task.plan, [task.file], task.file.name, task.part.open)
    task.part.write_receipt(task.file.name, summary)
    return summary


def _keys(model: Model, plan: ScoringPlan, files: Sequence[InputFile]) -> list[str]:
    """For each file, a digest of everything that its scores depend on."""

    def plain(value: Any) -> Any:
        """The reference rows, or an Arrow field."""
        return value.tobytes() if isinstance(value, np.ndarray) else str(value)

    options = replace(plan.options, explain=tuple(sorted(plan.options.explain)))  # type: ignore[arg-type]
    common = msgspec.json.encode(
        [__version__, model.name, model.version, model.manifest, replace(plan, options=options)],
        enc_hook=plain,
    )
    digest = hashlib.sha256(common).hexdigest()
    # A file whose changes cannot be seen is never taken to be the same.
    facts = ([digest, file.location, file.keys, file.stamp or uuid.uuid4().hex] for file in files)
    return [hashlib.sha256(msgspec.json.encode(fact)).hexdigest() for fact in facts]
