"""What one worker's routes share."""

from pathlib import Path

from service.catalog.catalog import Catalog
from service.monitoring.logs import RequestLog
from service.monitoring.meters import Meters
from service.monitoring.monitor import Monitor
from service.predict.admission import Admission
from service.predict.engine import Engine
from service.settings import Settings


class Worker:
    def __init__(self, settings: Settings, shared: Path | None = None) -> None:
        """`shared` is a folder where the workers of one server leave their metrics for each other."""
        self.settings = settings
        self.meters = Meters()
        self.catalog = Catalog(settings, self.meters)
        self.admission = Admission(settings, self.meters)
        self.engine = Engine(settings)
        self.monitor = Monitor(self.catalog, self.meters, shared)
        self.request_log = RequestLog()
