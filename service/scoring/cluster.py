"""Scores each file of a partitioned data set as one Dask task, into a folder of parts.

A task writes its part by an atomic rename and then a receipt, so running it twice is harmless. A later
run skips the parts whose receipts show the same model, options and input file.
"""

import hashlib
import re
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from distributed import KilledWorker, WorkerPlugin, as_completed, get_worker

from glasswood import __version__
from glasswood.atomic import UNFINISHED
from glasswood.backends.onnx.devices import Device
from glasswood.errors import GlasswoodError, InputError
from glasswood.jsontext import JsonError, decode_json
from glasswood.predict.model import Model
from glasswood.tables.output import open_output
from glasswood.tables.sources import InputFile, file_system, is_url, shown
from service.scoring.pipeline import ScoringPlan, Summary, score_files

RECEIPTS = "_receipts"
SUCCESS = "_SUCCESS"
_PART_NAME = re.compile(r"part-[0-9]+\.[a-z.]+")


@dataclass(frozen=True)
class _Receipt:
    key: str
    source: str
    size: int
    summary: Summary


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


class OutputFolder:
    """The output folder, and which of its parts are done."""

    def __init__(self, out: str, model: Model, plan: ScoringPlan, parts: Sequence[InputFile]) -> None:
        self._system, self._root = file_system(out)
        self._location = out.rstrip("/") if is_url(out) else self._root
        self._shown = shown(out)
        digits = max(5, len(str(len(parts) - 1)))
        self.names = [f"part-{place:0{digits}}.{plan.format.extension}" for place in range(len(parts))]
        self.keys = _keys(model, plan, parts)

    def path(self, name: str) -> str:
        return f"{self._location}/{name}"

    def prepare(self) -> dict[int, Summary]:
        """The finished parts by place. All others that an earlier run left are removed."""
        system, root = self._system, self._root
        if system.isfile(root):
            raise InputError(f"--out {self._shown} is a file, and with --cluster the output is a folder")
        if self._listed(root) and not system.exists(f"{root}/{RECEIPTS}"):
            raise InputError(
                f"--out {self._shown} holds files that are not earlier scores; give a new folder"
            )
        system.makedirs(f"{root}/{RECEIPTS}", exist_ok=True)
        system.pipe_file(f"{root}/{RECEIPTS}/.folder", b"")  # an object store has no empty folders
        self._remove(root, lambda name: name == SUCCESS)
        done = {place: summary for place in range(len(self.names)) if (summary := self._finished(place))}
        good = {self.names[place] for place in done}
        self._remove(
            f"{root}/{RECEIPTS}",
            lambda name: name.startswith("part-") and name.removesuffix(".json") not in good,
        )
        self._remove(root, lambda name: bool(_PART_NAME.fullmatch(name)) and name not in good)
        return done

    def finish(self) -> None:
        for folder in (self._root, f"{self._root}/{RECEIPTS}"):
            self._remove(folder, lambda name: name.endswith(UNFINISHED))  # as a killed worker leaves
        if lost := [name for place, name in enumerate(self.names) if not self._finished(place)]:
            raise GlasswoodError(f"{lost[0]} is not in {self._shown}; the workers must share that folder")
        self._system.pipe_file(f"{self._root}/{SUCCESS}", b"")

    def _finished(self, place: int) -> Summary | None:
        name = self.names[place]
        with suppress(FileNotFoundError, JsonError):
            receipt = decode_json(self._system.cat_file(f"{self._root}/{RECEIPTS}/{name}.json"), _Receipt)
            if receipt.key == self.keys[place] and receipt.size == self._system.size(f"{self._root}/{name}"):
                return receipt.summary
        return None

    def _listed(self, folder: str) -> list[str]:
        self._system.invalidate_cache()
        return self._system.ls(folder, detail=False) if self._system.exists(folder) else []

    def _remove(self, folder: str, unwanted: Callable[[str], bool]) -> None:
        for path in self._listed(folder):
            if unwanted(path.rpartition("/")[2]):
                with suppress(FileNotFoundError):
                    self._system.rm_file(path)


def score_on_cluster(
    client: Any,
    model: Model,
    device: Device,
    plan: ScoringPlan,
    parts: Sequence[InputFile],
    out: str,
    progress: Callable[[int, float | None], None],
) -> tuple[Summary, int]:
    """The whole data set's summary, and how many parts an earlier run had finished."""
    folder = OutputFolder(out, model, plan, parts)
    summaries = folder.prepare()
    resumed, plugin = len(summaries), f"glasswood-{uuid.uuid4().hex}"
    client.register_plugin(ResidentModel(model, device), name=plugin)
    places = {}
    try:
        for place, part in enumerate(parts):
            if place not in summaries:
                name = folder.names[place]
                paths = folder.path(name), folder.path(f"{RECEIPTS}/{name}.json")
                task = _Task(plugin, plan, part, folder.keys[place], *paths)
                places[client.submit(_run, task, key=f"score-{plugin}-{place}")] = place
        for future in as_completed(places):
            try:
                summaries[places[future]] = future.result()
            except KilledWorker:
                raise GlasswoodError(f"workers keep dying on {parts[places[future]].name}") from None
            except CancelledError:
                raise GlasswoodError(
                    "the cluster was lost; run this again to go on from the finished parts"
                ) from None
            progress(sum(summary.rows for summary in summaries.values()), len(summaries) / len(parts))
    finally:
        if client.status == "running":
            with suppress(OSError, TimeoutError):
                client.cancel(list(places))
                client.unregister_worker_plugin(plugin)
    folder.finish()
    total = Summary()
    for place, part in enumerate(parts):
        summary = summaries[place]
        warning, error = (
            text and f"{part.name}, {text}" for text in (summary.first_warning, summary.first_error)
        )
        total.add(replace(summary, first_warning=warning, first_error=error))
    return total, resumed


class _Task:
    """Not a dataclass, which Dask would take apart in search of futures."""

    def __init__(
        self, plugin: str, plan: ScoringPlan, part: InputFile, key: str, out: str, receipt: str
    ) -> None:
        self.plugin, self.plan, self.part = plugin, plan, part
        self.key, self.out, self.receipt = key, out, receipt


def _run(task: _Task) -> Summary:
    model = get_worker().plugins[task.plugin].model()
    summary = score_files(model, task.plan, [task.part], task.part.name, task.out)
    system, path = file_system(task.out)
    with open_output(task.receipt) as file:
        file.write(msgspec.json.encode(_Receipt(task.key, task.part.name, system.size(path), summary)))
    return summary


def _keys(model: Model, plan: ScoringPlan, parts: Sequence[InputFile]) -> list[str]:
    """For each part, a digest of everything that its scores depend on."""

    def plain(value: Any) -> Any:
        return value.tobytes()  # the reference rows, the only array

    options = replace(plan.options, explain=tuple(sorted(plan.options.explain)))  # type: ignore[arg-type]
    common = msgspec.json.encode(
        [__version__, model.name, model.version, model.manifest, replace(plan, options=options)],
        enc_hook=plain,
    )
    digest = hashlib.sha256(common).hexdigest()
    # A file whose changes cannot be seen is never taken to be the same.
    facts = ([digest, part.location, part.keys, part.stamp or uuid.uuid4().hex] for part in parts)
    return [hashlib.sha256(msgspec.json.encode(fact)).hexdigest() for fact in facts]
