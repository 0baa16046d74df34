"""Bounds what a worker takes on at once, so that overload is a quick 503 and not a slow answer for all."""

from service.monitoring.meters import Meters
from service.refusals import unavailable
from service.settings import Settings

_LARGE_SHARE = 4
_BODIES_HELD = 8


class Admission:
    """Large requests get a share of the queue only, so they can never crowd out the small ones."""

    def __init__(self, settings: Settings, meters: Meters) -> None:
        self.meters = meters
        self.most = settings.max_queue
        self.most_large = max(settings.max_queue // _LARGE_SHARE, 1)
        self.spare_bytes = _BODIES_HELD * settings.max_body_bytes


class Ticket:
    """One request's place, held for the length of a `with`."""

    __slots__ = ("_admission", "_bytes", "_is_large")

    def __init__(self, admission: Admission) -> None:
        self._admission, self._bytes, self._is_large = admission, 0, False

    def __enter__(self) -> "Ticket":
        admission = self._admission
        if admission.meters.in_progress >= admission.most:
            raise unavailable("overloaded", "the server has too many requests in progress; try again shortly")
        admission.meters.in_progress += 1
        return self

    def __exit__(self, *_: object) -> None:
        admission = self._admission
        admission.meters.in_progress -= 1
        admission.meters.large_in_progress -= self._is_large
        admission.spare_bytes += self._bytes

    def enlarge(self, more_bytes: int = 0) -> None:
        """Count the request as large, and this much more of its body as held."""
        admission = self._admission
        is_full = not self._is_large and admission.meters.large_in_progress >= admission.most_large
        if is_full or more_bytes > admission.spare_bytes:
            raise unavailable(
                "overloaded", "the server has too many large requests in progress; try again shortly"
            )
        admission.meters.large_in_progress += not self._is_large
        self._is_large = True
        self.hold(more_bytes)

    def hold(self, more_bytes: int) -> None:
        """Count these bytes even if there is no room: it is then later requests that are refused."""
        self._admission.spare_bytes -= more_bytes
        self._bytes += more_bytes
