"""The prediction log and the shadow versions behind one door."""

from collections.abc import Callable

from glasswood.predict.model import Model
from service.monitoring.meters import Meters
from service.recording.answered import Answered
from service.recording.shadow import Shadows
from service.settings import Settings


class Recorder:
    def __init__(self, settings: Settings, meters: Meters, load_shadow: Callable[[str, int], Model]) -> None:
        log = shadows = None
        if settings.log_predictions is not None:
            from service.recording.prediction_log import PredictionLog  # which loads Arrow

            log = PredictionLog(settings.log_predictions, settings.log_flush_seconds, meters)
        if settings.shadow:
            shadows = Shadows(dict(settings.shadow), load_shadow, meters, log)
        self._parts = [part for part in (shadows, log) if part is not None]
        self.is_on = bool(self._parts)

    def start(self) -> None:
        for part in self._parts:
            part.start()

    def stop(self) -> None:
        """The shadows first, since their answers go into the log."""
        for part in self._parts:
            part.stop()

    def note(self, answered: Answered) -> None:
        for part in self._parts:
            part.note(answered)
