"""The models that are served: load, verify and warm, then swap.

One thread does all loading. It publishes by replacing `entries` whole, so no request sees half a swap.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from glasswood.backends.onnx.cuda import limit_gpu_memory
from glasswood.backends.onnx.nvidia import require_gpu
from glasswood.errors import DeviceError, GlasswoodError, ModelError, nearest_hint, quoted
from glasswood.predict.model import Model
from glasswood.store.folders import model_folders, versions_in
from glasswood.store.paths import Folder, StoreError, listing_once
from glasswood.store.stored import StoredModel, read_model
from service.catalog.folders import Sighting, sight
from service.logs import log
from service.refusals import Refusal, unavailable
from service.settings import Settings

_RETRY_SECONDS = 30  # a failure may pass with no file changing, as when the GPU was full


class _HasModel(Protocol):
    @property
    def model(self) -> Model: ...


Loaded = TypeVar("Loaded", bound=_HasModel)
"""A version of a model with whatever its server needs to answer."""


@dataclass(frozen=True)
class _Attempt(Generic[Loaded]):
    """The outcome of loading a version."""

    sighting: Sighting
    outcome: Loaded | GlasswoodError
    made: float

    def stands_for(self, sighting: Sighting) -> bool:
        is_due = isinstance(self.outcome, GlasswoodError) and time.monotonic() >= self.made + _RETRY_SECONDS
        return not (is_due or isinstance(self.outcome, StoreError)) and sighting == self.sighting


@dataclass(frozen=True)
class Entry(Generic[Loaded]):
    name: str
    folder: Folder
    versions: tuple[int, ...] = ()
    served: Loaded | None = None
    error: GlasswoodError | None = None
    """Why the current version is not the one served."""
    attempt: _Attempt[Loaded] | None = None


class Catalog(Generic[Loaded]):
    def __init__(
        self,
        settings: Settings,
        prepare: Callable[[StoredModel, str, int], Loaded],
        count_load: Callable[[str, bool], None],
    ) -> None:
        """`prepare` warms a model, given its name and version. `count_load` hears whether a load worked."""
        self.entries: dict[str, Entry[Loaded]] = {}
        self._settings, self._prepare, self._count_load = settings, prepare, count_load
        self._pinned: dict[tuple[str, int], _Attempt[Loaded]] = {}
        """Least recently used first. Only the event loop touches it."""
        self._pinning = asyncio.Lock()
        self._loader = ThreadPoolExecutor(1, thread_name_prefix="glasswood-load")
        self._lister = ThreadPoolExecutor(1, thread_name_prefix="glasswood-list")
        """Not the loop's own threads, which a store that hangs would take from the metrics."""

    @property
    def default(self) -> str | None:
        entries = self.entries
        return self._settings.default_model or (next(iter(entries)) if len(entries) == 1 else None)

    @property
    def is_ready(self) -> bool:
        """Whether the default model can answer or, if there is no default, any."""
        default = self.default
        return any(entry.served for name, entry in self.entries.items() if default in (None, name))

    @listing_once()
    def open(self) -> None:
        """Load what is there. An empty folder is waited on; one with nothing that works is an error."""
        settings = self._settings
        if settings.device == "cuda":
            require_gpu()
        limit_gpu_memory(settings.gpu_memory_mb and settings.gpu_memory_mb / settings.workers)
        folders, default = model_folders(settings.models), settings.default_model
        if folders and default and default not in folders:
            raise ModelError(f"--default-model: {_no_such_model(default, list(folders))}")
        entries = {name: self._refreshed(Entry(name, folder)) for name, folder in folders.items()}
        errors = [entry.error for entry in entries.values() if entry.error]
        for error in errors:
            if isinstance(error, DeviceError) or len(errors) == len(entries):
                raise error
        self._publish(entries)

    async def refresh(self) -> None:
        """Bring the catalog into line with the folder."""
        loop = asyncio.get_running_loop()
        pinned = list(self._pinned.items())
        for key in await loop.run_in_executor(self._loader, self._rescan, pinned):
            self._pinned.pop(key, None)

    def entry(self, name: str | None) -> Entry[Loaded]:
        """A name is only ever looked up, never joined to a path."""
        entries = self.entries
        name = self.default if name is None else name
        if name is not None and name in entries:
            return entries[name]
        if name is not None:
            raise Refusal(404, "unknown_model", _no_such_model(name, list(entries)))
        if not entries:
            raise unavailable("model_unavailable", "there is no model to serve yet")
        raise Refusal(422, "model_required", f"say which model in `model`: {_listed(list(entries))}")

    async def find(self, name: str | None, version: int | None = None) -> Loaded:
        entry = self.entry(name)
        if entry.served and version in (None, entry.served.model.version):
            return entry.served
        outcome = entry.error if version is None else await self._pin(entry, version)
        if outcome is None or isinstance(outcome, GlasswoodError):
            raise unavailable("model_unavailable", str(outcome))
        return outcome

    async def _pin(self, entry: Entry[Loaded], version: int) -> Loaded | GlasswoodError:
        key = entry.name, version
        if key not in self._pinned:
            if version not in entry.versions:  # it may be newer than the last look
                try:
                    versions = await asyncio.get_running_loop().run_in_executor(
                        self._lister, versions_in, entry.folder
                    )
                except StoreError as error:
                    return StoreError(str(error))
                if version not in versions:
                    known = ", ".join(map(str, versions[-20:])) or "none"
                    message = f"model {quoted(entry.name)} has no version {version}; it has {known}"
                    raise Refusal(404, "unknown_version", message)
            # Shielded, so that a load which outlasts its request's deadline still serves the next.
            return await asyncio.shield(self._load_pinned(entry, version))
        self._pinned[key] = self._pinned.pop(key)
        return self._pinned[key].outcome

    async def _load_pinned(self, entry: Entry[Loaded], version: int) -> Loaded | GlasswoodError:
        key = entry.name, version
        async with self._pinning:
            if key not in self._pinned:
                try:
                    self._pinned[key] = await asyncio.get_running_loop().run_in_executor(
                        self._loader, lambda: self._load(entry.name, sight(entry.folder, version))
                    )
                except ModelError as error:
                    return ModelError(str(error))
                while len(self._pinned) > self._settings.max_pinned:
                    del self._pinned[next(iter(self._pinned))]
            return self._pinned[key].outcome

    @listing_once()
    def _rescan(self, pinned: list[tuple[tuple[str, int], _Attempt[Loaded]]]) -> list[tuple[str, int]]:
        """Returns the pinned versions whose files have changed or gone."""
        folders = model_folders(self._settings.models)
        self._publish({name: entry for name, entry in self.entries.items() if name in folders})
        for name, folder in folders.items():
            entry = self._refreshed(replace(self.entries.get(name, Entry(name, folder)), folder=folder))
            self._publish(dict(sorted({**self.entries, name: entry}.items())))

        def is_stale(name: str, version: int, attempt: _Attempt[Loaded]) -> bool:
            try:
                return name not in folders or not attempt.stands_for(sight(folders[name], version))
            except ModelError as error:
                return not isinstance(error, StoreError)

        return [key for key, attempt in pinned if is_stale(*key, attempt)]

    def _refreshed(self, entry: Entry[Loaded]) -> Entry[Loaded]:
        try:
            entry = replace(entry, versions=tuple(versions_in(entry.folder)))
            sighting = sight(entry.folder)
        except ModelError as error:
            return replace(entry, error=ModelError(str(error)))
        attempt = entry.attempt
        if attempt is None or not attempt.stands_for(sighting):
            attempt = self._load(entry.name, sighting)
        if isinstance(attempt.outcome, GlasswoodError):
            return replace(entry, error=attempt.outcome, attempt=attempt)
        return replace(entry, served=attempt.outcome, error=None, attempt=attempt)

    def _load(self, name: str, sighting: Sighting) -> _Attempt[Loaded]:
        outcome: Loaded | GlasswoodError
        try:
            outcome = self._prepare(read_model(sighting.folder), name, sighting.version)
        except GlasswoodError as error:
            outcome = type(error)(str(error))  # a copy, since the traceback holds all that was read
        except Exception as error:  # whatever one model does, the others must go on
            log(logging.ERROR, "crash", f"loading {quoted(name)} failed", error=error, model=name)
            outcome = ModelError(f"cannot load the model in {sighting.folder} ({type(error).__name__})")
        self._count_load(name, not isinstance(outcome, GlasswoodError))
        return _Attempt(sighting, outcome, time.monotonic())

    def _publish(self, entries: dict[str, Entry[Loaded]]) -> None:
        before, self.entries = self.entries, entries
        for name in before.keys() - entries.keys():
            log(logging.INFO, "model_removed", f"{name} is no longer served", model=name)
        for name, entry in entries.items():
            old = before.get(name, Entry(name, entry.folder))
            if entry.served and entry.served is not old.served:
                model = entry.served.model
                message = f"serving version {model.version} of {name} on {model.device_note}"
                log(logging.INFO, "model_ready", message, model=name, version=model.version)
            if entry.error and str(entry.error) != str(old.error):
                kept = f"; version {entry.served.model.version} goes on serving" if entry.served else ""
                log(logging.ERROR, "model_failed", f"{entry.error}{kept}", model=name)


def _no_such_model(name: str, known: list[str]) -> str:
    hint = nearest_hint(name, known) or (f"; the models are {_listed(known)}" if known else "")
    return f"there is no model {quoted(name)}{hint}"


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names[:10])) + ", …" * (len(names) > 10)
