"""Bounds what a worker takes on at once, so that overload is a quick 503 and not a slow answer for all."""

from collections.abc import Callable
from time import monotonic

from service.monitoring.meters import Meters
from service.refusals import Refusal, body_too_slow, unavailable
from service.settings import Settings

STALLED_SECONDS = 2
"""A body that has been silent for so long gives up its memory to a request that needs it."""

_LARGE_SHARE = 4
_BODIES_HELD = 8


class Admission:
    """Large requests get a share of the queue only, so they can never crowd out the small ones."""

    def __init__(self, settings: Settings, meters: Meters) -> None:
        self.meters = meters
        self.most = settings.max_queue
        self.most_large = max(settings.max_queue // _LARGE_SHARE, 1)
        self.spare_bytes = _BODIES_HELD * settings.max_body_bytes
        self.arriving: dict[Ticket, tuple[float, Callable[[Refusal], None]]] = {}
        """Unfinished large bodies, the longest silent first: when each was last heard, and how to end it."""

    def check_room(self, *, is_large: bool) -> None:
        taken = self.meters.large_in_progress if is_large else self.meters.in_progress
        if taken >= (self.most_large if is_large else self.most):
            raise _overloaded(is_large)

    def find_bytes(self, wanted: int) -> None:
        while wanted > self.spare_bytes and self.arriving:
            ticket, (heard, end) = next(iter(self.arriving.items()))
            if monotonic() - heard < STALLED_SECONDS:
                break
            ticket.release_bytes()
            end(body_too_slow("the body stopped coming, and the server needed its room"))
        if wanted > self.spare_bytes:
            raise _overloaded(is_large=True)


class Ticket:
    """What one request holds, for the length of a `with`. It joins the queue once its body is in."""

    __slots__ = ("_admission", "_bytes", "_is_large", "_is_queued")

    def __init__(self, admission: Admission) -> None:
        self._admission, self._bytes = admission, 0
        self._is_large = self._is_queued = False

    def __enter__(self) -> "Ticket":
        self._admission.check_room(is_large=False)  # to spare reading a body that would be refused
        return self

    def __exit__(self, *_: object) -> None:
        meters = self._admission.meters
        meters.in_progress -= self._is_queued
        meters.large_in_progress -= self._is_large
        if self._bytes:
            self.release_bytes()

    def receive(self, more_bytes: int, end: Callable[[Refusal], None]) -> None:
        """Count this much more of a large body as held. `end` is called if it stalls and must make room."""
        admission = self._admission
        admission.arriving.pop(self, None)
        admission.check_room(is_large=True)
        admission.find_bytes(more_bytes)
        self.hold(more_bytes)
        admission.arriving[self] = monotonic(), end

    def queue(self) -> None:
        """Take a place, now that the body is in."""
        admission = self._admission
        admission.arriving.pop(self, None)
        admission.check_room(is_large=False)
        admission.meters.in_progress += 1
        self._is_queued = True

    def enlarge(self, more_bytes: int = 0) -> None:
        """Count the request as large, and this many more bytes as held."""
        admission = self._admission
        if not self._is_large:
            admission.check_room(is_large=True)
            admission.meters.large_in_progress += 1
            self._is_large = True
        admission.find_bytes(more_bytes)
        self.hold(more_bytes)

    def hold(self, more_bytes: int) -> None:
        """Count these bytes even if there is no room: it is then later requests that are refused."""
        self._admission.spare_bytes -= more_bytes
        self._bytes += more_bytes

    def release_bytes(self) -> None:
        self._admission.arriving.pop(self, None)
        self.hold(-self._bytes)


def _overloaded(is_large: bool) -> Refusal:
    requests = "large requests" if is_large else "requests"
    return unavailable("overloaded", f"the server has too many {requests} in progress; try again shortly")
