"""What one worker's routes share."""

from functools import partial
from pathlib import Path

from glasswood.backends.slices import usable_cores
from glasswood.errors import GlasswoodError, ModelError
from glasswood.predict.model import Model
from glasswood.store.paths import Folder
from glasswood.store.stored import StoredModel, read_model
from glasswood.store.versions import locate
from service.catalog.catalog import Catalog
from service.logs import RequestLog
from service.monitoring.drift import DriftWatch
from service.monitoring.meters import Meters
from service.monitoring.monitor import Monitor
from service.predict.admission import Admission
from service.predict.engine import Engine
from service.predict.served import Served
from service.predict.turns import SlicedRunner, pause
from service.recording.recorder import Recorder
from service.settings import Settings


class Worker:
    def __init__(self, settings: Settings, shared: Path | None = None) -> None:
        """`shared` is a folder where the workers of one server leave their metrics for each other."""
        self.settings = settings
        self.meters = Meters()
        self.catalog = Catalog(settings, partial(_prepare, settings, self.meters), self.meters.count_load)
        self.admission = Admission(settings, self.meters)
        self.recorder = Recorder(settings, self.meters, self._load_shadow)
        self.engine = Engine(settings, self.recorder)
        self.monitor = Monitor(self.drift_watches, self.meters, shared)
        self.request_log = RequestLog()

    def open(self) -> None:
        """Loads the models, and raises if none can be served or a setting names what is not there."""
        self.catalog.open()
        for name, version in self.settings.shadow if self.catalog.entries else ():
            try:
                self._version_folder(name, version)
            except GlasswoodError as error:
                raise ModelError(f"--shadow: {error}") from None

    def drift_watches(self) -> dict[str, DriftWatch]:
        return {name: entry.served.drift for name, entry in self.catalog.entries.items() if entry.served}

    def _load_shadow(self, name: str, version: int) -> Model:
        """On one core and never on the GPU, which are the callers'."""
        return Model(read_model(self._version_folder(name, version)), name, version, device="cpu", threads=1)

    def _version_folder(self, name: str, version: int) -> Folder:
        return locate(self.catalog.entry(name).folder, version)


def _prepare(settings: Settings, meters: Meters, stored: StoredModel, name: str, version: int) -> Served:
    threads = max(usable_cores() // settings.workers, 1)
    model = Model(
        stored, name, version, device=settings.device, threads=threads, wrap_runner=SlicedRunner, pause=pause
    )
    return Served.warmed(model, meters.of_model(name))
